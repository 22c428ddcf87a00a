//! The check of one request: address, key, role.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Once};
use std::time::Duration;

use sentinel_core::Caller;
use sentinel_http::{RequestId, RequestView, is_grpc};

use crate::access::Shared;
use crate::audit::Record;
use crate::bans::Threshold;
use crate::directory::Word;
use crate::operation::Methods;
use crate::routes::{self, Found, is_catch_all, narrows};
use crate::table::{Holder, Table};
use crate::{Access, Cause, KeyHash, Permit, Refusal, Scope, key};

/// The name of requests that fit no route. A raw path is never one: it could hold a key.
const UNMATCHED: &str = "<unmatched>";

/// What an adapter does with a request.
pub enum Decision {
    /// Serve it, or answer without calling the inner service.
    Now(Result<Pass, Refusal>),
    /// Await the directory, and give its answer to [`Access::check_with`].
    After(LookUp),
}

/// A look-up in the [`Directory`](crate::Directory).
pub type LookUp = Pin<Box<dyn Future<Output = Answer> + Send>>;

/// The outcome of a [`LookUp`].
#[derive(Clone, Debug)]
pub struct Answer(pub(crate) Word);

/// A request that may be served.
#[derive(Debug)]
pub struct Pass {
    /// For the handler.
    pub permit: Permit,
    /// For [`Access::confirm`], if the router had yet to choose the route.
    pub assumption: Option<Assumption>,
}

/// The route that a request was expected to take.
#[derive(Debug)]
pub struct Assumption {
    route: String,
    scope: Scope,
    request_id: Option<RequestId>,
}

impl Access {
    /// Decides a request. If the router has yet to run, `candidates` has the template of every
    /// route that fits the path.
    #[doc(hidden)]
    #[inline]
    pub fn check(&self, request: &impl RequestView, candidates: &[&str]) -> Decision {
        let table = self.0.table.load();
        let mut check = Check::new(&self.0, table.as_deref(), request, candidates);
        match check.judge(None) {
            Ok(verdict) => Decision::Now(check.conclude(verdict)),
            Err(look_up) => Decision::After(look_up),
        }
    }

    /// Decides a request that waited for the directory.
    #[doc(hidden)]
    pub fn check_with(
        &self,
        request: &impl RequestView,
        candidates: &[&str],
        answer: Answer,
    ) -> Result<Pass, Refusal> {
        let table = self.0.table.load();
        let mut check = Check::new(&self.0, table.as_deref(), request, candidates);
        let verdict = check.judge(Some(answer)).unwrap_or(Cause::Unavailable.into());
        check.conclude(verdict)
    }

    /// Checks a served request again if the router chose another route than was expected. Send
    /// the refusal in place of the response.
    #[doc(hidden)]
    pub fn confirm(&self, request: &impl RequestView, assumed: Assumption) -> Result<(), Refusal> {
        if !request.route().is_some_and(|route| route.certain && route.template != assumed.route) {
            return Ok(());
        }
        let table = self.0.table.load();
        let check = Check::new(&self.0, table.as_deref(), request, &[]);
        let Verdict { caller, outcome } = check.judge(None).unwrap_or(Cause::Unavailable.into());
        if outcome.as_ref().is_ok_and(|scope| scope.is_everything() || *scope == assumed.scope) {
            return Ok(());
        }
        tracing::error!(
            checked = assumed.route,
            served = &*check.name,
            "a granted request was passed on to another route, whose response is withheld; wrap \
             the resources themselves in the access middleware"
        );
        let cause = outcome.err().unwrap_or(Cause::NotGranted);
        check.record(caller.as_deref(), "withheld", assumed.request_id.as_ref());
        Err(check.refusal(cause, assumed.request_id))
    }
}

struct Verdict {
    /// Known once the key is, whatever the outcome.
    caller: Option<Arc<Caller>>,
    outcome: Result<Scope, Cause>,
}

impl From<Cause> for Verdict {
    fn from(cause: Cause) -> Self {
        Self { caller: None, outcome: Err(cause) }
    }
}

