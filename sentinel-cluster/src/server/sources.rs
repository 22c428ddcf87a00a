//! Where a server's rules and namespaces come from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use sentinel_core::rules::Rules;
use sentinel_datasource::{Refusal, Sources, Update, Watch, watch_with};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::{error, info, warn};

use super::Server;
use crate::error::check_namespace;
use crate::terms::SECOND;
use crate::{Error, json};

pub(super) const PLACEHOLDER: &str = "{namespace}";
const MAX_NAMESPACES: usize = 1000;
/// The source under which a namespace is served before it has rules.
const SET: &str = "the namespace set";

impl Server {
    /// Loads a namespace's rules from `sources` and keeps them current until the handle is dropped.
    /// A document that is bad, or repeats another's id, is refused whole.
    pub async fn watch(
        &self,
        namespace: &str,
        sources: impl Into<Sources>,
    ) -> Result<Watch, Error> {
        check_namespace(namespace)?;
        let (server, namespace) = (self.clone(), namespace.to_owned());
        Ok(watch_with(sources, move |update| server.apply(&namespace, update)).await?)
    }

    /// Serves the namespaces that a JSON list of names holds, as they come and go. Each one's rules
    /// are at the addresses `templates`, with its name for `{namespace}`, and need not exist yet.
    ///
    /// ```no_run
    /// # async fn run(server: sentinel_cluster::Server) -> Result<(), sentinel_cluster::Error> {
    /// let _namespaces = server.watch_namespaces("apps.json", ["rules/{namespace}.yaml"]).await?;
    /// # Ok(()) }
    /// ```
    pub async fn watch_namespaces(
        &self,
        set: impl Into<Sources>,
        templates: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<NamespaceWatch, Error> {
        let templates: Vec<String> = templates.into_iter().map(Into::into).collect();
        if templates.is_empty() || !templates.iter().all(|it| it.contains(PLACEHOLDER)) {
            let message =
                format!("a namespace set needs rules with {PLACEHOLDER} in their address");
            return Err(Error::Settings(message));
        }
        let (sender, mut names) = watch::channel(BTreeSet::new());
        let set = watch_with(set, move |update| {
            let names = read_set(update.text)?;
            let count = names.len();
            sender.send_replace(names);
            Ok(count)
        });
        let set = set.await?;
        let mut tenants = Tenants { server: self.clone(), templates, served: BTreeMap::new() };
        tenants.follow(&mut names).await?;
        let mut task = JoinSet::new();
        task.spawn(async move {
            while names.changed().await.is_ok() {
                while let Err(error) = tenants.follow(&mut names).await {
                    error!("a namespace is not served yet: {error}");
                    tokio::select! { _ = names.changed() => {}, () = sleep(30 * SECOND) => {} }
                }
            }
        });
        Ok(NamespaceWatch { _set: set, _task: task })
    }

    fn apply(&self, namespace: &str, update: Update<'_>) -> Result<usize, Refusal> {
        let (source, rules) = (update.source, Rules::parse(update.text, update.syntax)?);
        rules.warnings().iter().for_each(|warning| warn!(source, "{warning}"));
        let limits = self.load(namespace, source, &rules)?;
        if limits == 0 && !rules.is_empty() {
            warn!(source, "none of these rules is a cluster limit, so none is served");
        }
        Ok(limits)
    }
}

fn read_set(text: &str) -> Result<BTreeSet<String>, Refusal> {
    let names: BTreeSet<String> = json::read(text)
        .map_err(|error| format!(r#"a namespace set is a list such as ["orders"]: {error}"#))?;
    if names.len() > MAX_NAMESPACES {
        return Err(format!("a namespace set holds at most {MAX_NAMESPACES} names").into());
    }
    names.iter().try_for_each(|name| check_namespace(name))?;
    Ok(names)
}

/// A namespace set that is being followed. Dropping it stops that; the rules stay in force.
#[derive(Debug)]
#[must_use = "dropping the handle stops the updates"]
pub struct NamespaceWatch {
    _set: Watch,
    _task: JoinSet<()>,
}

struct Tenants {
    server: Server,
    templates: Vec<String>,
    served: BTreeMap<String, Tenant>,
}

struct Tenant {
    _watch: Watch,
    /// Emptied when the namespace goes, since a load that has begun cannot be cancelled.
    server: Arc<Mutex<Option<Server>>>,
}

impl Tenants {
    /// Starts the new namespaces side by side. One that fails does not hold up the others.
    async fn follow(&mut self, names: &mut watch::Receiver<BTreeSet<String>>) -> Result<(), Error> {
        let names = names.borrow_and_update().clone();
        for (name, tenant) in self.served.extract_if(.., |name, _| !names.contains(name)) {
            tenant.server.lock().take();
            self.server.unload(&name);
            info!(namespace = name, "no longer served");
        }
        let new = names.into_iter().filter(|name| !self.served.contains_key(name));
        let starting: JoinSet<_> = new.map(|name| self.start(name)).collect();
        let started = starting.join_all().await.into_iter();
        started.map(|it| it.map(|it| self.served.extend([it]))).fold(Ok(()), Result::and)
    }

    fn start(&self, name: String) -> impl Future<Output = Result<(String, Tenant), Error>> + use<> {
        let sources: Sources =
            self.templates.iter().map(|template| template.replace(PLACEHOLDER, &name)).collect();
        let server = self.server.clone();
        async move {
            let slot = Arc::new(Mutex::new(Some(server.clone())));
            let (target, namespace) = (slot.clone(), name.clone());
            let watch = watch_with(sources.optional(), move |update| {
                target.lock().as_ref().map_or(Ok(0), |server| server.apply(&namespace, update))
            });
            let tenant = Tenant { _watch: watch.await?, server: slot };
            server.load(&name, SET, &Rules::default())?;
            Ok((name, tenant))
        }
    }
}
