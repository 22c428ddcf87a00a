//! Changes to the rules in force, and saving them.

mod java;
mod parts;

use std::pin::Pin;
use std::sync::{Arc, Weak};

use sentinel_core::Sentinel;
use sentinel_core::rules::{Format, JavaKind, RuleError, Rules};
use sentinel_datasource::Source;
use tokio::sync::Mutex;
use tracing::error;

pub(crate) use self::java::{java_rules, replace_java_rules};
use crate::keys::HOT_KEY_SOURCE;
use crate::{Admin, Builder};

/// The source of rules that were pushed and have no other home.
pub(crate) const SOURCE: &str = "admin";

/// New rules for some sources.
pub(crate) type Changes = Vec<(String, Rules)>;

type Saving = Pin<Box<dyn Future<Output = Result<(), sentinel_datasource::Error>> + Send>>;

/// A source that edits are saved to.
pub(crate) struct Store {
    name: String,
    kind: Option<JavaKind>,
    format: Option<Format>,
    save: Box<dyn Fn(String) -> Saving + Send + Sync>,
}

#[derive(Default)]
pub(crate) struct Editor {
    one_at_a_time: Mutex<()>,
    made: parking_lot::Mutex<Vec<Weak<Rules>>>,
}

/// Why an edit is not both in force and saved.
pub(crate) enum EditError {
    /// Nothing has changed.
    Refused(String),
    /// It is in force all the same.
    Unsaved(String),
}

impl From<RuleError> for EditError {
    fn from(error: RuleError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl Editor {
    pub(crate) fn has_made(&self, rules: &Arc<Rules>) -> bool {
        self.made.lock().iter().any(|made| made.as_ptr() == Arc::as_ptr(rules))
    }

    fn load(&self, sentinel: &Sentinel, source: &str, rules: Rules) {
        sentinel.load_from(source, rules);
        let loaded = sentinel.rules().into_iter().find(|(name, _)| name == source);
        let mut made = self.made.lock();
        made.retain(|rules| rules.strong_count() > 0);
        made.extend(loaded.map(|(_, rules)| Arc::downgrade(&rules)));
    }
}

impl Admin {
    /// Puts the changes that `plan` makes in force, then saves them. It finishes even if the
    /// caller hangs up.
    pub(crate) async fn edit(
        self,
        plan: impl FnOnce(&Builder) -> Result<Changes, EditError> + Send + 'static,
    ) -> Result<(), EditError> {
        let edit = tokio::spawn(async move {
            let _turn = self.0.editor.one_at_a_time.lock().await;
            let savings = self.blocking(move |inner| {
                let mut savings = Vec::new();
                for (source, rules) in plan(&inner.settings)? {
                    let store = inner.settings.stores.iter().find(|store| store.name == source);
                    savings.extend(store.map(|store| (source.clone(), store.saving(&rules))));
                    inner.editor.load(&inner.settings.sentinel, &source, rules);
                }
                Ok::<_, EditError>(savings)
            });
            let mut outcome = Ok(());
            for (source, saving) in savings.await? {
                if let Err(why) = async { saving?.await.map_err(|it| it.to_string()) }.await {
                    error!(source, error = why, "an edit is in force but was not saved");
                    outcome = Err(EditError::Unsaved(format!("{source}: {why}")));
                }
            }
            outcome
        });
        edit.await.expect("an edit does not panic")
    }
}

impl Store {
    pub(crate) fn new(source: impl Source, kind: Option<JavaKind>) -> Self {
        let (name, format) = (source.name(), source.format());
        let source = Arc::new(Mutex::new(source));
        let save = move |text: String| -> Saving {
            let source = source.clone();
            Box::pin(async move { source.lock().await.store(&text).await })
        };
        Self { name, kind, format, save: Box::new(save) }
    }

    fn saving(&self, rules: &Rules) -> Result<Saving, String> {
        let java = || rules.to_java().map_err(|error| error.to_string());
        let text = match (self.kind, self.format) {
            (Some(kind), _) => {
                let java = java()?;
                if JavaKind::ALL.iter().any(|&other| other != kind && java.array(other) != "[]") {
                    return Err(format!("it holds only `{kind}` rules"));
                }
                java.array(kind)
            }
            (None, Some(Format::Json)) => match java() {
                Ok(java) if java.notes().is_empty() => java.json(),
                _ => serde_json::to_string_pretty(rules.policy()).map_err(|it| it.to_string())?,
            },
            (None, Some(Format::Yaml) | None) => rules.to_yaml(),
            (None, Some(_)) => return Err("only YAML and JSON can be written".into()),
        };
        Ok((self.save)(text))
    }
}

/// The rules that operators may see and change. Automatic limits are not among them: they may
/// name a credential, and would come back.
pub(crate) fn editable(sentinel: &Sentinel) -> Vec<(String, Arc<Rules>)> {
    let mut sources = sentinel.rules();
    sources.retain(|(name, _)| name != HOT_KEY_SOURCE);
    sources
}
