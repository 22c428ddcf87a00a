//! Where the keys of per-key limits come from.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::{SmolStr, format_smolstr};

use crate::Context;
use crate::rules::KeySource;

/// A value that per-key limits can count by.
///
/// Keys compare by their text, so `7`, `7_i64` and `"7"` are one key. A collection is checked
/// element by element, and `None` is a missing key.
///
/// ```
/// use sentinel_core::Key;
///
/// struct AccountId(u64);
///
/// impl Key for AccountId {
///     fn values(&self, found: &mut dyn FnMut(&str)) {
///         self.0.values(found);
///     }
/// }
/// ```
pub trait Key: Sync {
    /// Calls `found` with the text of each value that this holds.
    fn values(&self, found: &mut dyn FnMut(&str));
}

/// A request that rules can take keys from. The HTTP adapters implement it.
pub trait Request {
    /// Calls `found` with the request's value for `source`, if it has one. Arguments and the
    /// origin come from the [`Call`](crate::Call) if it has them.
    fn key(&self, source: &KeySource, found: &mut dyn FnMut(&str));

    /// The method, in upper case, for rules such as `GET /users/{id}`.
    fn method(&self) -> Option<&str> {
        None
    }

    /// The path without its query, for rules on groups of paths.
    fn path(&self) -> Option<&str> {
        None
    }
}

/// Everything about a call that rules can look at.
#[derive(Clone, Copy, Default)]
pub(crate) struct Subject<'a> {
    pub(crate) origin: Option<&'a str>,
    pub(crate) entrance: Option<&'a str>,
    /// Whether the entrance is a route of a web server.
    pub(crate) via_web: bool,
    /// Whether this is the outermost inbound call, the one that system rules count.
    pub(crate) inbound: bool,
    pub(crate) args: &'a [&'a dyn Key],
    pub(crate) arg_names: &'a [&'a str],
    pub(crate) request: Option<&'a dyn Request>,
}

impl<'a> Subject<'a> {
    /// Fills in what the call inherits.
    #[inline]
    pub(crate) fn within(self, context: &'a Context) -> Self {
        Self {
            origin: self.origin.or(context.origin()),
            entrance: self.entrance.or(context.entrance()),
            via_web: self.via_web || (self.entrance.is_none() && context.via_web),
            inbound: self.inbound && !context.inbound,
            ..self
        }
    }

    #[inline]
    pub(crate) fn values(&self, source: &KeySource, found: &mut dyn FnMut(&str)) {
        let position = match source {
            KeySource::Origin => return self.origin.into_iter().for_each(found),
            KeySource::Arg(index) if *index >= 0 => Some(*index as usize),
            KeySource::Arg(index) => self.args.len().checked_add_signed(*index as isize),
            KeySource::NamedArg(name) => self.arg_names.iter().position(|known| known == name),
            _ => None,
        };
        match (position.and_then(|position| self.args.get(position)), self.request) {
            (Some(arg), _) => arg.values(found),
            (None, Some(request)) => request.key(source, found),
            (None, None) => {}
        }
    }
}

/// A key as a block reports it. The caller chose its length, so it is cut.
#[inline]
pub(crate) fn shortened(value: &str) -> SmolStr {
    const LONGEST: usize = 256;
    SmolStr::new(&value[..value.floor_char_boundary(LONGEST)])
}

/// Implements [`Key`] with one body for several types.
macro_rules! keys {
    ($generics:tt $($type:ty),+ => |$value:ident, $found:ident| $body:expr) => {
        $(keys!(@one $generics $type, $value, $found, $body);)+
    };
    (@one [$($generics:tt)*] $type:ty, $value:ident, $found:ident, $body:expr) => {
        impl<$($generics)*> Key for $type {
            #[inline]
            fn values(&self, $found: &mut dyn FnMut(&str)) {
                let $value = self;
                $body;
            }
        }
    };
}

keys!([] str, String, Cow<'_, str> => |text, found| found(text));
keys!([] u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
    => |number, found| found(itoa::Buffer::new().format(*number)));
keys!([] bool, char, f32, f64 => |value, found| found(&format_smolstr!("{value}")));
keys!([T: Key + ?Sized] &T, &mut T, Box<T> => |pointer, found| T::values(pointer, found));
keys!([T: Key + Send + ?Sized] Arc<T> => |pointer, found| T::values(pointer, found));
keys!([T: Key] Option<T>, [T], Vec<T>, VecDeque<T>, BTreeSet<T>
    => |items, found| items.iter().for_each(|item| item.values(found)));
keys!([T: Key, S: Sync] HashSet<T, S> => |items, found| items.iter().for_each(|item| item.values(found)));
keys!([T: Key, const N: usize] [T; N] => |items, found| items.as_slice().values(found));
keys!([] Ipv6Addr => |address, found| IpAddr::V6(*address).values(found));
// Without the port, or each new connection would get a fresh allowance.
keys!([] SocketAddr => |address, found| address.ip().values(found));
keys!([] Path, PathBuf => |path, found| found(&path.to_string_lossy()));

/// An argument that is no key.
impl Key for () {
    fn values(&self, _: &mut dyn FnMut(&str)) {}
}

impl Key for Ipv4Addr {
    #[inline]
    fn values(&self, found: &mut dyn FnMut(&str)) {
        // Several times faster than `Display`, and every per-address limit pays for it.
        let mut text = SmallVec::<[u8; 16]>::new();
        for octet in self.octets() {
            text.extend((octet >= 100).then_some(b'0' + octet / 100));
            text.extend((octet >= 10).then_some(b'0' + octet / 10 % 10));
            text.extend([b'0' + octet % 10, b'.']);
        }
        found(str::from_utf8(&text[..text.len() - 1]).unwrap_or_default());
    }
}

/// One subscriber holds a whole IPv6 /64, so its addresses are one key, such as `2001:db8:0:1::`.
/// An IPv4-mapped address is its IPv4 form.
impl Key for IpAddr {
    #[inline]
    fn values(&self, found: &mut dyn FnMut(&str)) {
        match self.to_canonical() {
            Self::V4(address) => address.values(found),
            Self::V6(address) => {
                let network = Ipv6Addr::from_bits(address.to_bits() >> 64 << 64);
                found(&format_smolstr!("{network}"));
            }
        }
    }
}
