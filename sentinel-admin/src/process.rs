//! The process's CPU and memory.

use sentinel_core::SystemUsage;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::report::Process;

pub(crate) struct ProcessMeter {
    usage: Box<dyn FnMut() -> SystemUsage + Send>,
    /// `None` on a platform that cannot say.
    system: Option<System>,
    pub(crate) last: Process,
}

impl ProcessMeter {
    pub(crate) fn new() -> Self {
        let usage = Box::new(SystemUsage::reader());
        let mut meter = Self { usage, system: System::new().ok(), last: Process::default() };
        meter.read();
        meter
    }

    pub(crate) fn read(&mut self) {
        let pid = Pid::from_u32(std::process::id());
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        let own = self.system.as_mut().and_then(|system| {
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
            system.process(pid)
        });
        let SystemUsage { cpu, load } = (self.usage)();
        self.last = Process {
            cpu,
            load,
            cpu_seconds: own.map_or(0.0, |own| own.accumulated_cpu_time() as f64 / 1e3),
            memory_bytes: own.map_or(0, sysinfo::Process::memory),
        };
    }
}

pub(crate) fn host_name() -> String {
    System::host_name().unwrap_or_default()
}
