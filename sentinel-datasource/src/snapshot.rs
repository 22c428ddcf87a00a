//! The copy on disk of a source's last good document.

use std::path::{Path, PathBuf};

use crate::{
    Document, Error,
    disk::{self, Readers},
};

const READABLE_CHARS: usize = 100;

pub(crate) struct Snapshot(PathBuf);

impl Snapshot {
    pub(crate) fn new(dir: &Path, source_name: &str) -> Self {
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
        let readable: String = source_name.chars().map(safe).take(READABLE_CHARS).collect();
        Self(dir.join(format!("{readable}-{}.snapshot", fingerprint(source_name.as_bytes()))))
    }

    pub(crate) async fn load(&self) -> Result<Document, Error> {
        let path = self.0.clone();
        disk::blocking(move || disk::read(&path)).await
    }

    pub(crate) async fn save(&self, document: Document) -> Result<(), Error> {
        let path = self.0.clone();
        // The source may have given the document only to those with its credentials.
        disk::blocking(move || disk::write(&path, document.text(), Readers::Owner)).await
    }
}

/// Tells texts apart without showing them. It is FNV-1a because it ends up in file names, and
/// the standard library's hash may change between releases.
pub(crate) fn fingerprint(bytes: &[u8]) -> String {
    let step = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    format!("{:08x}", bytes.iter().fold(0x811c_9dc5, step))
}
