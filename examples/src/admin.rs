//! The admin endpoints of the example apps.

use std::net::SocketAddr;

use sentinel_admin::{Admin, Builder, Dashboard, Heartbeat, HotKeys, IpNet, Server};
use sentinel_cluster::Client;
use sentinel_core::Sentinel;
use sentinel_datasource::Watch;

use crate::{Result, network};

/// Where the admin endpoints are served, and to whom.
#[derive(Debug, clap::Args)]
pub struct AdminFlags {
    /// Serve metrics and the admin API here. A write needs `$SENTINEL_ADMIN_TOKEN` or --admin-allow
    #[arg(long, value_name = "ADDR")]
    admin: Option<SocketAddr>,
    /// An address that may read and change rules with no token; can be repeated
    #[arg(long, value_name = "CIDR", value_parser = network, requires = "admin")]
    admin_allow: Vec<IpNet>,
    /// Send heartbeats to this dashboard or console, with `$SENTINEL_DASHBOARD_TOKEN` if set
    #[arg(long, value_name = "URL", requires = "admin")]
    dashboard: Option<String>,
}

/// The endpoints, served until this is dropped.
#[derive(Debug)]
pub struct Serving {
    /// What they show.
    pub admin: Admin,
    _server: Server,
    _heartbeat: Option<Heartbeat>,
}

impl AdminFlags {
    /// Serves the endpoints, if they were asked for.
    pub async fn start(
        &self,
        sentinel: &Sentinel,
        watch: &Watch,
        cluster: Option<&Client>,
    ) -> Result<Option<Serving>> {
        let Some(address) = self.admin else { return Ok(None) };
        let secret = |name| std::env::var(name).unwrap_or_default();
        let builder = Admin::builder(sentinel)
            .token(secret("SENTINEL_ADMIN_TOKEN"))
            .sources(watch)
            .hot_keys(HotKeys::suggest());
        let builder = cluster.into_iter().fold(builder, Builder::cluster);
        let admin = self.admin_allow.iter().fold(builder, |it, &peer| it.allow(peer)).build();
        let server = (admin.serve(address).await)
            .map_err(|error| format!("cannot listen on {address}: {error}; try another --admin"))?;
        println!("Metrics on http://{}/metrics", server.address());

        let dashboard = self.dashboard.as_deref().map(Dashboard::new).transpose()?;
        let heartbeat = dashboard.map(|dashboard| {
            admin.heartbeat(dashboard.token(secret("SENTINEL_DASHBOARD_TOKEN")), server.address())
        });
        Ok(Some(Serving { admin, _server: server, _heartbeat: heartbeat }))
    }
}
