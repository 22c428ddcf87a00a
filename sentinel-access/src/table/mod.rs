//! A document, compiled for checking requests.

mod compile;

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use sentinel_core::Caller;

use crate::addresses::AddressSet;
use crate::bans::Threshold;
use crate::operation::Methods;
use crate::routes::{Found, Routes};
use crate::scope::Condition;
use crate::{KeyHash, Scope};

#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) policy: Arc<Policy>,
    /// Apart from the policy, so that an imported list can change without it.
    pub(crate) address_sets: Vec<Arc<AddressSet>>,
}

#[derive(Default)]
pub(crate) struct Policy {
    pub(crate) keys: HashSet<Key>,
    pub(crate) role_numbers: HashMap<String, u32>,
    /// By the role's number.
    scopes: Vec<Option<Arc<Condition>>>,
    pub(crate) routes: Routes,
    address_rules: Vec<AddressRule>,
    /// The files that lists come from, with the number of each one's set.
    pub(crate) imports: HashMap<PathBuf, usize>,
    pub(crate) bans: Option<Threshold>,
    /// How many apps, roles, public routes and address rules there are.
    pub(crate) entries: usize,
}

/// Fills exactly one cache line. Keys are told apart by their hashes.
#[repr(align(64))]
pub(crate) struct Key {
    hash: KeyHash,
    pub(crate) holder: Holder,
}

impl Borrow<KeyHash> for Key {
    #[inline]
    fn borrow(&self) -> &KeyHash {
        &self.hash
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Eq for Key {}

/// What a key stands for.
pub(crate) struct Holder {
    pub(crate) caller: Arc<Caller>,
    pub(crate) roles: Arc<[u32]>,
    /// In nanoseconds since the epoch.
    expires: u64,
}

impl Holder {
    pub(crate) fn new(caller: Arc<Caller>, roles: Arc<[u32]>, expires: Option<Duration>) -> Self {
        let expires = expires.and_then(|at| at.as_nanos().try_into().ok()).unwrap_or(u64::MAX);
        Self { caller, roles, expires }
    }

    #[inline]
    pub(crate) fn has_expired(&self, now: Duration) -> bool {
        u128::from(self.expires) <= now.as_nanos()
    }
}

/// The numbers of address sets.
struct AddressRule {
    allow: Option<Vec<usize>>,
    deny: Vec<usize>,
}

impl Table {
    /// Whether every address rule on these routes lets the client in.
    #[inline]
    pub(crate) fn admits(
        &self,
        client: Option<IpAddr>,
        found: &Found<'_>,
        method: Methods,
    ) -> bool {
        let rules = found.iter().flat_map(|route| &route.address_rules);
        rules.filter(|(methods, _)| methods.include(method)).all(|&(_, rule)| {
            let Some(client) = client else {
                warn_of_no_address();
                return false;
            };
            let AddressRule { allow, deny } = &self.policy.address_rules[rule];
            let hold =
                |sets: &[usize]| sets.iter().any(|&at| self.address_sets[at].contains(client));
            !hold(deny) && allow.as_deref().is_none_or(hold)
        })
    }

    /// What these roles may reach through these routes, if they may call them at all.
    #[inline]
    pub(crate) fn grant(&self, roles: &[u32], found: &Found<'_>, method: Methods) -> Option<Scope> {
        if found.iter().any(|route| route.public.include(method)) {
            return Some(Scope::EVERYTHING);
        }
        let is_granted = |role: &&u32| {
            found.iter().filter_map(|route| route.grants.get(role)).any(|it| it.include(method))
        };
        let mut scopes = Vec::new();
        for &role in roles.iter().filter(is_granted) {
            match &self.policy.scopes[role as usize] {
                Some(condition) => scopes.push(condition.clone()),
                None => return Some(Scope::EVERYTHING),
            }
        }
        (!scopes.is_empty()).then_some(Scope(scopes))
    }
}

#[cold]
fn warn_of_no_address() {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        tracing::warn!(
            "a route has an address list, but requests have no peer address and are refused; with \
             axum, serve `into_make_service_with_connect_info`"
        );
    });
}
