//! Making a new version.

use sentinel_core::rules::Rules;

use super::{NO_RULES, delivery, fingerprint};
use crate::console::Parts;
use crate::error::{Error, Result, require};
use crate::store::Version;

/// The newest version of an app's rules.
pub(crate) struct Current {
    /// 0 before the first.
    pub(crate) number: i64,
    pub(crate) text: String,
    /// While a canary runs, the text that promoting it publishes.
    pub(crate) goal: Option<String>,
}

/// A version to be.
pub(crate) struct Change<'a> {
    pub(crate) author: &'a str,
    pub(crate) message: &'a str,
    pub(crate) text: &'a str,
    pub(crate) goal: Option<&'a str>,
}

impl<'a> Change<'a> {
    /// One for all callers.
    pub(crate) fn new(author: &'a str, message: &'a str, text: &'a str) -> Self {
        Self { author, message, text, goal: None }
    }
}

impl Current {
    pub(crate) fn of(console: &Parts, app: &str) -> Result<Self> {
        console.fleet.app(app)?;
        Self::at(console, app, console.store.latest(app)?.map_or(0, |it| it.number))
    }

    /// As it was when `number` was the newest.
    pub(crate) fn at(console: &Parts, app: &str, number: i64) -> Result<Self> {
        if number == 0 {
            return Ok(Self { number, text: NO_RULES.into(), goal: None });
        }
        let published = console.store.published(app, number)?;
        Ok(Self { number, text: published.text, goal: published.goal })
    }

    /// The newest version, if that is still `base`, which the editor has seen.
    pub(crate) fn expecting(console: &Parts, app: &str, base: i64) -> Result<Self> {
        let current = Self::of(console, app)?;
        if current.number == base { Ok(current) } else { Err(stale(console, app, base)?) }
    }

    /// What a draft starts from. Nobody wrote a canary's own text, so nobody should edit it.
    pub(crate) fn editable(&self) -> &str {
        self.goal.as_ref().unwrap_or(&self.text)
    }

    pub(crate) fn without_canary(self) -> Result<Self> {
        match self.goal {
            Some(_) => {
                Err(Error::Conflict("a canary is running; promote or abort it first".into()))
            }
            None => Ok(self),
        }
    }

    /// Puts the next version on the disk. From there it is served, and delivered to the targets.
    pub(crate) fn publish(
        &self,
        console: &Parts,
        app: &str,
        change: &Change<'_>,
    ) -> Result<Version> {
        let Change { author, message, text, goal } = *change;
        require(message.chars().count() <= 500, "a message has at most 500 characters")?;
        let rules: Rules = text.parse()?;
        delivery::check(console, app, text, &rules)?;
        let version = Version {
            number: self.number + 1,
            author: author.into(),
            time_ms: console.now_ms(),
            message: message.trim().into(),
            canary: goal.is_some(),
        };
        if !console.store.add_version(app, &version, &fingerprint(rules.policy()), text, goal)? {
            return Err(stale(console, app, self.number)?);
        }
        tracing::info!(app, version = version.number, author, "published");
        Ok(version)
    }
}

fn stale(console: &Parts, app: &str, base: i64) -> Result<Error> {
    let Version { number, author, .. } =
        console.store.latest(app)?.ok_or(Error::Missing("version"))?;
    Ok(Error::Conflict(format!(
        "this edit began at version {base}, and {author} has since published version {number}"
    )))
}
