//! Refuses what cannot work, and builds the table from the rest.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use sentinel_core::Caller;
use sentinel_core::rules::{self, Format, Place, RuleError, RuleErrorKind, reader};
use serde_json::{Map, Value};

use super::{AddressRule, Holder, Key, Policy, Table};
use crate::KeyHash;
use crate::addresses::{AddressSet, Range};
use crate::bans::Threshold;
use crate::document::{self, Document, List, ShortOr, Text, Values};
use crate::operation::Operation;
use crate::scope::Condition;

const MAX_ID_BYTES: usize = 256;
const MAX_COMBINATIONS: usize = 1000;
const MAX_ROUTES: usize = 10_000;
const MAX_ROUTE_ENTRIES: usize = 100_000;
const MAX_IMPORTS: usize = 64;
const MAX_BANS: usize = 1_000_000;
const MAX_SPAN: Duration = Duration::from_hours(365 * 24);

impl Table {
    /// Reads a document, and from `folder` the lists that it imports. One that cannot be read is
    /// taken from `last_good`, if that has it.
    pub(crate) fn parse(
        text: &str,
        format: Option<Format>,
        folder: &Path,
        last_good: Option<&Self>,
    ) -> Result<Self, RuleError> {
        let source = rules::Document::new(text, format).map_err(reword_empty)?;
        // It lives to the end, or the callers would be scattered over the holes that it leaves.
        let tree = source.tree().map_err(reword_empty)?;
        at_most(MAX_ROUTE_ENTRIES, route_entries(&tree), "route entries")?;
        let document = reader::read(&tree).map_err(|error| source.located(error))?;
        check_counts(&document)?;
        let compiler = Compiler {
            policy: Policy::default(),
            address_sets: Vec::new(),
            folder,
            last_good,
            ids: HashSet::default(),
            role_sets: HashSet::default(),
        };
        compiler.compile(document).map_err(|error| source.located(error))
    }
}

fn reword_empty(error: RuleError) -> RuleError {
    match error.kind() {
        kind @ RuleErrorKind::Empty => {
            RuleError::new(kind, "the document is empty; to admit nobody, write `apps: []`")
        }
        _ => error,
    }
}

/// Counts in the tree, since reading millions of routes would itself take too long.
fn route_entries(tree: &Value) -> usize {
    let roles = tree["roles"].as_object().into_iter().flat_map(Map::values);
    let holders = roles.chain(tree["addresses"].as_array().into_iter().flatten());
    let lists = holders.map(|it| it.get("routes").unwrap_or(it)).chain(tree.get("public"));
    lists.map(|list| list.as_array().map_or(1, Vec::len)).sum()
}

/// Before any route is stored or any list is read.
fn check_counts(Document { roles, public, addresses, .. }: &Document) -> Result<(), RuleError> {
    let granted = roles.values().map(|role| match role {
        ShortOr::Short(routes) | ShortOr::Full(document::Role { routes, .. }) => routes,
    });
    let lists = granted.chain([public]).chain(addresses.iter().flat_map(|rule| &rule.routes));
    let routes = HashSet::from_iter(lists.flat_map(|list| &list.0).map(|it| &it.template));
    at_most(MAX_ROUTES, routes.len(), "different routes")?;
    let imports = addresses.iter().flat_map(|rule| [&rule.allow_file, &rule.deny_file]).flatten();
    at_most(MAX_IMPORTS, HashSet::from_iter(imports.flat_map(|it| &it.0)).len(), "imported files")
}

fn at_most(most: usize, count: usize, what: &str) -> Result<(), RuleError> {
    if count <= most {
        return Ok(());
    }
    Err(RuleError::new(RuleErrorKind::TooLarge, format!("the document has over {most} {what}")))
}

fn invalid(field: &str, message: impl Display) -> RuleError {
    RuleError::new(RuleErrorKind::Invalid, message.to_string()).in_field(field)
}

fn ensure(holds: bool, field: &str, message: impl Display) -> Result<(), RuleError> {
    if holds { Ok(()) } else { Err(invalid(field, message)) }
}

