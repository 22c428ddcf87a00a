//! `sentinel console`: the web console.

use std::fs;
use std::future::pending;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use sentinel_console::{Demo, IpNet, Settings, Target};
use tracing_subscriber::filter::{LevelFilter, Targets};

use crate::serving::{Result, listen, log, network, stop_signal};

const ENVIRONMENT: &str = "Environment:
  SENTINEL_CONSOLE_PASSWORD  Sets the password of `admin`; otherwise the first start makes one up
  SENTINEL_DASHBOARD_TOKEN   Lets apps that send it register and read their rules
  SENTINEL_ADMIN_TOKEN       Is sent to the apps' admin endpoints
  SENTINEL_CONSOLE_WEBHOOK   The URL that alerts are posted to";

#[derive(Args)]
#[command(after_help = ENVIRONMENT)]
pub(crate) struct Console {
    /// The address to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8858")]
    listen: SocketAddr,
    /// The folder of the database [default: sentinel-data, or with --demo a temporary one]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Also run a sample app under traffic
    #[arg(long)]
    demo: bool,
    /// An address that may register and read rules with no token; can be repeated
    #[arg(long, value_name = "CIDR", value_parser = network)]
    allow: Vec<IpNet>,
    /// Also publish to a file, Nacos or Apollo: APP=SOURCE, or a source with {app} in it; can be
    /// repeated
    #[arg(long, value_name = "TARGET")]
    publish: Vec<Target>,
}

impl Console {
    fn log_levels(&self) -> Targets {
        // The sample app's blocks are for the page, and would bury the password.
        let (own, others) = match self.demo {
            true => (LevelFilter::ERROR, LevelFilter::OFF),
            false => (LevelFilter::INFO, LevelFilter::WARN),
        };
        Targets::new().with_default(others).with_target("sentinel_console", own)
    }

    fn settings(&self) -> Settings {
        let secret = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Settings {
            password: secret("SENTINEL_CONSOLE_PASSWORD"),
            registry_token: secret("SENTINEL_DASHBOARD_TOKEN"),
            admin_token: secret("SENTINEL_ADMIN_TOKEN"),
            webhook: secret("SENTINEL_CONSOLE_WEBHOOK"),
            allow: self.allow.clone(),
            publish: self.publish.clone(),
            ..Settings::new(self.data.clone().unwrap_or("sentinel-data".into()))
        }
    }

    #[tokio::main]
    pub(crate) async fn run(&self) -> Result {
        log(self.log_levels());
        let listener = listen(self.listen).await.map_err(|error| error + "; try --listen")?;
        let (address, mut settings) = (listener.local_addr()?, self.settings());
        let demo = self.demo.then(Demo::new).transpose()?;
        if let Some(demo) = &demo {
            demo.adapt(&mut settings, self.data.is_some())?;
        }
        let is_closed = settings.allow.is_empty() && settings.registry_token.is_none();
        let data = settings.data.display().to_string();
        let console = sentinel_console::Console::open(settings)
            .map_err(|error| format!("cannot start the console in {data}: {error}"))?;

        println!("Console on http://{address}");
        match console.first_password() {
            Some(file) if self.demo && self.data.is_none() => {
                print!("Log in as admin with the password {}", fs::read_to_string(file)?);
            }
            Some(file) => println!("Log in as admin with the password in {}", file.display()),
            None => {}
        }
        if is_closed {
            println!("No app can register: pass --allow, or set SENTINEL_DASHBOARD_TOKEN");
        }
        let sample = async {
            let Some(demo) = &demo else { return pending().await };
            demo.run(&console, address).await
        };
        tokio::select! {
            failed = console.serve(listener) => Ok(failed?),
            failed = sample => Ok(failed?),
            stopped = stop_signal() => Ok(stopped?),
        }
    }
}
