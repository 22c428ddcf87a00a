//! When a step of a plan applies to a call.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;
use smol_str::SmolStr;

use super::canary;
use super::state::RuleState;
use super::tiers::Tiers;
use crate::key::Subject;
use crate::rules::{Canary, PathPattern};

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
    Canary(Arc<Canary>),
    /// The call is in this tier, or in none.
    Tier(Arc<Tiers>, Option<usize>),
    Not(Box<Self>),
}

/// The tier that a call was last found in, as each of a limit's tiers asks in turn.
pub(super) type LastTier<'a> = Option<(&'a Arc<Tiers>, Option<usize>)>;

impl Condition {
    pub(super) fn holds<'a>(&'a self, call: &Subject<'_>, last: &mut LastTier<'a>) -> bool {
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
            Self::Canary(canary) => canary::includes(canary, call),
            Self::Tier(tiers, own) => {
                last.take_if(|(known, _)| !Arc::ptr_eq(known, tiers));
                last.get_or_insert_with(|| (tiers, tiers.of(call))).1 == *own
            }
            Self::Not(condition) => !condition.holds(call, last),
        }
    }

    pub(super) fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}
