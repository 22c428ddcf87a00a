//! What whoever starts the console decides. Nothing here can be changed from a browser.

use std::fmt;
use std::path::PathBuf;

use sentinel_admin::IpNet;
use sentinel_core::ManualClock;

use crate::Target;

/// How a [`Console`](crate::Console) is set up. `Debug` shows no secret.
#[derive(Clone)]
pub struct Settings {
    /// The folder of the database. It is made if need be.
    pub data: PathBuf,
    /// Sets the password of the user `admin`. Without it the first start makes one up.
    pub password: Option<String>,
    /// Addresses that may register and read rules with no token.
    pub allow: Vec<IpNet>,
    /// The bearer token with which apps register and read rules.
    pub registry_token: Option<String>,
    /// The bearer token that the console shows to apps.
    pub admin_token: Option<String>,
    /// Where rules are published, besides being served.
    pub publish: Vec<Target>,
    /// The URL that alerts are posted to.
    pub webhook: Option<String>,
    /// Replaces the system's clock.
    pub clock: Option<ManualClock>,
}

impl Settings {
    /// Keeps its data in this folder, and lets no app register yet.
    pub fn new(data: impl Into<PathBuf>) -> Self {
        Self {
            data: data.into(),
            password: None,
            allow: Vec::new(),
            registry_token: None,
            admin_token: None,
            publish: Vec::new(),
            webhook: None,
            clock: None,
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { data, allow, publish, .. } = self;
        let mut settings = f.debug_struct("Settings");
        settings.field("data", data).field("allow", allow).field("publish", publish);
        settings.finish_non_exhaustive()
    }
}
