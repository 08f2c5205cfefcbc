//! Memory limits by cgroup. A task's cgroup lies inside our own, so that whatever limits us limits it.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use retrial_core::units::Bytes;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{
    delegation::{self, Vacated},
    supervisor::GRACE,
};

/// The cgroup in which those of tasks are made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Hierarchy {
    V1(PathBuf),
    V2(PathBuf),
}

/// One task's cgroup. It is removed when dropped.
pub(super) struct Cgroup {
    pub(super) folder: PathBuf,
    is_v2: bool,
}

impl Hierarchy {
    /// Finds our cgroup, and tries it with a real process. An error says why it cannot be used.
    /// It can be used for as long as the second value lives.
    pub(super) fn find() -> Result<(Self, Option<Vacated>), String> {
        let read = |path| fs::read_to_string(path).ok();
        let found = read("/proc/self/cgroup")
            .zip(read("/proc/self/mountinfo"))
            .and_then(|(own, mounts)| Self::locate(&own, &mounts));
        let hierarchy = found.ok_or("this system has none for memory")?;
        let vacated = match &hierarchy {
            Self::V1(_) => None,
            Self::V2(folder) => delegation::vacate(folder).map_err(|cause| cause.to_string())?,
        };
        hierarchy.try_out().map_err(|cause| cause.to_string())?;
        Ok((hierarchy, vacated))
    }

    pub(super) fn version(&self) -> &'static str {
        match self {
            Self::V1(_) => "v1",
            Self::V2(_) => "v2",
        }
    }

    fn locate(own: &str, mounts: &str) -> Option<Self> {
        let has = |list: &str, wanted: &str| list.split(',').any(|name| name == wanted);
        let folder = |controller: &str, kind: &str| {
            let mut memberships = own.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            let (_, path) = memberships.find(|(controllers, _)| has(controllers, controller))?;
            mounts.lines().find_map(|line| {
                let (mount, source) = line.split_once(" - ")?;
                let (mount, source): (Vec<_>, Vec<_>) = (mount.split(' ').collect(), source.split(' ').collect());
                let ([_, _, _, root, point, ..], [file_system, _, options]) = (&mount[..], &source[..]) else {
                    return None;
                };
                let inside = Path::new(path).strip_prefix(root).ok()?;
                (*file_system == kind && (controller.is_empty() || has(options, controller)))
                    .then(|| Path::new(point).join(inside))
            })
        };
        folder("memory", "cgroup").map(Self::V1).or_else(|| folder("", "cgroup2").map(Self::V2))
    }

    fn try_out(&self) -> io::Result<()> {
        let mut command = Command::new("/bin/sh");
        let cgroup = self.confine(command.args(["-c", ":"]), Bytes::mebibytes(64))?;
        command.status()?;
        cgroup.kills().map(drop).ok_or_else(|| io::Error::other("the kernel does not count OOM kills"))
    }

    /// Makes a cgroup with this limit and no swap, which the command enters before it runs.
    pub(super) fn confine(&self, command: &mut Command, Bytes(limit): Bytes) -> io::Result<Cgroup> {
        let (parent, memory, extras) = match self {
            Self::V1(parent) => {
                (parent, "memory.limit_in_bytes", [("memory.memsw.limit_in_bytes", limit), ("memory.swappiness", 0)])
            }
            Self::V2(parent) => (parent, "memory.max", [("memory.swap.max", 0), ("memory.oom.group", 1)]),
        };
        let folder = parent.join(format!("retrial-task-{}-{:08x}", std::process::id(), fastrand::u32(..)));
        fs::create_dir(&folder)?;
        let cgroup = Cgroup { folder, is_v2: matches!(self, Self::V2(_)) };
        fs::write(cgroup.folder.join(memory), limit.to_string())?;
        for (file, value) in extras {
            // A kernel without swap accounting lacks these files.
            let _ = fs::write(cgroup.folder.join(file), value.to_string());
        }
        let members = File::options().write(true).open(cgroup.folder.join("cgroup.procs"))?;
        #[expect(unsafe_code, reason = "the process must be inside before the task's first instruction")]
        // SAFETY: between fork and exec this makes one write(2) to an open file, and neither allocates nor locks.
        unsafe {
            command.pre_exec(move || (&members).write_all(b"0"));
        }
        Ok(cgroup)
    }
}

impl Cgroup {
    /// Whether the kernel has killed one of its processes for memory.
    pub(super) fn has_killed(&self) -> bool {
        // Under v2 the count includes kills for the limit of a cgroup that the task made. Those are its own business.
        let is_ours = |event| self.count("memory.events.local", event) != Some(0);
        self.kills() > Some(0) && (is_ours("oom") || is_ours("oom_kill"))
    }

    fn kills(&self) -> Option<u64> {
        self.count(if self.is_v2 { "memory.events" } else { "memory.oom_control" }, "oom_kill")
    }

    fn count(&self, file: &str, event: &str) -> Option<u64> {
        let events = fs::read_to_string(self.folder.join(file)).ok()?;
        events.lines().find_map(|line| line.strip_prefix(event)?.strip_prefix(' ')?.parse().ok())
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // It stays only if a process in it could not be killed, which nothing here can mend.
        kill_and_remove(&self.folder);
    }
}

/// Kills the processes of a cgroup whose supervisor has died, and removes it.
pub(super) async fn remove_abandoned(folder: &Path) {
    let give_up_at = Instant::now() + GRACE;
    while !kill_and_remove(folder) && Instant::now() < give_up_at {
        sleep(Duration::from_millis(1)).await;
    }
}

/// Whether the cgroup is gone, with any that the task made in it. It stays until its killed processes have ended.
fn kill_and_remove(folder: &Path) -> bool {
    if fs::remove_dir(folder).is_ok() {
        return true;
    }
    let members = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
    for pid in members.lines().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)) {
        let _ = kill_process(pid, Signal::KILL);
    }
    for child in fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.path().is_dir()) {
        kill_and_remove(&child.path());
    }
    fs::remove_dir(folder).is_ok() || !folder.exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &str = "35 30 0:31 /docker/abc /sys/fs/cgroup/memory rw,nosuid shared:9 - cgroup cgroup rw,memory\n";
    const V2: &str = "31 25 0:27 / /sys/fs/cgroup rw,nosuid - cgroup2 cgroup2 rw,nsdelegate\n";

    #[test]
    fn our_cgroup_is_found_wherever_the_memory_controller_is() {
        let hybrid = Hierarchy::locate("5:cpu,cpuacct:/x\n4:memory:/docker/abc/job\n0::/y\n", &format!("{V2}{V1}"));
        assert_eq!(hybrid, Some(Hierarchy::V1("/sys/fs/cgroup/memory/job".into())));
        assert_eq!(
            Hierarchy::locate("0::/user.slice/a.scope\n", V2),
            Some(Hierarchy::V2("/sys/fs/cgroup/user.slice/a.scope".into()))
        );
        assert_eq!(Hierarchy::locate("0::/\n", ""), None);
    }
}
