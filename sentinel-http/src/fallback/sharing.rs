//! Who may be given a copy of a response, and for how long: RFC 9111's rules for shared caches.

use std::time::Duration;

use http::header::{
    ACCEPT_ENCODING, AGE, AsHeaderName, CACHE_CONTROL, CONNECTION, CONTENT_ENCODING, HOST,
    SET_COOKIE, VARY,
};
use http::request::Parts;
use http::uri::{Authority, PathAndQuery};
use http::{HeaderMap, HeaderName, HeaderValue};
use sentinel_core::Context;
use sentinel_core::rules::Cached;

use super::MARK;
use crate::RequestId;

const CREDENTIALS: [&str; 3] = ["authorization", "cookie", "x-api-key"];

const USUAL_KEY_BYTES: usize = 128;

/// Headers that are true of one connection or one exchange only.
const FLEETING: [&str; 13] = [
    "age",
    "connection",
    "content-length",
    "keep-alive",
    "proxy-authenticate",
    "proxy-connection",
    "ratelimit",
    "ratelimit-policy",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    RequestId::HEADER,
];

/// A request, as far as fallbacks look at it.
pub(super) struct Asked {
    pub(super) head: Parts,
    pub(super) resource: String,
    /// The checked caller, or empty.
    pub(super) caller: String,
}

/// On what conditions a response may be kept.
pub(super) struct Terms {
    /// The only credentials that it may be served to, or empty if it is for everyone.
    pub(super) owner: Vec<u8>,
    /// The headers in which another request must be the same.
    pub(super) vary: Vec<HeaderName>,
    /// The age that it came with.
    pub(super) age: Duration,
    /// The age past which the response itself forbids its use.
    pub(super) lifetime: Duration,
}

impl Asked {
    pub(super) fn new(head: Parts, context: &Context) -> Self {
        let caller = context.caller().map(|caller| caller.id.clone()).unwrap_or_default();
        Self { head, resource: context.entrance().unwrap_or_default().into(), caller }
    }

    /// The path and the query.
    pub(super) fn target(&self) -> &str {
        self.head.uri.path_and_query().map_or("/", PathAndQuery::as_str)
    }

    /// The bytes that are the same for just the requests for one URL.
    pub(super) fn url(&self) -> Vec<u8> {
        let authority = self.head.uri.authority().map_or("", Authority::as_str);
        let mut key = Vec::with_capacity(USUAL_KEY_BYTES);
        for part in [&self.resource, authority, self.target()] {
            push(&mut key, part.as_bytes());
        }
        self.push_header(&mut key, HOST.as_str());
        key
    }

    /// The bytes that are the same for just the requests with the same credentials, if it has any.
    pub(super) fn credentials(&self, settings: &Cached) -> Vec<u8> {
        let names = CREDENTIALS.into_iter().chain(settings.credentials.iter().map(String::as_str));
        let mut key = Vec::new();
        if !self.caller.is_empty() || names.clone().any(|it| self.head.headers.contains_key(it)) {
            push(&mut key, self.caller.as_bytes());
            names.for_each(|name| self.push_header(&mut key, name));
        }
        key
    }

    /// The bytes that tell one copy of a URL's response from the others.
    pub(super) fn variant(&self, owner: &[u8], vary: &[HeaderName]) -> Vec<u8> {
        let mut key = Vec::new();
        push(&mut key, owner);
        vary.iter().for_each(|name| self.push_header(&mut key, name.as_str()));
        key
    }

    pub(super) fn forbids_storing(&self) -> bool {
        items(&self.head.headers, CACHE_CONTROL).any(|directive| directive == "no-store")
    }

    fn push_header(&self, key: &mut Vec<u8>, name: &str) {
        let values = self.head.headers.get_all(name);
        key.extend(values.iter().count().to_le_bytes());
        values.iter().for_each(|value| push(key, value.as_bytes()));
    }
}

/// With its length in front, so that no two lists of parts give one key.
fn push(key: &mut Vec<u8>, part: &[u8]) {
    key.extend(part.len().to_le_bytes());
    key.extend(part);
}

impl Terms {
    /// `None` for a response that may not be kept at all.
    pub(super) fn of(response: &HeaderMap, asked: &Asked, settings: &Cached) -> Option<Self> {
        let directives = Vec::from_iter(items(response, CACHE_CONTROL));
        let value = |name: &str| {
            let mut pairs = directives.iter().map(|it| it.split_once('=').unwrap_or((it, "")));
            pairs.find(|(own, _)| own.trim_end() == name).map(|(_, value)| seconds(value))
        };
        let says = |name| value(name).is_some();
        let is_stand_in = response.contains_key(MARK);
        if is_stand_in || response.contains_key(SET_COOKIE) || says("no-store") || says("no-cache")
        {
            return None;
        }
        let credentials = asked.credentials(settings);
        let is_public = credentials.is_empty() || says("public") || says("s-maxage");
        let owner = match (is_public && !says("private"), settings.private) {
            (true, _) => Vec::new(),
            (false, true) if !credentials.is_empty() => credentials,
            (false, _) => return None,
        };
        let vary = items(response, VARY).map(|name| name.parse().ok().filter(|it| it != "*"));
        let mut vary: Vec<HeaderName> = vary.collect::<Option<_>>()?;
        vary.extend(response.contains_key(CONTENT_ENCODING).then_some(ACCEPT_ENCODING));
        let revalidates = says("must-revalidate") || says("proxy-revalidate");
        let strict = revalidates.then(|| value("max-age").unwrap_or_default());
        let lifetime = value("s-maxage").or(strict).unwrap_or(Duration::MAX);
        let age = items(response, AGE).next().map_or(Duration::ZERO, |age| seconds(&age));
        (age < lifetime).then_some(Self { owner, vary, age, lifetime })
    }
}

fn seconds(text: &str) -> Duration {
    Duration::from_secs(text.trim_matches([' ', '"']).parse().unwrap_or(0))
}

/// The members of a header that is a list, in lower case.
fn items(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = String> {
    let lines = headers.get_all(name).into_iter();
    let items = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    let items = items.map(|item| String::from_utf8_lossy(item.trim_ascii()).to_ascii_lowercase());
    items.filter(|item| !item.is_empty())
}

/// The headers that can go with the response on another connection.
pub(super) fn lasting(headers: &HeaderMap) -> Vec<(HeaderName, HeaderValue)> {
    let listed = Vec::from_iter(items(headers, CONNECTION));
    let lasts = |name: &str| !FLEETING.contains(&name) && !listed.iter().any(|it| it == name);
    copies(headers, |name| lasts(name.as_str()))
}

/// Copies byte for byte, since a parsed value keeps its connection's whole buffer alive.
pub(super) fn copies(
    headers: &HeaderMap,
    is_wanted: impl Fn(&HeaderName) -> bool,
) -> Vec<(HeaderName, HeaderValue)> {
    let wanted = headers.iter().filter(|(name, _)| is_wanted(name));
    wanted.filter_map(|(name, it)| Some((name.clone(), it.as_bytes().try_into().ok()?))).collect()
}
