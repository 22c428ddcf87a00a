//! Sets of addresses, as people write them.

use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::path::Path;
use std::str::FromStr;

use ipnet::IpNet;
use sentinel_core::rules::MAX_DOCUMENT_BYTES;

/// The addresses from one to another of the same family.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Range(IpAddr, IpAddr);

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        Self::parse(text).ok_or_else(|| {
            // A list that names the wrong file must not copy that file into the log.
            let is_harmless = text.len() < 90
                && text.contains(['.', ':'])
                && text.chars().all(|c| c.is_ascii_hexdigit() || ".:/*-".contains(c));
            let subject = if is_harmless { format!("`{text}`") } else { "this".into() };
            format!(
                "{subject} is not an address or a range such as `10.0.0.0/8`, `192.168.1.*`, \
                 `10.0.0.1-10.0.0.9` or `2001:db8::/32`"
            )
        })
    }
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let (first, last): (IpAddr, IpAddr) = if let Some((first, last)) = text.split_once('-') {
            (first.trim().parse().ok()?, last.trim().parse().ok()?)
        } else if let Some((address, prefix)) = text.split_once('/') {
            // std refuses `010.0.0.1`, which is octal to some tools. ipnet's parser does not.
            let network = IpNet::new(address.parse().ok()?, prefix.parse().ok()?).ok()?;
            (network.network(), network.broadcast())
        } else if text.ends_with(".*") && text.split('.').count() <= 4 {
            let fixed = text.trim_end_matches(".*");
            let open = 4 - fixed.split('.').count();
            let filled = |octet: &str| format!("{fixed}{}", octet.repeat(open)).parse().ok();
            (filled(".0")?, filled(".255")?)
        } else {
            text.parse().ok().map(|address| (address, address))?
        };
        // Clients with an IPv4-mapped address are known by its IPv4 form.
        let ends = [(first.to_canonical(), last.to_canonical()), (first, last)];
        let (first, last) = ends.into_iter().find(|(a, b)| a.is_ipv4() == b.is_ipv4())?;
        (first <= last).then_some(Self(first, last))
    }
}

/// A set of addresses that is searched by bisection.
#[derive(Default)]
pub(crate) struct AddressSet {
    v4: Spans<u32>,
    v6: Spans<u128>,
}

impl AddressSet {
    #[inline]
    pub(crate) fn contains(&self, address: IpAddr) -> bool {
        match address {
            IpAddr::V4(address) => self.v4.contain(address.into()),
            IpAddr::V6(address) => self.v6.contain(address.into()),
        }
    }

    /// Reads a list with a range on each line, or several between commas. `#` and `;` start
    /// comments.
    pub(crate) fn parse_list(text: &str) -> Result<(Self, usize), String> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // That is what a failed download leaves behind.
        if text.trim().is_empty() {
            return Err("the list is empty; to have no addresses, leave a comment in it".into());
        }
        let mut ranges = Vec::new();
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let (items, comment) = line.split_once(['#', ';']).unwrap_or((line, ""));
            let is_after_semicolon = line[items.len()..].starts_with(';');
            if is_after_semicolon
                && comment.split([';', ',']).any(|it| Range::parse(bare(it)).is_some())
            {
                return Err(format!("line {number}: `;` starts a comment; separate with commas"));
            }
            for item in items.split([',', '\t']).map(bare).filter(|item| !item.is_empty()) {
                ranges.push(item.parse().map_err(|error| format!("line {number}: {error}"))?);
            }
        }
        let count = ranges.len();
        Ok((ranges.into_iter().collect(), count))
    }

    pub(crate) fn read_list(path: &Path) -> Result<Self, String> {
        let read = || {
            let metadata = path.metadata()?;
            if !metadata.is_file() || metadata.len() > MAX_DOCUMENT_BYTES as u64 {
                return Err(std::io::Error::other("must be a file of at most 16 MiB"));
            }
            std::io::read_to_string(File::open(path)?.take(MAX_DOCUMENT_BYTES as u64))
        };
        let list = read().map_err(|error| error.to_string()).and_then(|it| Self::parse_list(&it));
        list.map(|(set, _)| set).map_err(|error| format!("{}: {error}", path.display()))
    }
}

fn bare(item: &str) -> &str {
    item.trim().trim_matches('"').trim()
}

