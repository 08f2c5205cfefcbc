//! The processes of one task, as its supervisor sees them.

use std::{collections::HashMap, fs};

use retrial_core::units::Bytes;
use rustix::process::{self, Pid, Signal};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Every descendant of this process, and every member of the task's process group.
pub(super) struct Tree {
    group: Pid,
    /// The whole process table, for systems whose /proc cannot list one process's children.
    table: Option<System>,
}

impl Tree {
    pub(super) fn of(group: Pid) -> Self {
        Self { group, table: None }
    }

    /// Sends each process the signal once. Those that have just ended are no error.
    pub(super) fn signal(&mut self, signal: Signal) {
        let strays: Vec<_> =
            self.members().into_iter().filter(|&pid| process::getpgid(Some(pid)) != Ok(self.group)).collect();
        let _ = process::kill_process_group(self.group, signal);
        for pid in strays {
            let _ = process::kill_process(pid, signal);
        }
    }

    /// Pages that a file backs are left out where the system can tell, since a cgroup would drop them and not kill.
    /// Swapped pages count, since a cgroup would allow no swap.
    pub(super) fn uses_more_than(&mut self, Bytes(limit): Bytes) -> bool {
        let members = self.members();
        let resident = |&pid: &Pid| {
            kilobytes(pid, "status", ["RssAnon:", "RssShmem:", "VmSwap:"])
                .or_else(|| self.listed_memory(pid))
                .unwrap_or(0)
        };
        // Resident sizes count a page once for each process that shares it. The exact sum costs far more to get.
        let share = |pid: &Pid| {
            kilobytes(*pid, "smaps_rollup", ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]).unwrap_or_else(|| resident(pid))
        };
        members.iter().map(resident).sum::<u64>() > limit && members.iter().map(share).sum::<u64>() > limit
    }

    fn members(&mut self) -> Vec<Pid> {
        if fs::exists("/proc/thread-self/children").unwrap_or(false) {
            descendants(process::getpid(), children_in_proc)
        } else {
            self.members_in_table(process::getpid())
        }
    }

    /// `leader` leads a session, by which an orphan that went to init is still known.
    fn members_in_table(&mut self, leader: Pid) -> Vec<Pid> {
        self.table = self.table.take().or_else(|| System::new().ok());
        let Some(table) = &mut self.table else { return Vec::new() };
        table.refresh_processes_specifics(
            ProcessesToUpdate::All,
            true,
            ProcessRefreshKind::nothing().without_tasks().with_memory(),
        );
        let as_pid = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().try_into().ok()?);
        let mut children = HashMap::<_, Vec<_>>::new();
        for (&pid, listed) in table.processes() {
            let session = listed.session_id().and_then(as_pid).filter(|&session| session == leader);
            let parent = session.or(listed.parent().and_then(as_pid));
            children.entry(parent).or_default().extend(as_pid(pid).filter(|&pid| pid != leader));
        }
        descendants(leader, |parent| children.remove(&Some(parent)).unwrap_or_default())
    }

    fn listed_memory(&self, pid: Pid) -> Option<u64> {
        Some(
            self.table.as_ref()?.process(sysinfo::Pid::from_u32(pid.as_raw_nonzero().get().try_into().ok()?))?.memory(),
        )
    }
}

fn descendants(root: Pid, mut children_of: impl FnMut(Pid) -> Vec<Pid>) -> Vec<Pid> {
    let (mut parents, mut found) = (vec![root], Vec::new());
    while let Some(parent) = parents.pop() {
        let children = children_of(parent);
        found.extend(&children);
        parents.extend(children);
    }
    found
}

/// Each thread has children of its own.
fn children_in_proc(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}

/// The sum of three of the `Key: 123 kB` lines of a file in /proc, in bytes.
fn kilobytes(pid: Pid, file: &str, keys: [&str; 3]) -> Option<u64> {
    // A process's name stands in these files, and need not be UTF-8.
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let amount = |key: &str| {
        text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    keys.into_iter().map(|key| Some(amount(key)? * 1024)).sum()
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader},
        process::{Command, Stdio},
    };

    use super::*;

    /// The end-to-end tests go through /proc. This is the path that macOS takes.
    #[test]
    fn the_process_table_shows_children_and_orphans_with_their_memory() {
        let script = "sleep 60 & echo $!; (sleep 60 & echo $!); wait";
        let in_a_session = ["-MPOSIX", "-e", "setsid; exec @ARGV", "sh", "-c", script];
        let mut shell = Command::new("perl").args(in_a_session).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(shell.stdout.take().unwrap()).lines().take(2);
        let expected: Vec<_> = lines.map(|line| Pid::from_raw(line.unwrap().parse().unwrap()).unwrap()).collect();

        let mut tree = Tree::of(Pid::from_child(&shell));
        let members = tree.members_in_table(tree.group);
        process::kill_process_group(tree.group, Signal::KILL).unwrap();
        shell.wait().unwrap();

        assert!(expected.len() == 2 && expected.iter().all(|pid| members.contains(pid)), "{expected:?} in {members:?}");
        assert!(!members.contains(&process::getpid()) && !members.contains(&tree.group));
        assert!(tree.listed_memory(tree.group) > Some(0));
    }
}
