//! Saves edits to the source that the rules came from.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;

use sentinel_core::rules::{Format, JavaKind, Rules, Syntax};
use sentinel_datasource::{ErrorKind, Refusal, Source};
use tokio::sync::Mutex;

use super::parts;

/// A server may answer with the version before the last for a moment.
const KNOWN_VERSIONS: usize = 3;

pub(super) type Saving = Pin<Box<dyn Future<Output = Result<(), Refusal>> + Send>>;
type Save = dyn Fn(Result<String, Refusal>, Option<Arc<Rules>>) -> Saving + Send + Sync;

pub(crate) struct Store {
    pub(super) name: String,
    pub(super) syntax: Syntax,
    save: Box<Save>,
}

struct Document<S> {
    source: S,
    /// The latest versions that this app has loaded or saved. It overwrites no other.
    known: VecDeque<Arc<Rules>>,
}

impl Store {
    pub(crate) fn new(source: impl Source, kind: Option<JavaKind>) -> Self {
        let (name, syntax) = (source.name(), Syntax { format: source.format(), kind });
        let document = Arc::new(Mutex::new(Document { source, known: VecDeque::new() }));
        let save = move |text: Result<String, Refusal>, loaded: Option<Arc<Rules>>| -> Saving {
            let document = document.clone();
            Box::pin(async move {
                let mut document = document.lock().await;
                loaded.into_iter().for_each(|rules| document.know(rules));
                document.replace(&text?, syntax).await
            })
        };
        Self { name, syntax, save: Box::new(save) }
    }

    /// `loaded` is what the source last gave, unless that has been edited since.
    pub(super) fn save(&self, rules: &Rules, loaded: Option<Arc<Rules>>) -> Saving {
        (self.save)(self.text(rules), loaded)
    }

    fn text(&self, rules: &Rules) -> Result<String, Refusal> {
        Ok(match (self.syntax.kind, self.syntax.format) {
            (Some(kind), _) => {
                let java = rules.to_java()?;
                if JavaKind::ALL.iter().any(|&other| other != kind && java.array(other) != "[]") {
                    return Err(format!("it holds only `{kind}` rules").into());
                }
                java.array(kind)
            }
            (None, Some(Format::Json)) => match rules.to_java() {
                Ok(java) if java.notes().is_empty() && reads_as(&java.json(), rules) => java.json(),
                _ => serde_json::to_string_pretty(rules.policy())?,
            },
            (None, Some(Format::Yaml) | None) => rules.to_yaml(),
            (None, Some(_)) => return Err("only YAML and JSON can be written".into()),
        })
    }
}

/// Java's JSON drops the names of rules without a note.
fn reads_as(text: &str, rules: &Rules) -> bool {
    let parts = |rules: &Rules| {
        let mut texts = Vec::new();
        parts::for_each(rules.policy(), |part| texts.push(serde_json::to_string(&part).ok()));
        texts.sort_unstable();
        texts
    };
    text.parse().is_ok_and(|read| parts(&read) == parts(rules))
}

impl<S: Source> Document<S> {
    fn know(&mut self, rules: Arc<Rules>) {
        self.known.push_front(rules);
        self.known.truncate(KNOWN_VERSIONS);
    }

    async fn replace(&mut self, text: &str, syntax: Syntax) -> Result<(), Refusal> {
        let is_known = match self.source.fetch().await {
            Ok(document) => Rules::parse(document.text(), syntax)
                .is_ok_and(|rules| self.known.iter().any(|known| **known == rules)),
            Err(error) if error.kind() == ErrorKind::Missing => true,
            Err(error) => return Err(error.into()),
        };
        if !is_known {
            return Err("it holds a version that this app has not loaded under that name".into());
        }
        let rules = Rules::parse(text, syntax)?;
        self.source.store(text).await?;
        self.know(rules.into());
        Ok(())
    }
}