impl FromIterator<Range> for AddressSet {
    fn from_iter<I: IntoIterator<Item = Range>>(ranges: I) -> Self {
        let (mut v4, mut v6) = (Vec::new(), Vec::new());
        for range in ranges {
            match range {
                Range(IpAddr::V4(first), IpAddr::V4(last)) => v4.push((first.into(), last.into())),
                Range(IpAddr::V6(first), IpAddr::V6(last)) => v6.push((first.into(), last.into())),
                Range(..) => unreachable!("a range has one family"),
            }
        }
        Self { v4: Spans::merging(v4), v6: Spans::merging(v6) }
    }
}

/// Inclusive spans in order, none of which overlap.
#[derive(Default)]
struct Spans<T> {
    spans: Vec<(T, T)>,
    /// The points from the first span on are cut into equal parts, about one for each span. This
    /// has the first span that reaches each part, which saves most steps of a bisection.
    part_starts: Vec<u32>,
    part_bits: u32,
}

impl<T: Copy + Ord + Into<u128>> Spans<T> {
    fn merging(mut spans: Vec<(T, T)>) -> Self {
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        let ends = spans.first().zip(spans.last());
        let (origin, end) = ends.map_or((0, 0), |(first, last)| (first.0.into(), last.1.into()));
        let part_bits = ((end - origin) / spans.len().max(1) as u128).max(1).ilog2();
        let part_of = |point: T| (point.into() - origin) >> part_bits;
        let starts = (0..=((end - origin) >> part_bits) + 1)
            .map(|part| spans.partition_point(|&(_, last)| part_of(last) < part) as u32);
        Self { part_starts: starts.collect(), spans, part_bits }
    }

    #[inline]
    fn contain(&self, point: T) -> bool {
        self.first_reaching(point).is_some_and(|&(first, _)| first <= point)
    }

    #[inline]
    fn first_reaching(&self, point: T) -> Option<&(T, T)> {
        let offset = point.into().checked_sub(self.spans.first()?.0.into())?;
        let part = usize::try_from(offset >> self.part_bits).ok()?;
        let [from, to] = self.part_starts.get(part..)?.first_chunk()?.map(|at| at as usize);
        self.spans.get(from + self.spans[from..to].partition_point(|&(_, last)| last < point))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn every_spelling_gives_its_ends() {
        let cases = [
            ("10.1.2.3", "10.1.2.3", "10.1.2.3"),
            ("10.1.2.3/8", "10.0.0.0", "10.255.255.255"),
            ("192.168.1.*", "192.168.1.0", "192.168.1.255"),
            ("192.168.*.*", "192.168.0.0", "192.168.255.255"),
            ("10.*", "10.0.0.0", "10.255.255.255"),
            ("10.0.0.1 - 10.0.0.9", "10.0.0.1", "10.0.0.9"),
            ("2001:DB8::/112", "2001:db8::", "2001:db8::ffff"),
            ("::ffff:10.0.0.0/120", "10.0.0.0", "10.0.0.255"),
            ("::/80", "::", "::ffff:255.255.255.255"),
        ];
        for (text, first, last) in cases {
            assert_eq!(text.parse(), Ok(Range(first.parse().unwrap(), last.parse().unwrap())));
        }
        let bad =
            "192.*.1.* 1.2.3.4.* *.* 10.0.0.0/33 010.0.0.0/8 10.0.0.9-10.0.0.1 1.1.1.1-::1 ::*";
        for text in bad.split(' ') {
            assert!(text.parse::<Range>().unwrap_err().contains(text));
        }
    }

    #[test]
    fn a_set_reaches_both_ends_of_each_family() {
        let ends = ["0.0.0.0", "255.255.255.255", "::", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"];
        for list in [ends.join(","), "0.0.0.0/0, ::/0".into()] {
            let (set, _) = AddressSet::parse_list(&list).unwrap();
            assert!(ends.iter().all(|end| set.contains(end.parse().unwrap())), "{list}");
        }
    }

    #[test]
    fn a_set_holds_what_its_ranges_hold() {
        let mut random = fastrand::Rng::with_seed(1);
        let address = |number| IpAddr::from(Ipv4Addr::from_bits(number));
        for _ in 0..100 {
            let spans = [(); 12].map(|()| (random.u32(..200), random.u32(..30)));
            let ranges = spans.map(|(first, more)| Range(address(first), address(first + more)));
            let set = AddressSet::from_iter(ranges);
            for point in (0..240).map(address) {
                let expected = ranges.iter().any(|range| (range.0..=range.1).contains(&point));
                assert_eq!(set.contains(point), expected, "{point} in {ranges:?}");
            }
        }
    }
}
