//! API keys, of which only hashes are kept.

use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::{fmt, io};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sentinel_http::RequestView;
use sha2::{Digest, Sha256};

/// Lets secret scanners and people recognise a key.
pub(crate) const PREFIX: &str = "snt_";

/// A new key, to hand to its app and then forget. `Debug` does not show it.
///
/// ```
/// use sentinel_access::{ApiKey, KeyHash};
///
/// let key = ApiKey::generate()?;
/// assert_eq!(KeyHash::of(key.reveal()), key.hash());
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct ApiKey(String);

impl ApiKey {
    /// Makes a key of 256 bits from the operating system's generator.
    pub fn generate() -> io::Result<Self> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(io::Error::other)?;
        Ok(Self(format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(secret))))
    }

    /// The key as its app sends it.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// What the access document holds.
    pub fn hash(&self) -> KeyHash {
        KeyHash::of(&self.0)
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApiKey").finish_non_exhaustive()
    }
}

/// The SHA-256 of a key. It displays and parses as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct KeyHash([u8; 32]);

impl KeyHash {
    /// Hashes a key.
    #[inline]
    pub fn of(key: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(key).into())
    }

    /// The hash as bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

/// Text is not a [`KeyHash`]. The error does not quote it, since it may be the key itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be the key's SHA-256 as 64 hex digits, never the key; `sentinel keygen` prints both")]
#[non_exhaustive]
pub struct NotAHash;

impl FromStr for KeyHash {
    type Err = NotAHash;

    fn from_str(text: &str) -> Result<Self, NotAHash> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim(), &mut bytes).map_err(|_| NotAHash)?;
        Ok(Self(bytes))
    }
}

/// A part of a digest is as even as all of it.
impl Hash for KeyHash {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from_ne_bytes(self.0.as_chunks().0[0]));
    }
}

impl fmt::Display for KeyHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for KeyHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeyHash({self})")
    }
}

/// A request's key. `X-API-Key` comes first, which leaves `Authorization` free for a user's token.
#[inline]
pub(crate) fn presented(request: &impl RequestView) -> Option<&[u8]> {
    let bearer = || {
        let (scheme, token) = request.headers("authorization").next()?.split_at_checked(7)?;
        scheme.eq_ignore_ascii_case(b"bearer ").then_some(token)
    };
    let key = request.headers("x-api-key").next().filter(|key| !key.is_empty()).or_else(bearer)?;
    Some(key.trim_ascii()).filter(|key| !key.is_empty())
}
