//! Takes charge of our own cgroup under v2, where that is allowed, and gives it back.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

/// The child of our cgroup that holds retrial and its supervisors.
const LEAF: &str = "retrial";

/// A cgroup that we have left for a child, so that it can limit its children. Dropping this undoes that.
#[derive(Debug)]
pub(super) struct Vacated {
    folder: PathBuf,
}

/// A v2 cgroup can limit its children only while it holds no process. If we are the only one there, as in a
/// container or a delegated unit, we move into a child. The root cgroup is exempt, and gives `None`.
pub(super) fn vacate(folder: &Path) -> io::Result<Option<Vacated>> {
    vacate_asking(folder, systemctl)
}

fn vacate_asking(folder: &Path, systemctl: impl Fn(&[&str]) -> Option<String>) -> io::Result<Option<Vacated>> {
    let read = |file| fs::read_to_string(folder.join(file));
    let has_memory = |file| read(file).map(|names| names.split_whitespace().any(|name| name == "memory"));
    if has_memory("cgroup.subtree_control")? {
        return Ok(None);
    }
    if read("cgroup.procs")?.trim() != std::process::id().to_string() {
        return Err(io::Error::other("ours is shared with other processes"));
    }
    if is_kept_by_systemd(folder, systemctl) {
        return Err(io::Error::other("this systemd unit lacks Delegate=yes"));
    }
    if !has_memory("cgroup.controllers")? {
        return Err(io::Error::other("ours lacks the memory controller"));
    }
    fs::create_dir_all(folder.join(LEAF))?;
    let vacated = Vacated { folder: folder.to_owned() };
    fs::write(folder.join(LEAF).join("cgroup.procs"), "0")?;
    fs::write(folder.join("cgroup.subtree_control"), "+memory")?;
    Ok(Some(vacated))
}

impl Drop for Vacated {
    /// Until this is done no process can enter the cgroup, so systemd could not start the unit's next command.
    fn drop(&mut self) {
        let _ = fs::write(self.folder.join("cgroup.subtree_control"), "-memory")
            .and_then(|()| fs::write(self.folder.join("cgroup.procs"), "0"))
            .and_then(|()| fs::remove_dir(self.folder.join(LEAF)));
    }
}

/// Whether this is the cgroup of a unit that is not delegated. systemd may stop such a unit at the first OOM kill.
fn is_kept_by_systemd(folder: &Path, systemctl: impl Fn(&[&str]) -> Option<String>) -> bool {
    let name = folder.file_name().and_then(|name| name.to_str());
    let Some(unit) = name.filter(|name| name.ends_with(".service") || name.ends_with(".scope")) else { return false };
    let is_marked = |name| rustix::fs::getxattr(folder, name, &mut [0; 8]).is_ok();
    if ["user.delegate", "trusted.delegate"].into_iter().any(is_marked) {
        return false;
    }
    // systemd 252 marks no unit of a user, and versions before 251 mark none at all.
    let is_of_user = folder.iter().any(|part| part.as_encoded_bytes().starts_with(b"user@"));
    let manager = if is_of_user { "--user" } else { "--system" };
    systemctl(&[manager, "show", "--property=Delegate", "--", unit]).is_none_or(|said| said.trim() != "Delegate=yes")
}

fn systemctl(arguments: &[&str]) -> Option<String> {
    String::from_utf8(Command::new("systemctl").args(arguments).output().ok()?.stdout).ok()
}

/// Plain folders stand in for cgroups here. `tests/cgroup-v2` has real ones, and a real systemd.
#[cfg(test)]
mod tests {
    use super::*;

    fn cgroup_of_our_own(top: &Path, path: &str) -> PathBuf {
        let folder = top.join(path);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("cgroup.subtree_control"), "").unwrap();
        fs::write(folder.join("cgroup.controllers"), "cpu memory").unwrap();
        fs::write(folder.join("cgroup.procs"), std::process::id().to_string()).unwrap();
        folder
    }

    #[test]
    fn a_unit_of_systemd_is_used_only_if_it_is_delegated() {
        let top = tempfile::tempdir().unwrap();
        let unit = cgroup_of_our_own(top.path(), "system.slice/nightly.service");
        for answer in [None, Some(""), Some("Delegate=no\n")] {
            let refusal = vacate_asking(&unit, |_| answer.map(str::to_owned)).unwrap_err();
            assert!(refusal.to_string().contains("Delegate=yes") && !unit.join(LEAF).exists());
        }
        rustix::fs::setxattr(&unit, "user.delegate", b"1", rustix::fs::XattrFlags::empty()).unwrap();
        assert!(vacate_asking(&unit, |_| None).unwrap().is_some());
    }

    #[test]
    fn the_manager_of_a_unit_with_no_mark_is_asked() {
        let top = tempfile::tempdir().unwrap();
        for (path, manager) in [("system.slice/a.scope", "--system"), ("user@1000.service/app.slice/a.scope", "--user")]
        {
            let systemctl = |arguments: &[&str]| {
                (arguments[0] == manager && arguments.ends_with(&["a.scope"])).then(|| "Delegate=yes\n".to_owned())
            };
            assert!(vacate_asking(&cgroup_of_our_own(top.path(), path), systemctl).unwrap().is_some());
        }
    }
}
