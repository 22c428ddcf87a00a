//! CPU usage of the process's control group as a share of what the group may use, so that a
//! container sees its own quota and not its neighbours.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::SystemUsage;

/// The kernel enforces quotas every 100 ms, so a shorter span says little.
const SHORTEST_SPAN: Duration = Duration::from_millis(200);

pub(super) struct Host {
    root: PathBuf,
    cores: f64,
    /// When the CPU time was last read, and what it was.
    last: Option<(Instant, Duration)>,
    cpu: Option<f64>,
}

impl Host {
    pub(super) fn new() -> Self {
        // `available_parallelism` would round a quota of 1.25 cores down to 1.
        let cores = rustix::thread::sched_getaffinity(Some(rustix::process::getpid())).map_or_else(
            |_| std::thread::available_parallelism().map_or(1, NonZero::get) as f64,
            |allowed| allowed.count().into(),
        );
        Self { root: "/".into(), cores, last: None, cpu: None }
    }

    pub(super) fn read(&mut self) -> SystemUsage {
        self.read_at(Instant::now())
    }

    fn read_at(&mut self, now: Instant) -> SystemUsage {
        if self.last.is_none_or(|(then, _)| now - then >= SHORTEST_SPAN) {
            let (used, quota) = self.unified().or_else(|| self.legacy()).unwrap_or_else(|| {
                (clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default(), None)
            });
            let cores = quota.map_or(self.cores, |quota| quota.min(self.cores));
            self.cpu = self.last.replace((now, used)).map(|(then, used_then)| {
                (used.saturating_sub(used_then).div_duration_f64(now - then) / cores).min(1.0)
            });
        }
        let load = numbers(&self.root.join("proc/loadavg")).first().copied();
        SystemUsage { cpu: self.cpu, load }
    }

    /// CPU time and quota in cores under cgroup v2.
    fn unified(&self) -> Option<(Duration, Option<f64>)> {
        let groups = self.groups("");
        // The first line is `usage_usec`.
        let used = *numbers(&groups.first()?.join("cpu.stat")).first()?;
        let quota = tightest(&groups, |group| numbers(&group.join("cpu.max")));
        Some((Duration::from_micros(used as u64), quota))
    }

    /// The same under cgroup v1.
    fn legacy(&self) -> Option<(Duration, Option<f64>)> {
        let used = *numbers(&self.groups("cpuacct").first()?.join("cpuacct.usage")).first()?;
        let quota = tightest(&self.groups("cpu"), |group| {
            ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
                .map(|file| numbers(&group.join(file)))
                .concat()
        });
        Some((Duration::from_nanos(used as u64), quota))
    }

    /// The folders of the process's group and its parents. A container may see only the last.
    fn groups(&self, controller: &str) -> Vec<PathBuf> {
        let memberships =
            fs::read_to_string(self.root.join("proc/self/cgroup")).unwrap_or_default();
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == controller).then_some(Path::new(path))
        });
        let mount = self.root.join("sys/fs/cgroup").join(controller);
        let folders = own.into_iter().flat_map(Path::ancestors).map(|path| mount.join(path));
        folders.filter(|folder| folder.is_dir()).collect()
    }
}

fn tightest(groups: &[PathBuf], quota_and_period: impl Fn(&Path) -> Vec<f64>) -> Option<f64> {
    let cores = groups.iter().filter_map(|group| match quota_and_period(group)[..] {
        [quota, period] if quota > 0.0 && period > 0.0 => Some(quota / period),
        _ => None,
    });
    cores.reduce(f64::min)
}

/// The words of a file that are numbers; none if it cannot be read.
fn numbers(file: &Path) -> Vec<f64> {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The usage over one second in which the file `counter` goes from 0 to `used`.
    fn usage(files: &[(&str, &str)], counter: &str, used: &str) -> SystemUsage {
        let root = tempfile::tempdir().unwrap();
        let write = |(file, text): (&str, &str)| {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        files.iter().copied().chain([(counter, "0")]).for_each(write);
        let mut host = Host { root: root.path().into(), cores: 64.0, last: None, cpu: None };
        let start = Instant::now();
        assert_eq!(host.read_at(start).cpu, None);
        write((counter, used));
        host.read_at(start + Duration::from_secs(1))
    }

    #[test]
    fn a_container_that_uses_its_whole_quota_is_at_100_percent() {
        let files = [("proc/self/cgroup", "0::/\n"), ("sys/fs/cgroup/cpu.max", "125000 100000\n")];
        let usage = usage(&files, "sys/fs/cgroup/cpu.stat", "usage_usec 1250000\nuser_usec 9\n");
        assert_eq!(usage.cpu, Some(1.0));
    }

    #[test]
    fn an_idle_group_on_a_busy_host_is_idle() {
        let files = [
            ("proc/self/cgroup", "0::/pods/ours\n"),
            ("proc/loadavg", "61.50 60.00 58.00 70/900 4242\n"),
            ("sys/fs/cgroup/cpu.stat", "usage_usec 64000000\n"),
            ("sys/fs/cgroup/pods/cpu.max", "200000 100000\n"),
            ("sys/fs/cgroup/pods/ours/cpu.max", "max 100000\n"),
        ];
        let usage = usage(&files, "sys/fs/cgroup/pods/ours/cpu.stat", "usage_usec 20000\n");
        assert_eq!(usage, SystemUsage { cpu: Some(0.01), load: Some(61.5) });
    }

    #[test]
    fn cgroup_v1_is_read_where_a_container_sees_only_its_own_group() {
        let files = [
            ("proc/self/cgroup", "4:cpu,cpuacct:/docker/abc\n0::/docker/abc\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "125000\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
        ];
        let usage = usage(&files, "sys/fs/cgroup/cpuacct/cpuacct.usage", "625000000\n");
        assert_eq!(usage.cpu, Some(0.5));
    }
}