struct Check<'a, V> {
    shared: &'a Shared,
    table: Option<&'a Table>,
    request: &'a V,
    key: Option<KeyHash>,
    method: Methods,
    client: Option<IpAddr>,
    now: Duration,
    name: Cow<'a, str>,
    found: Found<'a>,
    /// For the other routes that the router may choose.
    rivals: Vec<Found<'a>>,
    is_routed: bool,
}

impl<'a, V: RequestView> Check<'a, V> {
    #[inline]
    fn new(
        shared: &'a Shared,
        table: Option<&'a Table>,
        request: &'a V,
        candidates: &[&'a str],
    ) -> Self {
        // First, so that the processor finds the route while the hash's long chain of rounds runs.
        let key = key::presented(request).map(KeyHash::of);
        let settings = &shared.settings;
        let (method, path) = (Methods::of(request.method()), request.path());
        let routes = table.map(|table| &table.policy.routes);
        let (mut rivals, mut is_routed) = (Vec::new(), false);
        let template = match (candidates, routes) {
            ([], _) => request.route().inspect(|it| is_routed = it.certain).map(|it| it.template),
            (&[only], _) | (&[only, ..], None) => Some(only.into()),
            (_, Some(routes)) => {
                let contenders = routes.contenders(candidates, method);
                let narrowest = contenders[0];
                rivals.extend(contenders[1..].iter().map(|rival| match is_catch_all(rival) {
                    true => routes.by_path(path, settings.is_gateway || narrows(narrowest, rival)),
                    false => routes.by_template(rival),
                }));
                Some(narrowest.into())
            }
        };
        let (name, found) = match (routes, template) {
            (Some(routes), Some(template)) if !is_catch_all(&template) => {
                let found = routes.by_template(&template);
                (template, found)
            }
            (routes, template) => {
                let found =
                    routes.map(|it| it.by_path(path, settings.is_gateway)).unwrap_or_default();
                let name = routes::name(&found).map(Cow::from).or(template);
                (name.unwrap_or(UNMATCHED.into()), found)
            }
        };
        let client = request.peer().map(|peer| settings.proxies.client(peer, request));
        let now = settings.sentinel.now();
        Self { shared, table, request, key, method, client, now, name, found, rivals, is_routed }
    }

    /// What these roles may reach, whichever route serves the request.
    #[inline]
    fn grant(&self, table: &Table, roles: &[u32]) -> Option<Scope> {
        let own = table.grant(roles, &self.found, self.method)?;
        self.rivals.iter().try_fold(own, |scope, rival| {
            let common = table.grant(roles, rival, self.method).and_then(|it| scope.narrower(it));
            common.or_else(|| warn_of_overlap(&self.name))
        })
    }

    /// Changes nothing but the directory's cache.
    #[inline]
    fn judge(&self, answer: Option<Answer>) -> Result<Verdict, LookUp> {
        let Some(table) = self.table else { return Ok(Cause::Unavailable.into()) };
        // Likewise: the key's entry is on its way from memory while the lists are searched.
        let known = self.key.as_ref().and_then(|hash| table.policy.keys.get(hash));
        self.client.inspect(|&client| self.shared.bans.prefetch(client));
        let admits = |found| table.admits(self.client, found, self.method);
        if !admits(&self.found) || !self.rivals.iter().all(admits) {
            return Ok(Cause::Address.into());
        }
        let Some(hash) = self.key else {
            let outcome = self.grant(table, &[]).ok_or(Cause::MissingKey);
            return Ok(Verdict { caller: None, outcome });
        };
        match known {
            Some(key) => Ok(self.judge_holder(table, &key.holder)),
            None => self.judge_stranger(table, hash, answer),
        }
    }

    #[inline]
    fn judge_holder(&self, table: &Table, holder: &Holder) -> Verdict {
        let outcome = match holder.has_expired(self.now) {
            true => Err(Cause::ExpiredKey),
            false => self.grant(table, &holder.roles).ok_or(Cause::NotGranted),
        };
        Verdict { caller: Some(holder.caller.clone()), outcome }
    }

    fn judge_stranger(
        &self,
        table: &Table,
        hash: KeyHash,
        answer: Option<Answer>,
    ) -> Result<Verdict, LookUp> {
        let Some(directory) = &self.shared.settings.directory else {
            return Ok(Cause::UnknownKey.into());
        };
        // A banned client must not get to load the directory.
        let ban =
            self.bannable().and_then(|(client, _)| self.shared.bans.time_left(client, self.now));
        if let Some(left) = ban {
            return Ok(Cause::Banned(left).into());
        }
        Ok(match answer.map_or_else(|| directory.ask(hash, self.now), Ok)?.0 {
            Word::Found(app) => {
                let roles = app.roles.iter().filter_map(|it| table.policy.role_numbers.get(it));
                let holder = Holder::new(app.caller.clone(), roles.copied().collect(), app.expires);
                self.judge_holder(table, &holder)
            }
            Word::Unknown => Cause::UnknownKey.into(),
            Word::Failed => Cause::Unavailable.into(),
        })
    }

    #[inline]
    fn bannable(&self) -> Option<(IpAddr, &'a Threshold)> {
        let (client, threshold) = (self.client?, self.table?.policy.bans.as_ref()?);
        let is_proxy = self.shared.settings.proxies.trusts(client);
        (!is_proxy && !threshold.exempt.contains(client)).then_some((client, threshold))
    }

    /// Counts the request towards a ban, and records the decision.
    #[inline]
    fn conclude(&mut self, Verdict { caller, mut outcome }: Verdict) -> Result<Pass, Refusal> {
        // An outage is not the client's fault.
        if !matches!(outcome, Err(Cause::Unavailable))
            && let Some((client, threshold)) = self.bannable()
            && let Some(left) =
                self.shared.bans.count(client, outcome.is_err(), threshold, self.now)
        {
            outcome = Err(Cause::Banned(left));
        }
        let request_id = self.shared.settings.audit.as_ref().map(|_| self.request_id());
        let decision = outcome.as_ref().map_or_else(|cause| cause.as_str(), |_| "allowed");
        self.record(caller.as_deref(), decision, request_id.as_ref());
        let scope = match outcome {
            Ok(scope) => scope,
            Err(cause) => return Err(self.refusal(cause, request_id)),
        };
        let assumption = (!self.is_routed).then(|| Assumption {
            route: std::mem::take(&mut self.name).into_owned(),
            scope: scope.clone(),
            request_id: request_id.clone(),
        });
        let caller = caller.unwrap_or_else(|| self.shared.anonymous.clone());
        Ok(Pass { permit: Permit { caller, scope, request_id }, assumption })
    }

    /// The request's own id, unless that would put a key in the record.
    fn request_id(&self) -> RequestId {
        let id = RequestId::of(self.request);
        let key = key::presented(self.request).and_then(|key| str::from_utf8(key).ok());
        let has_key = key.into_iter().chain([key::PREFIX]).any(|key| id.as_str().contains(key));
        if has_key { RequestId::random() } else { id }
    }

    #[inline]
    fn record(&self, caller: Option<&Caller>, decision: &'static str, id: Option<&RequestId>) {
        let (Some(spool), Some(id)) = (&self.shared.settings.audit, id) else { return };
        let method = if self.method == Methods::OTHER { "OTHER" } else { self.request.method() };
        spool.push(Record {
            time: std::time::SystemTime::UNIX_EPOCH + self.now,
            caller: caller.map(|caller| caller.id.clone()),
            address: self.client,
            operation: [method, &self.name].join(" "),
            decision,
            request_id: id.clone(),
        });
    }

    fn refusal(&self, cause: Cause, request_id: Option<RequestId>) -> Refusal {
        Refusal { cause, resource: self.name.to_string(), request_id, grpc: is_grpc(self.request) }
    }
}

#[cold]
fn warn_of_overlap(route: &str) -> Option<Scope> {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        tracing::warn!(
            route,
            "refused a request that this route grants, because another route fits its path too; \
             name the narrower one with its method, or wrap the resources themselves"
        );
    });
    None
}

impl fmt::Debug for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Now(outcome) => f.debug_tuple("Now").field(outcome).finish(),
            Self::After(_) => f.debug_tuple("After").finish_non_exhaustive(),
        }
    }
}
