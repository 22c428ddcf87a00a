//! Names a request's resource, never after a raw URL: clients choose those.

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use sentinel_core::rules::Target;
use sentinel_core::{Patterns, Sentinel};
use thread_local::ThreadLocal;

use crate::{RequestView, template};

/// The resource of requests that fit no route and no rule.
const UNMATCHED: &str = "<unmatched>";

pub(crate) struct Namer {
    declared: Vec<String>,
    newest: Mutex<Option<Arc<KnownRoutes>>>,
    by_thread: ThreadLocal<RefCell<Arc<KnownRoutes>>>,
}

/// The routes that the rules and the application name, for requests that no router has named.
struct KnownRoutes {
    generation: u64,
    /// Paths without parameters, with the methods that rules name for each: `None` for all.
    literal: HashMap<String, Vec<Option<String>>>,
    templates: Vec<String>,
    router: OnceLock<matchit::Router<usize>>,
    patterns: Patterns,
}

impl Namer {
    pub(crate) fn new(declared: Vec<String>) -> Self {
        Self { declared, newest: Mutex::default(), by_thread: ThreadLocal::new() }
    }

    /// Calls `work` with the request's route.
    #[inline]
    pub(crate) fn with_route<T>(
        &self,
        sentinel: &Sentinel,
        request: &impl RequestView,
        work: impl FnOnce(&str) -> T,
    ) -> T {
        let route = request.route().map(|route| (route.template, route.certain));
        if let Some((template, true)) = &route
            && !template::is_catch_all(template)
        {
            return work(template);
        }
        let (known, path) = (self.known_routes(sentinel), request.path());
        if known.has_literal(request.method(), path) {
            return work(path);
        }
        let name = match route {
            Some((template, _)) if !template::is_catch_all(&template) => template,
            // Behind a catch-all, as in a gateway, rules can tell routes apart that it does not.
            Some((catch_all, _)) => {
                let fixed = template::literal_len(&catch_all);
                let finer = known.name_for(path).filter(|name| template::literal_len(name) > fixed);
                finer.unwrap_or(catch_all)
            }
            None => known.name_for(path).unwrap_or(UNMATCHED.into()),
        };
        work(&name)
    }

    #[inline]
    fn known_routes(&self, sentinel: &Sentinel) -> Ref<'_, Arc<KnownRoutes>> {
        let known = self.by_thread.get_or(|| self.newest(sentinel).into());
        if known.borrow().generation != sentinel.generation()
            && let Ok(mut known) = known.try_borrow_mut()
        {
            *known = self.newest(sentinel);
        }
        known.borrow()
    }

    #[cold]
    fn newest(&self, sentinel: &Sentinel) -> Arc<KnownRoutes> {
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        newest.take_if(|known| known.generation != sentinel.generation());
        newest.get_or_insert_with(|| KnownRoutes::new(sentinel, &self.declared).into()).clone()
    }
}

impl KnownRoutes {
    fn new(sentinel: &Sentinel, declared: &[String]) -> Self {
        let mut known = Self {
            generation: sentinel.generation(),
            literal: HashMap::default(),
            templates: Vec::new(),
            router: OnceLock::new(),
            patterns: sentinel.patterns(),
        };
        for (_, rules) in sentinel.rules() {
            for entry in &rules.policy().resources {
                if let Target::Match(selector) = &entry.target {
                    selector.name().inspect(|name| known.add(name, selector.method()));
                }
                for limit in entry.limits.iter().flatten() {
                    limit
                        .related
                        .iter()
                        .chain(&limit.entrance)
                        .for_each(|name| known.add(name, None));
                }
            }
        }
        declared.iter().for_each(|route| known.add(route, None));
        known.templates.dedup();
        known
    }

    fn add(&mut self, name: &str, method: Option<&str>) {
        match (name.starts_with('/'), name.contains('{')) {
            (false, _) => {}
            (true, true) => self.templates.push(name.into()),
            (true, false) => {
                self.literal.entry(name.into()).or_default().push(method.map(Into::into));
            }
        }
    }

    #[inline]
    fn has_literal(&self, method: &str, path: &str) -> bool {
        let fits = |named: &str| named == method || (named, method) == ("GET", "HEAD");
        let methods = self.literal.get(path);
        methods.is_some_and(|methods| methods.iter().any(|named| named.as_deref().is_none_or(fits)))
    }

    #[inline]
    fn name_for(&self, path: &str) -> Option<Cow<'_, str>> {
        match self.router.get_or_init(|| self.build_router()).at(path) {
            Ok(found) => Some(self.templates[*found.value].as_str().into()),
            Err(_) => self.patterns.name_for(path),
        }
    }

    fn build_router(&self) -> matchit::Router<usize> {
        let mut router = matchit::Router::new();
        for (index, template) in self.templates.iter().enumerate() {
            match router.insert(template, index) {
                Err(matchit::InsertError::Conflict { with }) if with == *template => {}
                Err(error) => tracing::warn!(
                    template,
                    %error,
                    "this route is recognised only where the framework's router names it"
                ),
                Ok(()) => {}
            }
        }
        router
    }
}
