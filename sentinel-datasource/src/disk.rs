//! Whole-file reads and writes, and the way to run them off the async workers.

use std::{
    fs,
    io::{self, Read, Write},
    path::Path,
};

use sentinel_core::rules::MAX_DOCUMENT_BYTES;
use tempfile::{Builder, NamedTempFile};

use crate::{Document, Error, ErrorKind, source::check_size};

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::unavailable)?
}

pub(crate) fn read(path: &Path) -> Result<Document, Error> {
    let metadata = fs::metadata(path).map_err(|error| read_error(&error))?;
    // Opening a pipe would block for good.
    if !metadata.is_file() {
        return Err(Error::new(ErrorKind::Invalid, "this is not a regular file"));
    }
    check_size(metadata.len(), MAX_DOCUMENT_BYTES)?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    fs::File::open(path)
        .and_then(|file| file.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| read_error(&error))?;
    Document::from_utf8(&bytes)
}

fn read_error(error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::new(ErrorKind::Missing, "the file does not exist"),
        _ => Error::unavailable(format!("cannot read the file: {error}")),
    }
}

/// Who may read a file that is written for the first time.
#[derive(Clone, Copy)]
pub(crate) enum Readers {
    Owner,
    /// As the umask says.
    Usual,
}

/// Readers see the old text or the new, even after a crash. A link stays a link, and an existing
/// file keeps its permissions.
pub(crate) fn write(path: &Path, text: &str, readers: Readers) -> Result<(), Error> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let replace = || -> io::Result<()> {
        let dir = path.parent().unwrap_or(&path);
        fs::create_dir_all(dir)?;
        let mut file = match readers {
            Readers::Owner => NamedTempFile::new_in(dir)?,
            Readers::Usual => Builder::new().make_in(dir, |path| fs::File::create_new(path))?,
        };
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    replace()
        .map_err(|error| Error::unavailable(format!("cannot write {}: {error}", path.display())))
}
