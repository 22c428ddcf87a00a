//! Redis as the token store. Each script works on one key, so Redis Cluster spreads them.

use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fmt, io};

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{ConnectionInfo, FromRedisValue, IntoConnectionInfo, Script, ScriptInvocation};

use super::store::{Order, Outcome};
use crate::Error;
use crate::terms::{digest, scale};

const PASSWORD_VARIABLE: &str = "REDIS_PASSWORD";

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("take.lua")));
static PING: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("ping.lua")));

#[derive(Clone)]
pub(super) struct Servers {
    client: Client,
    /// The hosts, without credentials.
    label: String,
    /// This node's name, which outlasts a connection.
    node: u64,
}

#[derive(Clone)]
enum Client {
    Single(Box<redis::Client>),
    Cluster(Box<ClusterClient>),
}

pub(super) struct Connection {
    channel: Channel,
    prefix: String,
    node: u64,
}

enum Channel {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Servers {
    /// `rest` is `[USER:PASSWORD@]HOST[:PORT][/DB]`, with several hosts for a cluster.
    pub(super) fn parse(scheme: &str, rest: &str) -> Result<Self, Error> {
        let (credentials, hosts) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (scheme, is_cluster) =
            scheme.strip_suffix("+cluster").map_or((scheme, false), |it| (it, true));
        let server = |host| settings(&format!("{scheme}://{credentials}{host}"));
        let tcp = TcpSettings::default().set_nodelay(true);
        let client = if is_cluster {
            let seeds = hosts.split(',').map(server).collect::<Result<Vec<_>, _>>();
            let built =
                seeds.and_then(|seeds| ClusterClient::builder(seeds).tcp_settings(tcp).build());
            built.map(Box::new).map(Client::Cluster)
        } else {
            let opened = server(hosts).and_then(|it| redis::Client::open(it.set_tcp_settings(tcp)));
            opened.map(Box::new).map(Client::Single)
        };
        let client =
            client.map_err(|error| Error::Settings(format!("Redis's address: {error}")))?;
        let label = hosts.split(['/', '?']).next().unwrap_or_default().into();
        Ok(Self { client, label, node: fastrand::u64(..) })
    }

    pub(super) async fn connect(&self, app: &str) -> io::Result<Connection> {
        let channel = match &self.client {
            Client::Single(it) => it.get_multiplexed_async_connection().await.map(Channel::Single),
            Client::Cluster(it) => it.get_async_connection().await.map(Channel::Cluster),
        };
        let prefix = format!("sentinel:{app}");
        Ok(Connection { channel: channel.map_err(io::Error::other)?, prefix, node: self.node })
    }
}

fn settings(url: &str) -> redis::RedisResult<ConnectionInfo> {
    let server = url.into_connection_info()?;
    let login = server.redis_settings().clone();
    Ok(match env::var(PASSWORD_VARIABLE) {
        Ok(password) if login.password().is_none() && !password.is_empty() => {
            server.set_redis_settings(login.set_password(password))
        }
        _ => server,
    })
}

impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "redis://{}", self.label)
    }
}

impl Connection {
    pub(super) async fn ping(&self) -> io::Result<u32> {
        self.run(PING.key(format!("{}:nodes", self.prefix)).arg(self.node)).await
    }

    pub(super) async fn order(&self, order: Order<'_>, nodes: u32) -> io::Result<Outcome> {
        let Order { terms, key, count, .. } = order;
        let own = key.and_then(|key| terms.overrides.get(key));
        let rate = scale(*own.unwrap_or(&terms.rate), terms.whole(nodes));
        if rate.count == 0.0 {
            return Ok(Outcome::Refused { remaining: 0, more_in: None });
        }
        // As in a local limit, a fractional count becomes a whole one at the same pace.
        let limit = rate.count.floor().max(1.0);
        let period = (rate.period.as_micros() as f64 * limit / rate.count).round();
        let burst = terms.burst.map(|burst| burst as f64 * terms.whole(nodes));
        // A digest bounds the name's length, and keeps API keys and the like out of Redis.
        let key = key.map(|key| format!(":{}", digest(key))).unwrap_or_default();
        let kind = if burst.is_some() { "bucket" } else { "window" };
        let mut take = TAKE.key(format!("{}:{kind}:{}{key}", self.prefix, terms.id.number));
        let take = take.arg(count).arg(limit).arg(period).arg(burst);
        let (is_granted, remaining, more_in): (bool, u64, u64) = self.run(take).await?;
        Ok(match is_granted {
            true => Outcome::Granted(Duration::ZERO),
            false => Outcome::Refused {
                remaining: remaining.try_into().unwrap_or(u32::MAX),
                more_in: (more_in > 0).then(|| Duration::from_micros(more_in)),
            },
        })
    }

    async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> io::Result<T> {
        let result = match &self.channel {
            Channel::Single(channel) => script.invoke_async(&mut channel.clone()).await,
            Channel::Cluster(channel) => script.invoke_async(&mut channel.clone()).await,
        };
        result.map_err(io::Error::other)
    }
}
