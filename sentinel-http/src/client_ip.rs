//! The client's address behind proxies.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::RequestView;

/// Which peers may speak for a client, and where they say who it is.
#[derive(Clone, Debug)]
pub struct Proxies {
    trusted: Vec<IpNet>,
    header: String,
}

/// No trusted proxy, and `X-Forwarded-For`.
impl Default for Proxies {
    fn default() -> Self {
        Self { trusted: Vec::new(), header: "x-forwarded-for".into() }
    }
}

pub(crate) fn contains(networks: &[IpNet], address: IpAddr) -> bool {
    networks.iter().any(|network| network.contains(&address))
}

impl Proxies {
    /// Adds peers whose word counts.
    pub fn trust(&mut self, proxies: impl IntoIterator<Item = IpNet>) {
        self.trusted.extend(proxies);
    }

    /// Names the one header that the proxies write. A client can send any other.
    pub fn read_header(&mut self, name: &str) {
        self.header = name.to_ascii_lowercase();
    }

    /// Whether a peer's word counts.
    #[inline]
    pub fn trusts(&self, peer: IpAddr) -> bool {
        contains(&self.trusted, peer)
    }

    /// The peer, unless that is trusted to name another.
    #[inline(always)]
    pub fn client(&self, peer: IpAddr, request: &impl RequestView) -> IpAddr {
        let peer = peer.to_canonical();
        if self.trusted.is_empty() || !self.trusts(peer) {
            peer
        } else {
            self.behind(peer, request)
        }
    }

    /// Walks back from a proxy for as long as each hop is trusted to name the one before it.
    #[inline(never)]
    fn behind(&self, proxy: IpAddr, request: &impl RequestView) -> IpAddr {
        let mut client = proxy;
        let hops = request.headers(&self.header).flat_map(|line| line.split(|&byte| byte == b','));
        for hop in hops.rev().map(<[u8]>::trim_ascii).filter(|hop| !hop.is_empty()) {
            let Some(address) = str::from_utf8(hop).ok().and_then(address_of) else { break };
            client = address.to_canonical();
            if !self.trusts(client) {
                break;
            }
        }
        client
    }
}

/// Reads an element of `X-Forwarded-For`, `X-Real-IP` or `Forwarded`, with or without a port.
fn address_of(hop: &str) -> Option<IpAddr> {
    let mut pairs = hop.split(';').filter_map(|pair| pair.trim().split_once('='));
    let named = pairs.find(|(name, _)| name.eq_ignore_ascii_case("for"));
    let node = named.map_or(hop, |(_, node)| node).trim_matches('"');
    let bare = node.trim_matches(['[', ']']).parse().ok();
    bare.or_else(|| node.parse().ok().map(|socket: SocketAddr| socket.ip()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hops_are_read_as_proxies_write_them() {
        let cases = [
            ("203.0.113.7", Some("203.0.113.7")),
            ("203.0.113.7:4711", Some("203.0.113.7")),
            ("2001:db8::1", Some("2001:db8::1")),
            ("[2001:db8::1]:4711", Some("2001:db8::1")),
            ("proto=https; For=\"[2001:db8::1]\";by=10.0.0.1", Some("2001:db8::1")),
            ("for=unknown", None),
            ("by=10.0.0.1", None),
        ];
        for (hop, expected) in cases {
            assert_eq!(address_of(hop), expected.map(|text| text.parse().unwrap()), "{hop}");
        }
    }
}
