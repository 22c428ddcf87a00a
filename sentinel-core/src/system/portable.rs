//! CPU usage and load of the whole machine, where there are no control groups.

use sysinfo::System;

use super::SystemUsage;

pub(super) struct Host {
    system: Option<System>,
    measured_before: bool,
}

impl Host {
    pub(super) fn new() -> Self {
        Self { system: System::new().ok(), measured_before: false }
    }

    pub(super) fn read(&mut self) -> SystemUsage {
        let cpu = self.system.as_mut().map(|system| {
            system.refresh_cpu_usage();
            f64::from(system.global_cpu_usage()) / 100.0
        });
        SystemUsage {
            cpu: cpu.filter(|_| std::mem::replace(&mut self.measured_before, true)),
            load: System::load_average().ok().map(|load| load.one),
        }
    }
}
