//! The keys that rules can take from a request.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Once;

use percent_encoding::percent_decode_str;
use sentinel_core::Request;
use sentinel_core::rules::KeySource;

use crate::view::header;
use crate::{Options, RequestView, template};

pub(crate) struct Keys<'a, V: RequestView> {
    pub(crate) request: &'a V,
    pub(crate) route: &'a str,
    pub(crate) options: &'a Options<V::Native>,
}

impl<V: RequestView> Request for Keys<'_, V> {
    fn key(&self, source: &KeySource, found: &mut dyn FnMut(&str)) {
        let value = match source {
            KeySource::Cookie(name) => return self.cookie(name, found),
            KeySource::Host => self.host(),
            KeySource::Header(name) => header(self.request, name),
            KeySource::Query(name) => self.query(name),
            KeySource::Path(name) | KeySource::NamedArg(name) => {
                self.parameters().find(|(own, _)| own == name).map(decoded)
            }
            KeySource::Arg(index) => self.parameter_at(*index as isize),
            KeySource::Custom(name) => self.custom(name),
            _ => None,
        };
        value.as_deref().map(found);
    }

    #[inline(always)]
    fn address(&self) -> Option<IpAddr> {
        let address = self.options.client_ip(self.request);
        if address.is_none() {
            warn_of_missing_peer();
        }
        address
    }

    fn method(&self) -> Option<&str> {
        Some(self.request.method())
    }

    fn path(&self) -> Option<&str> {
        Some(self.request.path())
    }
}

impl<V: RequestView> Keys<'_, V> {
    /// In lower case and without a default port, so that one host is one key.
    fn host(&self) -> Option<Cow<'_, str>> {
        let host =
            self.request.authority().map(Cow::from).or_else(|| header(self.request, "host"))?;
        let bare = [":80", ":443"].iter().find_map(|port| host.strip_suffix(port)).unwrap_or(&host);
        let is_plain = bare.len() == host.len() && !host.contains(char::is_uppercase);
        Some(if is_plain { host } else { bare.to_ascii_lowercase().into() })
    }

    fn query(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut pairs = form_urlencoded::parse(self.request.query()?.as_bytes());
        pairs.find(|(own, _)| own == name).map(|(_, value)| value)
    }

    fn cookie(&self, name: &str, found: &mut dyn FnMut(&str)) {
        let cookies =
            self.request.headers("cookie").flat_map(|line| line.split(|&byte| byte == b';'));
        let mut values = cookies.filter_map(|cookie| {
            cookie.trim_ascii().strip_prefix(name.as_bytes())?.trim_ascii().strip_prefix(b"=")
        });
        if let Some(value) = values.next() {
            // Frameworks decode cookies, so every spelling of a value must be one key.
            let value = percent_encoding::percent_decode(value.trim_ascii()).decode_utf8_lossy();
            found(value.trim_matches('"'));
        }
    }

    fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        template::parameters(self.route, self.request.path())
    }

    fn parameter_at(&self, index: isize) -> Option<Cow<'_, str>> {
        let from = if index < 0 { self.parameters().count() } else { 0 };
        self.parameters().nth(from.checked_add_signed(index)?).map(decoded)
    }

    fn custom(&self, name: &str) -> Option<Cow<'_, str>> {
        static WARNED: Once = Once::new();
        let Some((_, key)) = self.options.keys.iter().find(|(own, _)| own == name) else {
            WARNED.call_once(|| {
                tracing::warn!(
                    name,
                    "a rule's `custom` key has no closure; add it with `Options::key`"
                );
            });
            return None;
        };
        key(self.request.native()).map(Cow::Owned)
    }
}

#[cold]
fn warn_of_missing_peer() {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        tracing::warn!(
            "a rule looks at `ip`, but requests have no peer address and count as lacking the key; \
             with axum, serve `into_make_service_with_connect_info`"
        );
    });
}

fn decoded<'a>((_, value): (&str, &'a str)) -> Cow<'a, str> {
    percent_decode_str(value).decode_utf8_lossy()
}
