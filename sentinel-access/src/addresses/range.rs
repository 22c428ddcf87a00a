//! A range of addresses, as people write it.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

/// The addresses from one to another of the same family.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Range(pub(super) IpAddr, pub(super) IpAddr);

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
    pub(super) fn parse(text: &str) -> Option<Self> {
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

#[cfg(test)]
mod tests {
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
}
