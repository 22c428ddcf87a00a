//! The Apollo source: what users set up.

mod config_service;
mod items;
mod portal;
mod source;

use std::time::Duration;

use reqwest::Url;

pub use self::{portal::ApolloPortal, source::ApolloSource};
use crate::{
    Error, Sources,
    address::Options,
    config_server::{Secret, env, parse_servers, split_address},
    net,
};

const SECRET_VARIABLE: &str = "APOLLO_ACCESS_KEY_SECRET";
const TOKEN_VARIABLE: &str = "APOLLO_OPENAPI_TOKEN";
/// The key under which Apollo keeps the text of a namespace that is one file.
const FILE_KEY: &str = "content";
const FILE_SUFFIXES: [&str; 5] = [".json", ".yaml", ".yml", ".xml", ".txt"];

/// An app in Apollo, from which to take an item or a whole-file namespace.
///
/// ```
/// # fn run(secret: &str) -> Result<(), sentinel_datasource::Error> {
/// use sentinel_datasource::Apollo;
///
/// let apollo = Apollo::new("http://apollo.example:8080", "orders")?.secret(secret);
/// let item = apollo.item("application", "orders-flow-rules");
/// let file = apollo.file("rules.yaml");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Apollo {
    servers: Vec<Url>,
    discover: bool,
    app_id: String,
    cluster: String,
    data_center: Option<String>,
    label: Option<String>,
    ip: Option<String>,
    secret: Option<Secret>,
    interval: Duration,
    portal: Option<ApolloPortal>,
}

impl Apollo {
    /// Takes a comma-separated list of meta servers' URLs, and the reader's own app id, also for
    /// a public namespace.
    pub fn new(servers: &str, app_id: &str) -> Result<Self, Error> {
        Ok(Self {
            servers: parse_servers(servers, str::to_owned)?,
            discover: true,
            app_id: app_id.into(),
            cluster: "default".into(),
            data_center: None,
            label: None,
            ip: None,
            secret: None,
            interval: Duration::from_secs(5 * 60),
            portal: None,
        })
    }

    /// With `false`, takes the servers to be config services and asks no meta server.
    pub fn discover(mut self, discover: bool) -> Self {
        self.discover = discover;
        self
    }

    /// Sets the cluster, `default` unless set.
    pub fn cluster(mut self, cluster: &str) -> Self {
        self.cluster = cluster.into();
        self
    }

    /// Sets the cluster to fall back on before `default`.
    pub fn data_center(mut self, data_center: &str) -> Self {
        self.data_center = Some(data_center.into());
        self
    }

    /// Sets the label that gray releases are matched against.
    pub fn label(mut self, label: &str) -> Self {
        self.label = Some(label.into());
        self
    }

    /// Sets the address that gray releases are matched against, in place of the request's.
    pub fn ip(mut self, ip: &str) -> Self {
        self.ip = Some(ip.into());
        self
    }

    /// Signs requests with the secret of one of the app's access keys.
    pub fn secret(mut self, secret: &str) -> Self {
        self.secret = Some(Secret(secret.into()));
        self
    }

    /// Sets how often the namespace is read in full in case a notice was lost: 5 min unless set.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = net::poll_interval(interval);
        self
    }

    /// Allows [`publish`](crate::publish), which goes through the portal's Open API.
    pub fn portal(mut self, portal: ApolloPortal) -> Self {
        self.portal = Some(portal);
        self
    }

    /// One item of a properties namespace.
    pub fn item(&self, namespace: &str, key: &str) -> ApolloSource {
        // Notices name the namespace without this suffix.
        let namespace = strip_suffix(namespace, ".properties").unwrap_or(namespace);
        ApolloSource::new(self.clone(), namespace.into(), key.into())
    }

    /// A namespace that is one file, named with its suffix: `rules.yaml`.
    pub fn file(&self, namespace: &str) -> ApolloSource {
        self.item(namespace, FILE_KEY)
    }
}

fn strip_suffix<'a>(name: &'a str, suffix: &str) -> Option<&'a str> {
    let (stem, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(stem)
}

pub(crate) fn from_address(
    scheme: &str,
    address: &str,
    options: &mut Options,
) -> Result<Sources, Error> {
    let (hosts, path) = split_address(address, SECRET_VARIABLE)?;
    let is_file = |name| FILE_SUFFIXES.iter().any(|suffix| strip_suffix(name, suffix).is_some());
    let (app_id, namespace, key) = match path.as_slice() {
        [app_id, namespace] if is_file(namespace) => (app_id, namespace, FILE_KEY),
        [app_id, namespace, key] => (app_id, namespace, key.as_str()),
        _ => {
            return Err(Error::settings(
                "write apollo://HOST:PORT/APP_ID/NAMESPACE/KEY, or end with a namespace that is \
                 one file, such as rules.yaml",
            ));
        }
    };
    let servers: Vec<_> = hosts.split(',').map(|host| format!("{scheme}://{host}")).collect();
    let defaults = Apollo::new(&servers.join(","), app_id)?;
    let apollo = Apollo {
        discover: options.parsed("discover")?.unwrap_or(defaults.discover),
        cluster: options.take("cluster").unwrap_or(defaults.cluster),
        data_center: options.take("data_center"),
        label: options.take("label"),
        ip: options.take("ip"),
        secret: env(SECRET_VARIABLE).map(Secret),
        interval: options.duration("interval")?.map_or(defaults.interval, net::poll_interval),
        portal: portal_from(options)?,
        ..defaults
    };
    Ok(apollo.item(namespace, key).into())
}

fn portal_from(options: &mut Options) -> Result<Option<ApolloPortal>, Error> {
    match (options.take("portal"), options.take("env"), options.take("operator")) {
        (None, None, None) => Ok(None),
        (Some(url), Some(environment), Some(operator)) => {
            let token = env(TOKEN_VARIABLE)
                .ok_or_else(|| Error::settings(format!("`portal` needs {TOKEN_VARIABLE} set")))?;
            ApolloPortal::new(&url, &environment, &operator, &token).map(Some)
        }
        _ => Err(Error::settings("the options `portal`, `env` and `operator` go together")),
    }
}
