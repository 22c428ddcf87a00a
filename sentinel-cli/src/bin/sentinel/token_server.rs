//! `sentinel token-server`.

use std::future::pending;
use std::net::SocketAddr;
use std::time::Duration;

use clap::{ArgGroup, Args};
use sentinel_cluster::{
    ApolloLayout, DEFAULT_NAMESPACE, Election, Endpoint, IpNet, Server, ServerOptions,
};
use sentinel_core::rules::reader::Scalar;
use tokio::net::TcpListener;
use tracing_subscriber::filter::{LevelFilter, Targets};

use crate::serving::{Result, listen, log, network, stop_signal};

const ELECTION: &str = "High availability";

#[derive(Args)]
#[command(group(ArgGroup::new("served").required(true).multiple(true)))]
#[command(group(ArgGroup::new("map").multiple(true)))]
pub(crate) struct TokenServer {
    /// A rule file or an http(s)://, nacos:// or apollo:// address; can be repeated. `{namespace}`
    /// in it stands for each namespace's name
    #[arg(long, value_name = "SOURCE", group = "served")]
    rules: Vec<String>,
    /// The address to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:18730")]
    listen: SocketAddr,
    /// The namespace that the rules are for; can be repeated
    #[arg(long, value_name = "NAME", default_value = DEFAULT_NAMESPACE)]
    namespace: Vec<String>,
    /// A JSON list of the namespaces to serve, which is followed as it changes
    #[arg(long, value_name = "SOURCE", conflicts_with = "namespace")]
    namespace_set: Option<String>,
    /// `apollo://HOST:PORT/APP_ID`, for the namespace set, the rules and the cluster map in their
    /// usual places
    #[arg(long, value_name = "ADDRESS", groups = ["served", "map"], conflicts_with = "namespace")]
    apollo: Option<ApolloLayout>,
    /// The most requests a second from one namespace; no cap unless set
    #[arg(long, value_name = "N")]
    max_allowed_qps: Option<u32>,
    /// The most open connections
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_connections: usize,
    /// Close a connection that is silent for this long
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = time)]
    idle_timeout: Duration,
    /// Accept connections from this address or range only; can be repeated
    #[arg(long, value_name = "CIDR", value_parser = network)]
    allow: Vec<IpNet>,

    /// Elect a leader in this ZooKeeper ensemble: HOST:PORT,HOST:PORT,...
    #[arg(long, value_name = "HOSTS", requires = "map", help_heading = ELECTION)]
    zookeeper: Option<String>,
    /// Where the leader writes its address: a file, nacos:// or apollo://; can be repeated
    #[arg(long, value_name = "SOURCE", group = "map", requires = "zookeeper", help_heading = ELECTION)]
    cluster_map: Vec<String>,
    /// Where nodes reach this server, if not at --listen
    #[arg(long, value_name = "HOST:PORT", requires = "zookeeper", help_heading = ELECTION)]
    advertise: Option<Endpoint>,
    /// The election's path in ZooKeeper
    #[arg(long, value_name = "PATH", default_value = "/sentinel/token-server", help_heading = ELECTION)]
    latch_path: String,
    /// How long a silent leader keeps its place
    #[arg(long, value_name = "TIME", default_value = "4s", value_parser = time, help_heading = ELECTION)]
    session_timeout: Duration,

    /// A domain's descriptors and their limits; can be repeated
    #[cfg(feature = "envoy")]
    #[arg(long, value_name = "SOURCE", group = "served", help_heading = "Envoy")]
    envoy_rules: Vec<String>,
    /// The address to serve the rate-limit service on
    #[cfg(feature = "envoy")]
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:10245")]
    #[arg(requires = "envoy_rules", help_heading = "Envoy")]
    envoy_listen: SocketAddr,
}

impl TokenServer {
    #[tokio::main]
    pub(crate) async fn run(&self) -> Result {
        log(Targets::new().with_default(LevelFilter::INFO));
        tokio::select! {
            failed = self.serve() => return failed,
            stopped = stop_signal() => stopped?,
        }
        // Lets the ZooKeeper session close, so that the next leader need not wait for it to expire.
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok(())
    }

    async fn serve(&self) -> Result {
        let server = ServerOptions::default()
            .max_allowed_qps(self.max_allowed_qps)
            .max_connections(self.max_connections)
            .idle_timeout(self.idle_timeout)
            .allow_peers(self.allow.clone())
            .build();
        let _rules = self.watch_rules(&server).await?;
        #[cfg(feature = "envoy")]
        let _domains = server.watch_envoy(self.envoy_rules.clone()).await?;
        let listener = bind(self.listen, "tokens").await?;
        let election = self.election(listener.local_addr()?)?.map(|it| server.elect(it));
        let elect = async {
            let Some(election) = election else { return pending().await };
            election.await
        };
        let envoy = async {
            #[cfg(feature = "envoy")]
            if !self.envoy_rules.is_empty() {
                server.serve_envoy(bind(self.envoy_listen, "Envoy").await?).await;
            }
            pending().await
        };
        tokio::select! {
            () = server.serve(listener) => Ok(()),
            Err(error) = elect => Err(error.into()),
            failed = envoy => failed,
        }
    }

    /// Returns the handles that keep the rules current.
    async fn watch_rules(&self, server: &Server) -> Result<impl Sized + use<>> {
        let mut rules = self.rules.clone();
        let set =
            self.namespace_set.clone().or(self.apollo.as_ref().map(ApolloLayout::namespace_set));
        let mut namespaces = None;
        if let Some(set) = set {
            let mut templates: Vec<_> =
                rules.extract_if(.., |it| it.contains("{namespace}")).collect();
            if let Some(apollo) = self.apollo.as_ref().filter(|_| templates.is_empty()) {
                templates.extend(apollo.rules());
            }
            namespaces = Some(server.watch_namespaces(set, templates).await?);
        }
        let mut watches = Vec::new();
        for name in &self.namespace {
            let sources: Vec<_> = rules.iter().map(|it| it.replace("{namespace}", name)).collect();
            watches.push(server.watch(name, sources).await?);
        }
        Ok((namespaces, watches))
    }

    fn election(&self, bound: SocketAddr) -> Result<Option<Election>> {
        let Some(ensemble) = &self.zookeeper else { return Ok(None) };
        let own = match &self.advertise {
            Some(own) => own.clone(),
            None if bound.ip().is_unspecified() => {
                return Err(format!("nodes cannot connect to {bound}; add --advertise").into());
            }
            None => bound.to_string().parse()?,
        };
        let usual = self.apollo.iter().filter(|_| self.cluster_map.is_empty());
        let maps = usual.map(ApolloLayout::cluster_map).chain(self.cluster_map.clone());
        let election = Election::new(ensemble, own)
            .path(&self.latch_path)
            .session_timeout(self.session_timeout);
        Ok(Some(maps.fold(election, |election, map| election.publish_to(&map))))
    }
}

async fn bind(address: SocketAddr, what: &str) -> Result<TcpListener> {
    let listener = listen(address).await?;
    println!("Serving {what} on {}", listener.local_addr()?);
    Ok(listener)
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let is_sane = |time: &_| (Duration::from_millis(1)..=Duration::from_hours(24)).contains(time);
    let time = Duration::read(&text.into()).ok().filter(is_sane);
    time.ok_or("expected a time from 1ms to 24h, such as 30s")
}
