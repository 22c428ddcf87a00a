//! A rule file, with its lines at hand for whatever is said about it.

use std::io::Read;

use sentinel_access::Access;
use sentinel_core::Sentinel;
use sentinel_core::rules::{
    Document, Format, JavaBundle, MAX_DOCUMENT_BYTES, RuleError, Rules, Syntax, Warning,
};

use crate::{Diagnostic, Input};

/// A file of valid rules.
#[derive(Debug)]
pub struct RuleFile {
    input: Input,
    text: String,
    format: Option<Format>,
    rules: Rules,
}

impl RuleFile {
    /// Reads and validates a file. Its extension gives the format, unless `syntax` does.
    pub fn read(input: &Input, syntax: Syntax) -> Result<Self, Diagnostic> {
        let text = read_text(input)?;
        let format = syntax.format.or_else(|| Format::from_path(input.path()));
        match Rules::parse(&text, Syntax { format, ..syntax }) {
            Ok(rules) => Ok(Self { input: input.clone(), text, format, rules }),
            Err(error) => Err(input.error(error.line(), &error).quoting(&text)),
        }
    }

    /// The file's rules.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// The file's name and rules, as a [`Simulator`](crate::Simulator) takes them.
    pub fn into_source(self) -> (String, Rules) {
        (self.input.name(), self.rules)
    }

    /// What an application logs when it loads the file.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.diagnostics("warning", self.rules.warnings().to_vec())
    }

    /// The [warnings](Self::warnings), and the rules that conflict or can never act.
    pub fn check(&self) -> Vec<Diagnostic> {
        self.diagnostics("warning", [self.rules.warnings(), &self.rules.lint()].concat())
    }

    /// The rules in Java's form, with notes of how Java will decide differently.
    pub fn to_java(&self) -> Result<(JavaBundle, Vec<Diagnostic>), Diagnostic> {
        let bundle = self.rules.to_java().map_err(|error| self.error(error))?;
        let notes = self.diagnostics("note", bundle.notes().to_vec());
        Ok((bundle, notes))
    }

    fn document(&self) -> Document<'_> {
        Document::new(&self.text, self.format).expect("the rules were read from this text")
    }

    fn error(&self, error: RuleError) -> Diagnostic {
        let error = self.document().located(error);
        self.input.error(error.line(), &error).quoting(&self.text)
    }

    fn diagnostics(&self, severity: &'static str, mut found: Vec<Warning>) -> Vec<Diagnostic> {
        self.document().locate_all(&mut found);
        found.sort_by_key(|warning| warning.line().unwrap_or(usize::MAX));
        found.iter().map(|it| self.input.error(it.line(), it).with_severity(severity)).collect()
    }
}

/// Validates an access document with the lists that it imports, and counts its entries.
pub fn check_access(input: &Input, format: Option<Format>) -> Result<usize, Diagnostic> {
    let (text, path) = (read_text(input)?, input.path());
    let (folder, format) =
        (path.parent().unwrap_or(path), format.or_else(|| Format::from_path(path)));
    let loaded = Access::new(&Sentinel::new()).load_in(folder, &text, format);
    loaded.map_err(|error| input.error(error.line(), &error))
}

fn read_text(input: &Input) -> Result<String, Diagnostic> {
    let mut bytes = Vec::new();
    let mut reader = input.open()?.0.take(MAX_DOCUMENT_BYTES as u64 + 1);
    reader.read_to_end(&mut bytes).map_err(|error| input.error(None, &error))?;
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err(input.error(None, &"the document is larger than 16 MiB"));
    }
    String::from_utf8(bytes)
        .map_err(|_| input.error(None, &"the file is not UTF-8 text; save it as UTF-8"))
}
