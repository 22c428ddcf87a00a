//! Files named on the command line, and what there is to say about them.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// A file, or standard input if the path is `-`.
#[derive(Clone, Debug)]
pub struct Input(PathBuf);

impl<P: Into<PathBuf>> From<P> for Input {
    fn from(path: P) -> Self {
        Self(path.into())
    }
}

impl Input {
    /// Whether this is standard input.
    pub fn is_stdin(&self) -> bool {
        self.0.as_os_str() == "-"
    }

    /// What reports call this input.
    pub fn name(&self) -> String {
        if self.is_stdin() { "<stdin>".into() } else { self.0.display().to_string() }
    }

    /// Opens the input, and tells its length if it is a regular file.
    pub fn open(&self) -> Result<(Box<dyn Read>, Option<u64>), Diagnostic> {
        if self.is_stdin() {
            return Ok((Box::new(io::stdin()), None));
        }
        let file = File::open(&self.0).map_err(|error| self.error(None, &error))?;
        let length = file.metadata().ok().filter(std::fs::Metadata::is_file).map(|it| it.len());
        Ok((Box::new(file), length))
    }

    /// An error in this input.
    pub fn error(&self, line: Option<usize>, cause: &dyn fmt::Display) -> Diagnostic {
        let message = cause.to_string();
        // The line goes after the file's name, where editors look for it.
        let after_line = line.and_then(|line| message.strip_prefix(&format!("line {line}: ")));
        let message = after_line.unwrap_or(&message).to_owned();
        Diagnostic { file: self.name(), line, severity: "error", message, excerpt: None }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

/// An error, a warning or a note about an input. It displays as `file:line: error: message`.
#[derive(Debug)]
pub struct Diagnostic {
    file: String,
    line: Option<usize>,
    severity: &'static str,
    message: String,
    excerpt: Option<String>,
}

impl Diagnostic {
    pub(crate) fn with_severity(self, severity: &'static str) -> Self {
        Self { severity, ..self }
    }

    /// Adds the line that this is about, unless it is too long to be of help.
    pub(crate) fn quoting(self, text: &str) -> Self {
        let line = self.line.and_then(|line| text.lines().nth(line.checked_sub(1)?));
        let line = line.map(|line| line.trim_start_matches('\u{feff}').trim());
        Self { excerpt: line.filter(|it| (1..=200).contains(&it.len())).map(Into::into), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(&self.file).fmt(f)?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}: {}", self.severity, Printable(&self.message))?;
        match self.line.zip(self.excerpt.as_deref()) {
            Some((line, excerpt)) => write!(f, "\n  line {line} | {}", Printable(excerpt)),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// Text from a file, with what a terminal would act on escaped.
pub(crate) struct Printable<'a>(pub(crate) &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c.is_control() {
            true => c.escape_default().fmt(f),
            false => f.write_char(c),
        })
    }
}
