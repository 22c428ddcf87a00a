use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::{Record, Sink};
use crate::BoxError;

/// Writes each record as a line of JSON.
#[derive(Debug)]
pub struct JsonLines<W> {
    out: W,
    /// How much of the first waiting record is out already, as when the disk filled up in it.
    begun: usize,
}

impl JsonLines<File> {
    /// Appends to a file. On Unix, a new one is for its owner alone.
    pub fn append(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.create(true).append(true).open(path).map(Self::new)
    }
}

impl<W: Write> JsonLines<W> {
    /// Writes to anything, such as standard output. It needs no buffer.
    pub fn new(out: W) -> Self {
        Self { out, begun: 0 }
    }

    /// Like `write_all`, but it is known afterwards how far it got.
    fn write_rest(&mut self, text: &[u8]) -> io::Result<()> {
        while self.begun < text.len() {
            match self.out.write(&text[self.begun..]) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(bytes) => self.begun += bytes,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.out.flush()
    }
}

impl<W: Write + Send + 'static> Sink for JsonLines<W> {
    fn write(&mut self, records: &mut Vec<Record>) -> Result<(), BoxError> {
        let (mut text, mut ends) = (Vec::new(), Vec::new());
        for record in &*records {
            serde_json::to_writer(&mut text, record)?;
            text.push(b'\n');
            ends.push(text.len());
        }
        let outcome = self.write_rest(&text);
        if outcome.is_ok() {
            self.begun = 0;
        } else if self.begun < text.len() {
            let whole = &ends[..ends.partition_point(|&end| end <= self.begun)];
            self.begun -= whole.last().unwrap_or(&0);
            records.drain(..whole.len());
        }
        Ok(outcome?)
    }
}
