//! Names a request's resource, never after a raw URL: clients choose those.

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crossbeam_utils::CachePadded;
use foldhash::HashMap;
use sentinel_core::rules::Target;
use sentinel_core::{Patterns, Resource, Sentinel};
use thread_local::ThreadLocal;

use crate::{RequestView, Route, template};

/// The resource of requests that fit no route and no rule.
const UNMATCHED: &str = "<unmatched>";

pub(crate) struct Namer {
    declared: Vec<String>,
    newest: Mutex<Option<Arc<KnownRoutes>>>,
    by_thread: ThreadLocal<CachePadded<RefCell<Arc<KnownRoutes>>>>,
}

/// The routes that the rules and the application name, for requests that no router has named.
struct KnownRoutes {
    generation: u64,
    literal: HashMap<String, Literal>,
    templates: Vec<String>,
    router: OnceLock<matchit::Router<usize>>,
    patterns: Patterns,
}

/// A path without parameters.
#[derive(Default)]
struct Literal {
    /// Those that rules name it for: `None` for all.
    methods: Vec<Option<String>>,
    resource: OnceLock<Resource>,
}

impl Namer {
    pub(crate) fn new(declared: Vec<String>) -> Self {
        Self { declared, newest: Mutex::default(), by_thread: ThreadLocal::new() }
    }

    /// Calls `work` with the request's route, and its resource if that is at hand.
    #[inline]
    pub(crate) fn with_route<T>(
        &self,
        sentinel: &Sentinel,
        request: &impl RequestView,
        work: impl FnOnce(&str, Option<&Resource>) -> T,
    ) -> T {
        let routed = request.is_routed().then(|| request.route());
        let (known, guessed);
        let (route, resource) = match &routed {
            Some(Some(route)) if route.certain && !template::is_catch_all(&route.template) => {
                (&*route.template, None)
            }
            _ => {
                known = self.known_routes(sentinel);
                let path = request.path();
                match known.literal(request.method(), path) {
                    Some(literal) => {
                        (path, Some(literal.resource.get_or_init(|| sentinel.resource(path))))
                    }
                    None => {
                        guessed = known
                            .best_name(routed.clone().unwrap_or_else(|| request.route()), path);
                        (&*guessed, None)
                    }
                }
            }
        };
        work(route, resource)
    }

    #[inline]
    fn known_routes(&self, sentinel: &Sentinel) -> Ref<'_, Arc<KnownRoutes>> {
        let known = self.by_thread.get_or(|| RefCell::new(self.newest(sentinel)).into());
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
                self.literal.entry(name.into()).or_default().methods.push(method.map(Into::into));
            }
        }
    }

    #[inline]
    fn literal(&self, method: &str, path: &str) -> Option<&Literal> {
        let fits = |named: &str| named == method || (named, method) == ("GET", "HEAD");
        let literal = self.literal.get(path)?;
        literal.methods.iter().any(|named| named.as_deref().is_none_or(fits)).then_some(literal)
    }

    fn best_name<'a>(&'a self, route: Option<Route<'a>>, path: &str) -> Cow<'a, str> {
        match route.map(|route| route.template) {
            Some(template) if !template::is_catch_all(&template) => template,
            // Behind a catch-all, as in a gateway, rules can tell routes apart that it does not.
            Some(catch_all) => {
                let fixed = template::literal_len(&catch_all);
                let finer = self.name_for(path).filter(|name| template::literal_len(name) > fixed);
                finer.unwrap_or(catch_all)
            }
            None => self.name_for(path).unwrap_or(UNMATCHED.into()),
        }
    }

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
