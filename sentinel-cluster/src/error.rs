use std::fmt;

/// Why a client or server cannot start, or rules cannot be served. Its text holds no secrets.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address or a setting cannot work.
    #[error("{0}")]
    Settings(String),
    /// Two limits have one id.
    #[error("{second} has the cluster id {id} of {first}")]
    DuplicateId {
        /// The id.
        id: u64,
        /// The limit that had it first, with its source.
        first: String,
        /// The other.
        second: String,
    },
    /// A source cannot be read.
    #[error(transparent)]
    Source(#[from] sentinel_datasource::Error),
    /// The system refused a thread.
    #[error("cannot start the cluster client: {0}")]
    Io(#[from] std::io::Error),
}

// This is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Names of namespaces become parts of addresses, paths and Redis keys.
pub(crate) fn check_namespace(name: &str) -> Result<(), Error> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if is_plain && (1..=255).contains(&name.len()) && !name.starts_with('.') {
        return Ok(());
    }
    Err(Error::Settings(format!(
        "{name:.300?} cannot name a namespace: use up to 255 letters, digits, `_`, `-` and `.`"
    )))
}
