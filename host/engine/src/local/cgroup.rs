//! Memory limits by cgroup. A task's cgroup lies inside our own, so that whatever limits us limits it.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use retrial_core::units::Bytes;
use serde::{Deserialize, Serialize};

/// The cgroup in which those of tasks are made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Hierarchy {
    V1(PathBuf),
    V2(PathBuf),
}

/// One task's cgroup. It is removed when dropped.
pub(super) struct Cgroup {
    folder: PathBuf,
    events: &'static str,
}

impl Hierarchy {
    /// Finds our cgroup, and tries it with a real process. An error says why it cannot be used.
    pub(super) fn find() -> Result<Self, String> {
        let read = |path| fs::read_to_string(path).ok();
        let found = read("/proc/self/cgroup")
            .zip(read("/proc/self/mountinfo"))
            .and_then(|(own, mounts)| Self::locate(&own, &mounts));
        let hierarchy = found.ok_or("this system has none for memory")?;
        hierarchy.prepare().and_then(|()| hierarchy.try_out()).map_err(|cause| cause.to_string())?;
        Ok(hierarchy)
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

    /// Under v2 a cgroup can limit its children only while it holds no process. If we are the only
    /// one there, as in a container or a delegated scope, we step down into a child.
    fn prepare(&self) -> io::Result<()> {
        let Self::V2(folder) = self else { return Ok(()) };
        if is_kept_by_systemd(folder) {
            return Err(io::Error::other("systemd would stop this unit at the first kill, as it lacks Delegate=yes"));
        }
        let (control, us) = (folder.join("cgroup.subtree_control"), std::process::id().to_string());
        if fs::read_to_string(&control)?.split_whitespace().any(|name| name == "memory") {
            return Ok(());
        }
        if fs::read_to_string(folder.join("cgroup.procs"))?.trim() != us {
            return Err(io::Error::other("ours is shared with other processes"));
        }
        fs::create_dir_all(folder.join("retrial"))?;
        fs::write(folder.join("retrial/cgroup.procs"), us)?;
        fs::write(control, "+memory")
    }

    fn try_out(&self) -> io::Result<()> {
        let mut command = Command::new("/bin/sh");
        let cgroup = self.confine(command.args(["-c", ":"]), Bytes::mebibytes(64))?;
        command.status()?;
        cgroup.kills().map(drop).ok_or_else(|| io::Error::other("the kernel does not count OOM kills"))
    }

    /// Makes a cgroup with this limit and no swap, which the command enters before it runs.
    pub(super) fn confine(&self, command: &mut Command, Bytes(limit): Bytes) -> io::Result<Cgroup> {
        let (parent, events, memory, extras) = match self {
            Self::V1(parent) => (
                parent,
                "memory.oom_control",
                "memory.limit_in_bytes",
                [("memory.memsw.limit_in_bytes", limit), ("memory.swappiness", 0)],
            ),
            Self::V2(parent) => {
                (parent, "memory.events", "memory.max", [("memory.swap.max", 0), ("memory.oom.group", 1)])
            }
        };
        let folder = parent.join(format!("retrial-task-{}-{:08x}", std::process::id(), fastrand::u32(..)));
        fs::create_dir(&folder)?;
        let cgroup = Cgroup { folder, events };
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

/// Whether this is the cgroup of a unit that systemd has not delegated. It marks those that it has since version 251.
fn is_kept_by_systemd(folder: &Path) -> bool {
    let is_marked = |name| rustix::fs::getxattr(folder, name, &mut [0; 8]).is_ok();
    folder.extension().is_some_and(|kind| kind == "service" || kind == "scope")
        && !["user.delegate", "trusted.delegate"].into_iter().any(is_marked)
}

impl Cgroup {
    /// Whether the kernel has killed one of its processes for memory.
    pub(super) fn has_killed(&self) -> bool {
        self.kills() > Some(0)
    }

    fn kills(&self) -> Option<u64> {
        let events = fs::read_to_string(self.folder.join(self.events)).ok()?;
        events.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // It stays only if a process in it could not be killed, which nothing here can mend.
        let _ = fs::remove_dir(&self.folder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &str = "35 30 0:31 /docker/abc /sys/fs/cgroup/memory rw,nosuid shared:9 - cgroup cgroup rw,memory\n";
    const V2: &str = "31 25 0:27 / /sys/fs/cgroup rw,nosuid - cgroup2 cgroup2 rw,nsdelegate\n";

    /// A plain folder stands in for the cgroup, since the tests' machine has v1 and no systemd.
    #[test]
    fn a_unit_of_systemd_is_used_only_if_it_is_delegated() {
        let parent = tempfile::tempdir().unwrap();
        let unit = parent.path().join("nightly.service");
        fs::create_dir(&unit).unwrap();
        fs::write(unit.join("cgroup.subtree_control"), "cpu memory").unwrap();
        assert!(Hierarchy::V2(unit.clone()).prepare().unwrap_err().to_string().contains("Delegate=yes"));
        rustix::fs::setxattr(&unit, "user.delegate", b"1", rustix::fs::XattrFlags::empty()).unwrap();
        Hierarchy::V2(unit).prepare().unwrap();
    }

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
