use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use sentinel_core::rules::{Format, RuleError};
use sentinel_core::{Caller, Sentinel};
use sentinel_http::{IpNet, Proxies};

use crate::audit::{Audit, Spool};
use crate::bans::Bans;
use crate::directory::CachedDirectory;
use crate::table::Table;
use crate::{Ban, BanEvent, CacheOptions, Directory, Stale};

/// Decides who may call what. Clones share one document, one cache and the same bans.
///
/// Until a document has loaded, every request is refused.
#[derive(Clone)]
pub struct Access(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) table: ArcSwapOption<Table>,
    pub(crate) bans: Bans,
    pub(crate) anonymous: Arc<Caller>,
    pub(crate) settings: Builder,
}

/// What an [`Access`] takes from code rather than from its document.
///
/// ```
/// use sentinel_access::Access;
/// use sentinel_access::audit::{Audit, JsonLines};
///
/// # let sentinel = sentinel_core::Sentinel::new();
/// let audit = Audit::new(JsonLines::new(std::io::stdout()))?;
/// let access =
///     Access::builder(&sentinel).trust_proxies(["10.0.0.0/8".parse()?]).audit(&audit).build();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Builder {
    pub(crate) sentinel: Sentinel,
    pub(crate) proxies: Proxies,
    pub(crate) is_gateway: bool,
    pub(crate) directory: Option<CachedDirectory>,
    pub(crate) audit: Option<Arc<Spool>>,
}

impl Access {
    /// An instance on this engine's clock, with no trusted proxy, directory or audit.
    pub fn new(sentinel: &Sentinel) -> Self {
        Self::builder(sentinel).build()
    }

    /// Starts from the settings of [`new`](Self::new).
    pub fn builder(sentinel: &Sentinel) -> Builder {
        Builder {
            sentinel: sentinel.clone(),
            proxies: Proxies::default(),
            is_gateway: false,
            directory: None,
            audit: None,
        }
    }

    /// Puts a YAML or JSON document in force from the next request on, whole or not at all, and
    /// counts its entries. The lists that it imports are read from the current directory.
    pub fn load(&self, text: &str) -> Result<usize, RuleError> {
        self.load_in(Path::new(""), text, None)
    }

    /// Like [`load`](Self::load), for a document in any format whose lists are in `folder`.
    pub fn load_in(
        &self,
        folder: &Path,
        text: &str,
        format: Option<Format>,
    ) -> Result<usize, RuleError> {
        Table::parse(text, format, folder, None).map(|table| self.install(table))
    }

    pub(crate) fn install(&self, table: Table) -> usize {
        let entries = table.policy.entries;
        self.0.table.store(Some(table.into()));
        entries
    }

    /// The bans in force, soonest end first.
    pub fn bans(&self) -> Vec<Ban> {
        self.0.bans.list(self.0.settings.sentinel.now())
    }

    /// Ends the ban that holds this address, and tells whether there was one.
    pub fn lift_ban(&self, address: IpAddr) -> bool {
        self.0.bans.lift(address, self.0.settings.sentinel.now())
    }

    /// Calls `listener` at each change to the bans, on the thread that made it.
    pub fn on_ban(&self, listener: impl Fn(BanEvent) + Send + Sync + 'static) {
        self.0.bans.listen(Arc::new(listener));
    }

    /// Forgets answers of the [`Directory`], including those that are on their way.
    pub fn invalidate(&self, stale: Stale<'_>) {
        if let Some(directory) = &self.0.settings.directory {
            directory.invalidate(stale);
        }
    }
}

impl Builder {
    /// Believes what these peers say of the client's address, and never bans them.
    pub fn trust_proxies(mut self, proxies: impl IntoIterator<Item = IpNet>) -> Self {
        self.proxies.trust(proxies);
        self
    }

    /// The one header that trusted proxies write: `X-Forwarded-For` by default.
    pub fn forwarding_header(mut self, name: &str) -> Self {
        self.proxies.read_header(name);
        self
    }

    /// Fits paths to the document's templates where no router names a route.
    ///
    /// The document then stands in for the router, so it must name every route that overlaps a
    /// granted one: unless it has `/users/me`, that is one more `/users/{id}`.
    pub fn gateway(self) -> Self {
        Self { is_gateway: true, ..self }
    }

    /// Looks up the keys that the document does not have. Requests must then be checked on a
    /// tokio runtime.
    pub fn directory(self, directory: impl Directory, cache: CacheOptions) -> Self {
        Self { directory: Some(CachedDirectory::new(directory, cache)), ..self }
    }

    /// Records every decision, and gives each request and its response an `X-Request-Id`.
    pub fn audit(self, audit: &Audit) -> Self {
        Self { audit: Some(audit.spool()), ..self }
    }

    /// The instance, with no document yet.
    pub fn build(self) -> Access {
        let (table, anonymous) = (ArcSwapOption::empty(), Arc::default());
        Access(Arc::new(Shared { table, bans: Bans::new(), anonymous, settings: self }))
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Access").field(&self.0.settings).finish()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("proxies", &self.proxies)
            .field("is_gateway", &self.is_gateway)
            .finish_non_exhaustive()
    }
}
