//! Where the keys of per-key limits come from.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::format_smolstr;

use crate::context::named;
use crate::rules::KeySource;
use crate::{Caller, Context};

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

    /// The one value, for a type that holds it as text. It is only a faster way to the same.
    fn as_text(&self) -> Option<&str> {
        None
    }
}

/// A request that rules can take keys from. The HTTP adapters implement it.
pub trait Request {
    /// Calls `found` with the request's value for `source`, if it has one. Arguments and the
    /// origin come from the [`Call`](crate::Call) if it has them.
    fn key(&self, source: &KeySource, found: &mut dyn FnMut(&str));

    /// The client's address, for the key `ip` and for address ranges.
    fn address(&self) -> Option<IpAddr> {
        let mut address = None;
        self.key(&KeySource::Ip, &mut |text| address = text.parse().ok());
        address
    }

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
    pub(crate) caller: Option<&'a Caller>,
}

impl<'a> Subject<'a> {
    /// Fills in what the call inherits.
    #[inline]
    pub(crate) fn within(self, context: &'a Context) -> Self {
        let context = context.inherited();
        Self {
            origin: self.origin.or(named(&context.origin)),
            entrance: self.entrance.or(named(&context.entrance)),
            caller: context.caller.as_deref(),
            via_web: self.via_web || (self.entrance.is_none() && context.via_web),
            inbound: self.inbound && !context.inbound,
            ..self
        }
    }

    #[inline]
    pub(crate) fn address(&self) -> Option<IpAddr> {
        self.request?.address()
    }

    #[inline]
    pub(crate) fn values(&self, source: &KeySource, found: &mut dyn FnMut(&str)) {
        match (source, self.arg(source), self.request) {
            (KeySource::Origin, ..) => self.origin.into_iter().for_each(found),
            (KeySource::Ip, ..) => self.address().values(found),
            (KeySource::Attribute(name), ..) if let Some(caller) = self.caller => {
                caller.attributes.get(name).values(found);
            }
            (_, Some(arg), _) => arg.values(found),
            (_, None, Some(request)) => request.key(source, found),
            (_, None, None) => {}
        }
    }

    #[inline]
    fn arg(&self, source: &KeySource) -> Option<&'a dyn Key> {
        let position = match source {
            KeySource::Arg(index) if *index >= 0 => Some(*index as usize),
            KeySource::Arg(index) => self.args.len().checked_add_signed(*index as isize),
            KeySource::NamedArg(name) => self.arg_names.iter().position(|known| known == name),
            _ => None,
        };
        self.args.get(position?).copied()
    }
}

impl KeySource {
    /// A value that a rule names for a key of these parts, as calls will give it: addresses and
    /// hosts have many spellings.
    pub fn as_called(key: &[Self], written: &str) -> String {
        let mut text = written.to_owned();
        match (key, written.parse::<IpAddr>()) {
            ([Self::Ip], Ok(address)) => address.values(&mut |value| text = value.into()),
            ([Self::Host], _) => text.make_ascii_lowercase(),
            _ => {}
        }
        text
    }
}

/// The text of a key that has several parts: commas between them, and escapes so that no two keys
/// read the same.
#[derive(Default)]
pub(crate) struct Joined(SmallVec<[u8; 256]>);

impl Joined {
    pub(crate) fn push(&mut self, part: &str) {
        for byte in part.bytes() {
            self.0.extend(matches!(byte, b',' | b'\\').then_some(b'\\'));
            self.0.push(byte);
        }
        self.0.push(b',');
    }

    pub(crate) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.0.split_last().map_or(&[], |(_comma, text)| text))
    }
}

/// A key as a block reports it. The caller chose its length, so it is cut.
#[inline]
pub(crate) fn shortened(value: &str) -> &str {
    const LONGEST: usize = 256;
    &value[..value.floor_char_boundary(LONGEST)]
}

/// Implements [`Key`] with one body for several types.
macro_rules! keys {
    ($generics:tt $($type:ty),+ => |$value:ident, $found:ident| $body:expr) => {
        keys!($generics $($type),+ => |$value, $found| $body, text: None);
    };
    ($generics:tt $($type:ty),+ => |$value:ident, $found:ident| $body:expr, text: $text:expr) => {
        $(keys!(@one $generics $type, $value, $found, $body, $text);)+
    };
    (@one [$($generics:tt)*] $type:ty, $value:ident, $found:ident, $body:expr, $text:expr) => {
        impl<$($generics)*> Key for $type {
            #[inline]
            fn values(&self, $found: &mut dyn FnMut(&str)) {
                let $value = self;
                $body;
            }

            #[inline]
            #[allow(unused_variables)]
            fn as_text(&self) -> Option<&str> {
                let $value = self;
                $text
            }
        }
    };
}

keys!([] str, String, Cow<'_, str> => |text, found| found(text), text: Some(text));
keys!([] u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
    => |number, found| found(itoa::Buffer::new().format(*number)));
keys!([] bool, char, f32, f64, Ipv4Addr => |value, found| found(&format_smolstr!("{value}")));
keys!([T: Key + ?Sized] &T, &mut T, Box<T>
    => |pointer, found| T::values(pointer, found), text: T::as_text(pointer));
keys!([T: Key + Send + ?Sized] Arc<T>
    => |pointer, found| T::values(pointer, found), text: T::as_text(pointer));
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

/// One subscriber holds a whole IPv6 /64, so its addresses are one key, such as `2001:db8:0:1::`.
/// An IPv4-mapped address is its IPv4 form.
impl Key for IpAddr {
    fn values(&self, found: &mut dyn FnMut(&str)) {
        found(&format_smolstr!("{}", Ipv6Addr::from_bits(subscriber(*self)).to_canonical()));
    }
}

/// The bits of the IPv6 address that stands for all of a subscriber's.
#[inline(always)]
pub(crate) fn subscriber(address: IpAddr) -> u128 {
    const MAPPED: u128 = 0xffff;
    match address {
        IpAddr::V4(address) => MAPPED << 32 | u128::from(address.to_bits()),
        IpAddr::V6(address) if address.to_bits() >> 32 == MAPPED => address.to_bits(),
        IpAddr::V6(address) => address.to_bits() >> 64 << 64,
    }
}
