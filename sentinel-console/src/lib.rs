//! A web console to watch apps, and to edit, roll out and roll back their rules.
//!
//! `sentinel console` runs it. To embed it instead:
//!
//! ```no_run
//! use sentinel_console::{Console, Settings};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = Settings { allow: vec!["10.0.0.0/8".parse()?], ..Settings::new("console-data") };
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8858").await?;
//! Console::open(settings)?.serve(listener).await?;
//! # Ok(()) }
//! ```

mod accounts;
mod alerts;
mod catalogue;
mod console;
mod demo;
mod error;
mod fleet;
mod http;
mod openapi;
mod point;
mod rules;
mod settings;
mod store;

pub use sentinel_admin::IpNet;

pub use self::console::Console;
pub use self::error::Error;
pub use self::rules::Target;
pub use self::settings::Settings;
// For the `sentinel` command.
#[doc(hidden)]
pub use self::demo::Demo;
