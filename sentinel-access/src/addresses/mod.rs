//! Sets of addresses.

mod list;
mod range;

use std::net::IpAddr;

pub(crate) use self::range::Range;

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
        spans.shrink_to_fit();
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
