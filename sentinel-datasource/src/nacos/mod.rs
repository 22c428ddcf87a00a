//! The Nacos source: what users set up.

mod connection;
mod rest;
#[cfg(test)]
mod rest_tests;
mod sdk;
mod source;

use std::{path::PathBuf, sync::LazyLock, time::Duration};

use reqwest::Url;
use sentinel_core::rules::JavaKind;

pub use self::source::NacosSource;
use crate::{
    Error, Sources,
    address::Options,
    config_server::{Secret, env, parse_servers, split_address},
    net,
};

const DEFAULT_PORT: u16 = 8848;
const GRPC_PORT_OFFSET: u16 = 1000;

/// An app's conventional data ids: the option that renames each, its suffixes, and what it holds.
const CONVENTION: [(&str, &[&str], Option<JavaKind>); 8] = [
    ("flow", &["-flow-rules"], Some(JavaKind::Flow)),
    ("degrade", &["-degrade-rules"], Some(JavaKind::Degrade)),
    ("param-flow", &["-param-rules", "-param-flow-rules"], Some(JavaKind::ParamFlow)),
    ("system", &["-system-rules"], Some(JavaKind::System)),
    ("authority", &["-authority-rules"], Some(JavaKind::Authority)),
    ("gw-flow", &["-gw-flow-rules"], Some(JavaKind::GatewayFlow)),
    ("gw-api-group", &["-gw-api-group-rules"], Some(JavaKind::GatewayApi)),
    ("policy", &["-policy"], None),
];

/// Read once, before nacos-sdk can copy a stray `.env` file into the environment.
static ENV_LOGIN: LazyLock<Option<Login>> = LazyLock::new(|| {
    let password = Secret(env("NACOS_PASSWORD").unwrap_or_default());
    env("NACOS_USERNAME").map(|username| Login { username, password })
});

/// A Nacos cluster, from which to take one data id or all of an app's.
///
/// ```
/// # fn run(password: &str) -> Result<(), sentinel_datasource::Error> {
/// use sentinel_datasource::Nacos;
///
/// let nacos = Nacos::new("10.0.0.1:8848,10.0.0.2:8848")?.namespace("prod").login("app", password);
/// let one = nacos.data_id("orders.yaml");
/// let all = nacos.app("orders");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Nacos {
    target: Target,
    group: Option<String>,
    interval: Duration,
    suffixes: Vec<(String, Option<JavaKind>)>,
}

/// The settings that a connection depends on.
#[derive(Clone, Debug, PartialEq)]
struct Target {
    servers: Vec<Url>,
    namespace: String,
    login: Option<Login>,
    grpc_port: Option<u16>,
    cache_dir: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
struct Login {
    username: String,
    password: Secret,
}

/// Names one document within a namespace.
#[derive(Clone, Debug)]
struct Key {
    data_id: String,
    group: String,
}

impl Nacos {
    /// Takes a comma-separated list of `host` or `host:port`. The port is the HTTP one, 8848.
    pub fn new(servers: &str) -> Result<Self, Error> {
        LazyLock::force(&ENV_LOGIN);
        let servers = parse_servers(servers, |server| {
            let host = server.strip_prefix("http://").unwrap_or(server).trim_end_matches('/');
            let has_port = host.contains(':') && !host.ends_with(']');
            if has_port {
                format!("http://{host}")
            } else {
                format!("http://{host}:{DEFAULT_PORT}")
            }
        })?;
        for server in &servers {
            if server.path() != "/" {
                return Err(Error::settings(
                    "a Nacos server is host:port, with no path and no TLS",
                ));
            }
            if server.port().is_some_and(|port| port > u16::MAX - GRPC_PORT_OFFSET) {
                return Err(Error::settings("the port leaves no room for gRPC, 1000 above it"));
            }
        }
        let conventional = CONVENTION.iter().flat_map(|&(_, suffixes, kind)| {
            suffixes.iter().map(move |suffix| (suffix.to_string(), kind))
        });
        let namespace = String::new();
        Ok(Self {
            target: Target { servers, namespace, login: None, grpc_port: None, cache_dir: None },
            group: None,
            interval: Duration::from_secs(10),
            suffixes: conventional.collect(),
        })
    }

