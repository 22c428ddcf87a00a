//! Changes to the rules in force, and saving them.

mod java;
mod parts;
mod store;

use std::sync::{Arc, Weak};

use sentinel_core::Sentinel;
use sentinel_core::rules::{RuleError, Rules};
use tokio::sync::Mutex;
use tracing::error;

pub(crate) use self::java::{java_rules, replace_java_rules};
use self::store::Saving;
pub(crate) use self::store::Store;
use crate::admin::Inner;
use crate::keys::HOT_KEY_SOURCE;
use crate::{Admin, Builder};

/// The source of rules that were pushed and have no other home.
pub(crate) const SOURCE: &str = "admin";

/// New rules for some sources.
pub(crate) type Changes = Vec<(String, Rules)>;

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

    /// Puts the rules in force. If their source is written through, the rest saves them.
    fn load(&self, settings: &Builder, source: &str, rules: Rules) -> Option<Saving> {
        let in_force = || {
            let mut sources = settings.sentinel.rules().into_iter();
            sources.find_map(|(name, rules)| (name == source).then_some(rules))
        };
        let store = settings.stores.iter().find(|store| store.name == source);
        let saving = store.map(|it| it.save(&rules, in_force().filter(|it| !self.has_made(it))));
        settings.sentinel.load_from(source, rules);
        let mut made = self.made.lock();
        made.retain(|rules| rules.strong_count() > 0);
        made.extend(in_force().as_ref().map(Arc::downgrade));
        saving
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
            let savings = self.blocking(move |Inner { settings, editor, .. }| {
                let savings = plan(settings)?.into_iter().filter_map(|(source, rules)| {
                    Some((editor.load(settings, &source, rules)?, source))
                });
                Ok::<Vec<_>, EditError>(savings.collect())
            });
            let mut outcome = Ok(());
            for (saving, source) in savings.await? {
                if let Err(why) = saving.await {
                    error!(source, error = %why, "an edit is in force but was not saved");
                    outcome = Err(EditError::Unsaved(format!("{source}: {why}")));
                }
            }
            outcome
        });
        edit.await.expect("an edit does not panic")
    }
}

/// The rules that operators may see and change. Automatic limits are not among them: they may
/// name a credential, and would come back.
pub(crate) fn editable(sentinel: &Sentinel) -> Vec<(String, Arc<Rules>)> {
    let mut sources = sentinel.rules();
    sources.retain(|(name, _)| name != HOT_KEY_SOURCE);
    sources
}