struct Compiler<'a> {
    policy: Policy,
    address_sets: Vec<Arc<AddressSet>>,
    folder: &'a Path,
    last_good: Option<&'a Table>,
    ids: HashSet<String>,
    /// Apps with the same roles share the list, which keeps it in the processor's cache.
    role_sets: HashSet<Arc<[u32]>>,
}

impl Compiler<'_> {
    fn compile(mut self, document: Document) -> Result<Table, RuleError> {
        let Document { apps, roles, public, addresses, bans } = document;
        self.policy.entries = apps.len() + roles.len() + public.0.len() + addresses.len();
        for (name, role) in roles {
            let place = Place::new(format!("roles.{name}"));
            self.add_role(name, role).map_err(|error| error.in_rule(&place, None))?;
        }
        for operation in public.0 {
            self.policy.routes.entry(&operation).public |= operation.methods;
        }
        // All at once, so that each lies next to its id in memory: a request reads both.
        let callers = Vec::from_iter(apps.iter().map(caller));
        self.policy.keys.reserve(apps.len());
        for (at, (app, caller)) in apps.into_iter().zip(callers).enumerate() {
            let place = || Place::new(format!("apps[{at}]"));
            self.add_app(app, &caller).map_err(|it| it.in_rule(&place(), Some(&caller.id)))?;
        }
        for (at, rule) in addresses.into_iter().enumerate() {
            let place = Place::new(format!("addresses[{at}]"));
            self.add_address_rule(rule).map_err(|error| error.in_rule(&place, None))?;
        }
        self.policy.bans = threshold(bans).map_err(|error| error.in_field("bans"))?;
        Ok(Table { policy: self.policy.into(), address_sets: self.address_sets })
    }

    fn add_role(
        &mut self,
        name: String,
        role: ShortOr<List<Operation>, document::Role>,
    ) -> Result<(), RuleError> {
        let (List(operations), scope) = match role {
            ShortOr::Short(routes) => (routes, None),
            ShortOr::Full(role) => (role.routes, role.scope.map(condition).transpose()?),
        };
        let number = self.policy.scopes.len() as u32;
        self.policy.scopes.push(scope);
        self.policy.role_numbers.insert(name, number);
        for operation in operations {
            *self.policy.routes.entry(&operation).grants.entry(number).or_default() |=
                operation.methods;
        }
        Ok(())
    }

    fn add_app(&mut self, app: document::App, caller: &Arc<Caller>) -> Result<(), RuleError> {
        let Text(id) = app.id;
        let is_plain = (1..=MAX_ID_BYTES).contains(&id.len())
            && id.trim() == id
            && !id.contains(char::is_control);
        ensure(is_plain, "id", "must be 1 to 256 bytes on one line, with no space around them")?;
        ensure(self.ids.insert(id), "id", "an earlier app has this id")?;

        let roles = self.role_set(&app.roles.0).map_err(|error| error.in_field("roles"))?;
        let listed = app.keys.into_iter().map(|key| match key {
            ShortOr::Short(Text(hash)) => ("keys", hash, None),
            ShortOr::Full(key) => ("keys", key.sha256.0, key.expires.map(|Text(at)| at.0)),
        });
        let single = app.key_sha256.map(|Text(hash)| ("key_sha256", hash, None));
        for (field, hash, expires) in single.into_iter().chain(listed) {
            self.add_key(hash, Holder::new(caller.clone(), roles.clone(), expires))
                .map_err(|message| invalid(field, message))?;
        }
        Ok(())
    }

    fn add_key(&mut self, hash: KeyHash, holder: Holder) -> Result<(), String> {
        match self.policy.keys.replace(Key { hash, holder }) {
            Some(other) => {
                Err(format!("the app `{}` has this key already", other.holder.caller.id))
            }
            None => Ok(()),
        }
    }

    fn role_set(&mut self, names: &[String]) -> Result<Arc<[u32]>, RuleError> {
        let known = &self.policy.role_numbers;
        let number = |name: &String| {
            let unknown = || reader::unknown("role", name, known.keys().map(String::as_str));
            known.get(name).copied().ok_or_else(unknown)
        };
        let mut numbers = names.iter().map(number).collect::<Result<Vec<_>, _>>()?;
        numbers.sort_unstable();
        numbers.dedup();
        let set = self.role_sets.get(&*numbers).cloned().unwrap_or_else(|| numbers.into());
        self.role_sets.insert(set.clone());
        Ok(set)
    }

    fn add_address_rule(&mut self, rule: document::AddressRule) -> Result<(), RuleError> {
        let allow = self.address_list(rule.allow, rule.allow_file, "allow_file")?;
        let deny = self.address_list(rule.deny, rule.deny_file, "deny_file")?;
        ensure(allow.is_some() || deny.is_some(), "allow", "the rule has no `allow` or `deny`")?;
        let operations = rule.routes.map_or_else(|| vec![Operation::every()], |routes| routes.0);
        ensure(!operations.is_empty(), "routes", "is empty; for every route, leave it out")?;

        let number = self.policy.address_rules.len();
        self.policy.address_rules.push(AddressRule { allow, deny: deny.unwrap_or_default() });
        for operation in operations {
            self.policy.routes.entry(&operation).address_rules.push((operation.methods, number));
        }
        Ok(())
    }

    fn address_list(
        &mut self,
        ranges: Option<List<Range>>,
        files: Option<List<PathBuf>>,
        field: &str,
    ) -> Result<Option<Vec<usize>>, RuleError> {
        if ranges.is_none() && files.is_none() {
            return Ok(None);
        }
        let mut sets =
            Vec::from_iter(ranges.map(|it| self.add_set(AddressSet::from_iter(it.0).into())));
        for file in files.unwrap_or_default().0 {
            sets.push(self.import(&file).map_err(|message| invalid(field, message))?);
        }
        Ok(Some(sets))
    }

    fn import(&mut self, file: &Path) -> Result<usize, String> {
        let path = std::path::absolute(self.folder.join(file)).map_err(|it| it.to_string())?;
        if let Some(&number) = self.policy.imports.get(&path) {
            return Ok(number);
        }
        let set = AddressSet::read_list(&path).map(Arc::new).or_else(|error| {
            let kept = self
                .last_good
                .and_then(|it| Some(&it.address_sets[*it.policy.imports.get(&path)?]));
            kept.inspect(|_| tracing::error!(error, "keeping the last good list"))
                .cloned()
                .ok_or(error)
        })?;
        let number = self.add_set(set);
        self.policy.imports.insert(path, number);
        Ok(number)
    }

    fn add_set(&mut self, set: Arc<AddressSet>) -> usize {
        self.address_sets.push(set);
        self.address_sets.len() - 1
    }
}

