//! The apps that have registered, and the last minutes of their traffic.

mod app;
mod client;
mod java;
mod node;
mod poll;
mod traffic;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::app::{App, TopKeys};
pub(crate) use self::client::cause;
pub(crate) use self::java::downstream;
pub(crate) use self::node::{Contact, Node};
pub(crate) use self::poll::poll;
pub(crate) use self::traffic::{LIVE_SECONDS, TOTAL};
use crate::error::{Error, Result, require, require_name};
use crate::store::Store;

const MOST_APPS: usize = 500;

pub(crate) struct Fleet {
    apps: Mutex<BTreeMap<String, Arc<Mutex<App>>>>,
    client: reqwest::Client,
}

impl Fleet {
    pub(crate) fn new(apps: Vec<String>) -> Result<Self> {
        let apps = apps.into_iter().map(|name| (name, Arc::default())).collect();
        Ok(Self { apps: Mutex::new(apps), client: client::new()? })
    }

    pub(crate) fn app(&self, name: &str) -> Result<Arc<Mutex<App>>> {
        self.apps.lock().get(name).cloned().ok_or(Error::Missing("app"))
    }

    pub(crate) fn apps(&self) -> BTreeMap<String, Arc<Mutex<App>>> {
        self.apps.lock().clone()
    }

    /// The app of this name, which is added if it is new.
    pub(crate) fn admit(&self, store: &Store, name: &str) -> Result<Arc<Mutex<App>>> {
        self.app(name).or_else(|_| {
            require_name("an app's name", name)?;
            require(self.apps.lock().len() < MOST_APPS, "a console takes at most 500 apps")?;
            store.add_app(name)?;
            Ok(Arc::clone(self.apps.lock().entry(name.into()).or_default()))
        })
    }
}
