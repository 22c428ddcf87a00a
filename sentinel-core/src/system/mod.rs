//! System protection that depends on how the process is doing: latency, load and CPU.

#[cfg(target_os = "linux")]
mod cgroup;
mod overload;
#[cfg(not(target_os = "linux"))]
mod portable;

use std::sync::Arc;

use parking_lot::Mutex;

#[cfg(target_os = "linux")]
use self::cgroup::Host;
pub(crate) use self::overload::{Overload, Symptom};
#[cfg(not(target_os = "linux"))]
use self::portable::Host;

/// A reading for system rules. See [`Builder::system_usage`](crate::Builder::system_usage).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SystemUsage {
    /// The share of the available CPU that was used since the last reading, from 0 to 1.
    pub cpu: Option<f64>,
    /// The one-minute load average.
    pub load: Option<f64>,
}

impl SystemUsage {
    /// Reads the host as system rules do, but with a span of its own between readings. Where there
    /// is a control group, `cpu` is a share of its quota.
    pub fn reader() -> impl FnMut() -> Self + Send + use<> {
        let mut host = Host::new();
        move || host.read()
    }
}

pub(crate) type Probe = Arc<dyn Fn() -> SystemUsage + Send + Sync>;

/// Reads nothing until a rule asks.
pub(crate) fn host_probe() -> Probe {
    let host = Mutex::new(None);
    Arc::new(move || host.lock().get_or_insert_with(Host::new).read())
}
