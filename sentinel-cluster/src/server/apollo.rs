use std::str::FromStr;

use super::sources::PLACEHOLDER;
use crate::Error;

/// The addresses of a token server's documents in Apollo, where each app has a public namespace
/// for its rules and the namespace `token-server` holds the rest.
///
/// ```
/// let layout: sentinel_cluster::ApolloLayout = "apollo://apollo:8080/sentinel".parse()?;
/// assert_eq!(
///     layout.cluster_map(),
///     "apollo://apollo:8080/sentinel/token-server/token-server-cluster-map#",
/// );
/// # Ok::<(), sentinel_cluster::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ApolloLayout {
    app: String,
    options: String,
}

impl FromStr for ApolloLayout {
    type Err = Error;

    fn from_str(address: &str) -> Result<Self, Error> {
        let (app, options) = address.split_once('#').unwrap_or((address, ""));
        let app = app.trim_end_matches('/');
        match app.split('/').collect::<Vec<_>>()[..] {
            ["apollo:" | "apollo+https:", "", _, _] => {
                Ok(Self { app: app.into(), options: options.into() })
            }
            _ => Err(Error::Settings("write apollo://HOST:PORT/APP_ID, then any #options".into())),
        }
    }
}

impl ApolloLayout {
    /// The list of the apps' namespaces.
    pub fn namespace_set(&self) -> String {
        self.item("token-server", "token-server-namespace-set")
    }

    /// Where the leader says who it is.
    pub fn cluster_map(&self) -> String {
        self.item("token-server", "token-server-cluster-map")
    }

    /// Each app's flow and hot-parameter rules, as
    /// [`Server::watch_namespaces`](crate::Server::watch_namespaces) takes them.
    pub fn rules(&self) -> [String; 2] {
        ["flow", "param-flow"].map(|kind| {
            format!("{}&type={kind}", self.item(PLACEHOLDER, &format!("sentinel-{kind}-rules")))
        })
    }

    fn item(&self, namespace: &str, key: &str) -> String {
        format!("{}/{namespace}/{key}#{}", self.app, self.options)
    }
}
