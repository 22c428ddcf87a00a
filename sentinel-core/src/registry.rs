//! Resources by name, in bounded memory.

use std::cell::{Ref, RefCell};
use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::{Arc, Once};

use crossbeam_utils::CachePadded;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::RwLock;
use thread_local::ThreadLocal;

use crate::Resource;
use crate::plan::Planner;
use crate::resource::Node;
use crate::sentinel::Engine;
use crate::stats::Meter;

/// A longer name is limited like any other, but is not worth remembering.
const LONGEST_NAME: usize = 1024;

/// The name under which resources that did not fit are counted together.
const OVERFLOW: &str = "<overflow>";

pub(crate) struct Registry {
    capacity: usize,
    hasher: RandomState,
    all: RwLock<HashTable<Arc<Node>>>,
    /// What each thread has looked up before, so that it needs no shared lock to do so again.
    seen: ThreadLocal<CachePadded<RefCell<HashTable<Arc<Node>>>>>,
    overflow: Arc<Meter>,
    overflowed: Once,
}

/// A resource for the length of a call, with no reference count touched if that can be helped.
pub(crate) enum Found<'a> {
    Given(&'a Arc<Node>),
    Seen(Ref<'a, Arc<Node>>),
    New(Arc<Node>),
}

impl Deref for Found<'_> {
    type Target = Arc<Node>;

    #[inline]
    fn deref(&self) -> &Arc<Node> {
        match self {
            Self::Given(node) => node,
            Self::Seen(node) => node,
            Self::New(node) => node,
        }
    }
}

impl Registry {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            hasher: RandomState::default(),
            all: RwLock::default(),
            seen: ThreadLocal::new(),
            overflow: Meter::for_many().into(),
            overflowed: Once::new(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, engine: &Arc<Engine>, name: &str) -> Found<'_> {
        let hash = self.hasher.hash_one(name);
        let seen = self.seen.get_or_default();
        let known = Ref::filter_map(seen.borrow(), |seen| seen.find(hash, |it| it.name() == name));
        known.ok().map_or_else(|| Found::New(self.resolve(engine, name, hash, seen)), Found::Seen)
    }

    pub(crate) fn list(&self, engine: &Arc<Engine>) -> Vec<Resource> {
        let mut resources: Vec<_> = self.all.read().iter().cloned().map(Resource).collect();
        if self.overflowed.is_completed() {
            resources.push(Resource(self.unlisted(engine, OVERFLOW)));
        }
        resources.sort_unstable_by(|a, b| a.name().cmp(b.name()));
        resources
    }

    #[cold]
    fn resolve(
        &self,
        engine: &Arc<Engine>,
        name: &str,
        hash: u64,
        seen: &RefCell<HashTable<Arc<Node>>>,
    ) -> Arc<Node> {
        let Some(node) = self.find_or_add(engine, name, hash) else {
            self.overflowed.call_once(|| {
                tracing::warn!(
                    capacity = self.capacity,
                    "too many or too long resource names: further ones share their statistics, \
                     and the allowance of each pattern that matches them"
                );
            });
            return self.unlisted(engine, name);
        };
        if let Ok(mut seen) = seen.try_borrow_mut() {
            seen.insert_unique(hash, node.clone(), |node| self.hasher.hash_one(node.name()));
        }
        node
    }

    fn find_or_add(&self, engine: &Arc<Engine>, name: &str, hash: u64) -> Option<Arc<Node>> {
        let mut all = self.all.write();
        if let Some(node) = all.find(hash, |node| node.name() == name) {
            return Some(node.clone());
        }
        (all.len() < self.capacity && name.len() <= LONGEST_NAME).then(|| {
            let node =
                Arc::new(Node::new(engine.clone(), name, Arc::default(), Planner::lasting()));
            all.insert_unique(hash, node.clone(), |node| self.hasher.hash_one(node.name()));
            node
        })
    }

    /// A resource that the table forgets. Its limits hold, as their state stays with the rules.
    fn unlisted(&self, engine: &Arc<Engine>, name: &str) -> Arc<Node> {
        Arc::new(Node::new(engine.clone(), name, self.overflow.clone(), Planner::fleeting()))
    }
}
