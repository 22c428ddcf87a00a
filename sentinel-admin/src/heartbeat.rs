//! Registers the app with Java's dashboard, or with the console.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use std::{fmt, io, iter};

use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use serde::Deserialize;
use tokio::net::{UdpSocket, lookup_host};
use tokio::task::JoinSet;
use tracing::{info, warn};

use crate::Admin;
use crate::admin::millis;
use crate::http::JAVA_VERSION;
use crate::process::host_name;

const TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_REPLY: usize = 64 * 1024;

/// Where heartbeats go. See [`Admin::heartbeat`].
#[derive(Clone)]
#[must_use]
pub struct Dashboard {
    url: Url,
    client: Client,
    token: Option<String>,
    gateway: bool,
    interval: Duration,
}

impl Dashboard {
    /// A dashboard at a URL, or at a bare `host:port`.
    pub fn new(address: &str) -> io::Result<Self> {
        let bad = |why: &dyn fmt::Display| {
            io::Error::new(io::ErrorKind::InvalidInput, format!("bad dashboard address: {why}"))
        };
        let scheme = if address.contains("://") { "" } else { "http://" };
        let mut url = Url::parse(&format!("{scheme}{}", address.trim())).map_err(|it| bad(&it))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad(&"it must start with http:// or https://"));
        }
        url.set_path(&format!("{}/registry/machine", url.path().trim_end_matches('/')));
        // The dashboard has to reach the app directly, so no proxy lies between them.
        let client = Client::builder().no_proxy().redirect(Policy::none()).timeout(TIMEOUT);
        // A minimal container has no trusted roots, and plain HTTP needs none.
        let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
        let client = client.build().map_err(io::Error::other)?;
        Ok(Self { url, client, token: None, gateway: false, interval: Duration::from_secs(10) })
    }

    /// Sends `Authorization: Bearer TOKEN`, for a console that asks for it. A blank one is none.
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self { token: Some(token.as_ref().trim().to_owned()).filter(|it| !it.is_empty()), ..self }
    }

    /// Makes Java's dashboard show its gateway pages for this app.
    pub fn gateway(self) -> Self {
        Self { gateway: true, ..self }
    }

    /// The time between heartbeats: 10 s by default, at least 50 ms.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval: interval.max(Duration::from_millis(50)), ..self }
    }

    async fn beat(
        &self,
        admin: &Admin,
        address: SocketAddr,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let ip = match address.ip() {
            any if any.is_unspecified() => self.own_ip(any).await?,
            ip => ip,
        };
        let settings = &admin.0.settings;
        let mut request = self.client.post(self.url.clone()).form(&[
            ("app", settings.app.clone()),
            ("app_type", u8::from(self.gateway).to_string()),
            ("hostname", host_name()),
            ("ip", ip.to_string()),
            ("port", address.port().to_string()),
            ("v", JAVA_VERSION.into()),
            ("version", millis(settings.sentinel.now()).to_string()),
            // Tells the console that the JSON endpoints are there. Java's dashboard ignores it.
            ("admin", env!("CARGO_PKG_VERSION").into()),
        ]);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()).into());
        }
        let mut body = Vec::new();
        while body.len() < LONGEST_REPLY
            && let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)?
        {
            body.extend(chunk);
        }
        match serde_json::from_slice(&body).map_err(|_| "its answer is not a dashboard's")? {
            Reply { code: 0, .. } => Ok(()),
            Reply { msg, .. } => Err(format!("it refused: {}", msg.unwrap_or_default()).into()),
        }
    }

    /// The address that packets to the dashboard leave from. Finding it sends none.
    async fn own_ip(&self, any: IpAddr) -> io::Result<IpAddr> {
        let mut targets = lookup_host(self.host_and_port()).await?;
        let target = targets.find(|target| any.is_ipv6() || target.is_ipv4());
        let socket = UdpSocket::bind((any, 0)).await?;
        socket.connect(target.ok_or(io::ErrorKind::AddrNotAvailable)?).await?;
        Ok(socket.local_addr()?.ip().to_canonical())
    }

    /// The rest of the URL may hold a password.
    fn host_and_port(&self) -> String {
        let port = self.url.port_or_known_default().unwrap_or_default();
        format!("{}:{port}", self.url.host_str().unwrap_or_default())
    }
}

impl fmt::Debug for Dashboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dashboard").field(&self.host_and_port()).finish()
    }
}

#[derive(Deserialize)]
struct Reply {
    code: i64,
    msg: Option<String>,
}

/// Running heartbeats. Dropping it stops them.
#[derive(Debug)]
#[must_use = "dropping the handle stops the heartbeats; keep it, as in `let _heartbeat = ...`"]
pub struct Heartbeat {
    _task: JoinSet<()>,
}

impl Admin {
    /// Tells `dashboard`, now and from then on, that this app's endpoints are at `address`. For
    /// `0.0.0.0` it names the interface that leads to the dashboard.
    ///
    /// The dashboard also has to be [allowed](crate::Builder::allow) to call.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn heartbeat(&self, dashboard: Dashboard, address: SocketAddr) -> Heartbeat {
        let (admin, mut task) = (self.clone(), JoinSet::new());
        task.spawn(async move {
            let (name, mut last) = (dashboard.host_and_port(), None);
            loop {
                let outcome = dashboard.beat(&admin, address).await.map_err(|it| cause(&*it));
                match &outcome {
                    // An outage is two lines, however long it lasts.
                    same if last.as_ref() == Some(same) => {}
                    Ok(()) => info!(dashboard = name, "registered"),
                    Err(error) => warn!(dashboard = name, error, "the heartbeat failed"),
                }
                last = Some(outcome);
                tokio::time::sleep(dashboard.interval).await;
            }
        });
        Heartbeat { _task: task }
    }
}

/// The outer layers of a client's error say only that a request failed.
fn cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