fn caller(app: &document::App) -> Arc<Caller> {
    let attributes = app.attributes.iter().map(|(name, Text(text))| (name.clone(), text.clone()));
    Arc::new(Caller { attributes: attributes.collect(), id: app.id.0.clone() })
}

fn condition(scope: BTreeMap<String, Values>) -> Result<Arc<Condition>, RuleError> {
    ensure(!scope.is_empty(), "scope", "is empty; for all data, leave it out")?;
    ensure(scope.len() <= 16, "scope", "has more than 16 fields")?;
    let combinations = scope.values().map(|values| values.0.len()).fold(1, usize::saturating_mul);
    let is_small = combinations <= MAX_COMBINATIONS;
    ensure(is_small, "scope", format_args!("has more than {MAX_COMBINATIONS} combinations"))?;
    Ok(Arc::new(scope.into_iter().map(|(field, Values(values))| (field, values)).collect()))
}

fn threshold(bans: document::Bans) -> Result<Option<Threshold>, RuleError> {
    let document::Bans { requests_over, failures_over, window, ban_for, max_bans, .. } = bans;
    let is_share = (0.0..1.0).contains(&failures_over);
    ensure(is_share, "failures_over", "must be a share below 100%, such as `80%` or `0.8`")?;
    for (field, span) in [("window", window), ("ban_for", ban_for)] {
        let is_sane = (Duration::from_secs(1)..=MAX_SPAN).contains(&span);
        ensure(is_sane, field, "must be from a second to a year")?;
    }
    ensure((1..=MAX_BANS).contains(&max_bans), "max_bans", "must be from 1 to 1000000")?;
    let exempt = bans.exempt.0.into_iter().collect();
    let threshold = Threshold { requests_over, failures_over, window, ban_for, max_bans, exempt };
    Ok(bans.enabled.then_some(threshold))
}
