use std::fmt;
use std::sync::Arc;

use crate::RequestView;

const MAX_LEN: usize = 128;

/// Names one request in logs and records. It is safe as it stands in a header, a log line or JSON.
///
/// ```
/// use sentinel_http::RequestId;
///
/// assert_eq!(RequestId::parse(b"req-42").unwrap().as_str(), "req-42");
/// assert_eq!(RequestId::parse(b"<script>"), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(Arc<str>);

impl RequestId {
    /// The header that carries it.
    pub const HEADER: &str = "x-request-id";

    /// The request's own id if that is sane, or else a new one.
    pub fn of(request: &impl RequestView) -> Self {
        Self::own(request).unwrap_or_else(Self::random)
    }

    pub(crate) fn own(request: &impl RequestView) -> Option<Self> {
        request.headers(Self::HEADER).next().and_then(Self::parse)
    }

    /// Takes up to 128 letters, digits and `-_.:=+/` that start with a letter or a digit.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:=+/".contains(byte);
        let is_sane = text.len() <= MAX_LEN
            && text.first().is_some_and(u8::is_ascii_alphanumeric)
            && text.iter().all(is_plain);
        str::from_utf8(text).ok().filter(|_| is_sane).map(|text| Self(text.into()))
    }

    /// A new id of 32 hex digits. It is no secret: the next one can be guessed.
    pub fn random() -> Self {
        Self(format!("{:032x}", fastrand::u128(..)).into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_ids_are_taken() {
        let (longest, random) = ("a".repeat(MAX_LEN), RequestId::random());
        for sane in ["0f8fad5b-d9cb-469f", "Root=1-67891233", &longest, random.as_str()] {
            assert_eq!(RequestId::parse(sane.as_bytes()).unwrap().as_str(), sane);
        }
        for odd in ["", "a b", "a\"b", "a\nb", "=1+1", "é", &(longest + "a")] {
            assert_eq!(RequestId::parse(odd.as_bytes()), None, "{odd}");
        }
        assert_ne!(random, RequestId::random());
    }
}