    /// Sets the namespace by its id, not its display name. `public` and `""` are the default one.
    pub fn namespace(mut self, id: &str) -> Self {
        // Nacos 2 knows the default namespace only as "", and Nacos 3 accepts that too.
        self.target.namespace = if id == "public" { "" } else { id }.into();
        self
    }

    /// Sets the group. Unless set it is `DEFAULT_GROUP`, or `SENTINEL_GROUP` for an app.
    pub fn group(mut self, group: &str) -> Self {
        self.group = Some(group.into());
        self
    }

    /// Logs in with these credentials, and again whenever the token runs out or is refused.
    pub fn login(mut self, username: &str, password: &str) -> Self {
        let password = Secret(password.into());
        self.target.login = Some(Login { username: username.into(), password });
        self
    }

    /// Sets the gRPC port, where it is not 1000 above the HTTP one.
    pub fn grpc_port(mut self, port: u16) -> Self {
        self.target.grpc_port = Some(port);
        self
    }

    /// Sets where nacos-sdk keeps its copies of documents, instead of a temporary folder.
    pub fn cache_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.target.cache_dir = Some(dir.into());
        self
    }

    /// Sets how often each document is read in case a push was lost: 10 s unless set.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = net::poll_interval(interval);
        self
    }

    /// Sets the suffix under which [`app`](Self::app) looks for a kind of Java rule, or with
    /// `None` for a policy. An empty suffix leaves the kind out.
    pub fn suffix(mut self, kind: impl Into<Option<JavaKind>>, suffix: &str) -> Self {
        let kind = kind.into();
        self.suffixes.retain(|(taken, holds)| *holds != kind && taken != suffix);
        if !suffix.is_empty() {
            self.suffixes.push((suffix.into(), kind));
        }
        self
    }

    /// One document.
    pub fn data_id(&self, data_id: &str) -> NacosSource {
        self.source(data_id.into(), "DEFAULT_GROUP")
    }

    /// All of an app's conventional documents, such as `orders-flow-rules`. None has to exist.
    pub fn app(&self, app: &str) -> Sources {
        let each = self.suffixes.iter().map(|(suffix, kind)| {
            let source = Sources::new(self.source(format!("{app}{suffix}"), "SENTINEL_GROUP"));
            kind.iter().copied().fold(source, Sources::kind)
        });
        each.collect::<Sources>().optional()
    }

    fn source(&self, data_id: String, default_group: &str) -> NacosSource {
        let group = self.group.as_deref().unwrap_or(default_group).into();
        NacosSource::new(self.target.clone(), Key { data_id, group }, self.interval)
    }
}

impl Target {
    /// Every port is spelled out, or nacos-sdk would take it from the environment.
    fn server_list(&self) -> String {
        let each = self.servers.iter().map(|server| {
            let port = server.port_or_known_default().unwrap_or(DEFAULT_PORT);
            format!("{}:{port}", server.host_str().unwrap_or_default())
        });
        each.collect::<Vec<_>>().join(",")
    }
}

pub(crate) fn from_address(address: &str, options: &mut Options) -> Result<Sources, Error> {
    let (servers, path) = split_address(address, "NACOS_USERNAME and NACOS_PASSWORD")?;
    let mut nacos = Nacos::new(servers)?;
    nacos.target.login.clone_from(&ENV_LOGIN);
    nacos.target.grpc_port = options.parsed("grpc_port")?;
    nacos.target.cache_dir = options.parsed("cache_dir")?;
    nacos.group = options.take("group");
    if let Some(namespace) = options.take("namespace") {
        nacos = nacos.namespace(&namespace);
    }
    if let Some(interval) = options.duration("interval")? {
        nacos = nacos.interval(interval);
    }
    match (path.as_slice(), options.take("app")) {
        ([data_id], None) => Ok(nacos.data_id(data_id).into()),
        ([], Some(app)) => {
            for (name, _, kind) in CONVENTION {
                if let Some(suffix) = options.take(&format!("suffix.{name}")) {
                    nacos = nacos.suffix(kind, &suffix);
                }
            }
            Ok(nacos.app(&app))
        }
        _ => Err(Error::settings("write nacos://HOST:PORT/DATA_ID or nacos://HOST:PORT#app=NAME")),
    }
}
