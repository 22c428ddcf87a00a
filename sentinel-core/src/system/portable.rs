//! CPU usage and load of the whole machine, where there are no control groups.

use sysinfo::System;

use super::SystemUsage;

pub(super) struct Host {
    system: System,
    measured_before: bool,
}

impl Host {
    pub(super) fn new() -> Self {
        Self { system: System::new(), measured_before: false }
    }

    pub(super) fn read(&mut self) -> SystemUsage {
        self.system.refresh_cpu_usage();
        let cpu = f64::from(self.system.global_cpu_usage()) / 100.0;
        SystemUsage {
            cpu: std::mem::replace(&mut self.measured_before, true).then_some(cpu),
            load: Some(System::load_average().one),
        }
    }
}
