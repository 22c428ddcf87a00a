//! When a step of a plan applies to a call.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;
use smol_str::SmolStr;

use super::state::RuleState;
use crate::key::Subject;
use crate::rules::PathPattern;

/// Java's context name for calls that came through no entrance.
const JAVA_DEFAULT_CONTEXT: &str = "sentinel_default_context";
/// Java's one context name for all web requests.
const JAVA_WEB_CONTEXT: &str = "sentinel_spring_web_context";

#[derive(Clone)]
pub(super) enum Condition {
    Inbound,
    Origin(SmolStr),
    /// There is an origin, and it is none of these.
    OtherOrigin(Arc<HashSet<SmolStr>>),
    Entrance(SmolStr),
    Method(Vec<SmolStr>),
    Path(Arc<[PathPattern]>),
    RelatedEntered(Arc<RuleState>),
    Not(Box<Self>),
}

impl Condition {
    pub(super) fn holds(&self, call: &Subject<'_>) -> bool {
        match self {
            Self::Inbound => call.inbound,
            Self::Origin(name) => call.origin == Some(name),
            Self::OtherOrigin(named) => call.origin.is_some_and(|origin| !named.contains(origin)),
            Self::Entrance(name) => {
                call.entrance.unwrap_or(JAVA_DEFAULT_CONTEXT) == name
                    || (call.via_web && name == JAVA_WEB_CONTEXT)
            }
            Self::Method(methods) => {
                let method = call.request.and_then(|request| request.method());
                method.is_some_and(|method| methods.iter().any(|listed| listed == method))
            }
            Self::Path(patterns) => {
                let path = call.request.and_then(|request| request.path());
                path.is_some_and(|path| patterns.iter().any(|pattern| pattern.matches(path)))
            }
            Self::RelatedEntered(state) => state.related_entered.load(Relaxed),
            Self::Not(condition) => !condition.holds(call),
        }
    }

    pub(super) fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}
