use std::{os::unix::fs::symlink, sync::mpsc::RecvTimeoutError};

use tempfile::TempDir;

use super::*;

/// Only a hang reaches this.
const PATIENCE: Duration = Duration::from_secs(60);
/// As the time between polls, it leaves all to the events.
const NEVER: Duration = Duration::from_secs(3600);

/// A watcher that reads the file at each call, as its users do.
struct Reader {
    watcher: Watcher,
    read: Receiver<Option<String>>,
}

impl Reader {
    fn new(path: &Path, poll: Duration) -> Self {
        let ((sender, read), file) = (mpsc::channel(), path.to_owned());
        let watcher = Watcher::polling_every(poll, path, move || _ = sender.send(fs::read_to_string(&file).ok()));
        Self { watcher: watcher.unwrap(), read }
    }

    #[track_caller]
    fn sees(&self, content: Option<&str>) {
        while self.read.recv_timeout(PATIENCE).expect("a call").as_deref() != content {}
    }
}

fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn relink(link: &Path, target: &str) {
    symlink(target, link.with_file_name("new-link")).unwrap();
    fs::rename(link.with_file_name("new-link"), link).unwrap();
}

/// Publishes three versions, since a watch that a change destroys still reports that change.
fn check(poll: Duration, name: &str, publish: impl Fn(&Path, &str)) {
    let top = TempDir::new().unwrap();
    publish(top.path(), "1");
    let reader = Reader::new(&top.path().join(name), poll);
    for version in ["2", "3", "4"] {
        publish(top.path(), version);
        reader.sees(Some(version));
    }
}

#[test]
fn a_write_in_place_is_seen() {
    check(NEVER, "s.wasm", |top, version| write(&top.join("s.wasm"), version));
}

#[test]
fn a_rename_over_the_file_is_seen() {
    check(NEVER, "s.wasm", |top, version| {
        write(&top.join("new"), version);
        fs::rename(top.join("new"), top.join("s.wasm")).unwrap();
    });
}

#[test]
fn a_folder_that_is_made_anew_at_once_is_still_watched() {
    check(NEVER, "target/release/s.wasm", |top, version| {
        let _ = fs::remove_dir_all(top.join("target"));
        write(&top.join("target/release/s.wasm"), version);
    });
}

#[test]
fn a_file_or_folder_that_stays_away_is_seen_to_go_and_to_come_back() {
    let top = TempDir::new().unwrap();
    let file = top.path().join("target/release/s.wasm");
    let reader = Reader::new(&file, NEVER);
    write(&file, "1");
    reader.sees(Some("1"));
    fs::remove_file(&file).unwrap();
    reader.sees(None);
    write(&file, "2");
    reader.sees(Some("2"));
    fs::remove_dir_all(top.path().join("target")).unwrap();
    reader.sees(None);
    write(&file, "3");
    reader.sees(Some("3"));
}

#[test]
fn a_link_is_followed_to_each_new_target() {
    let top = TempDir::new().unwrap();
    let link = top.path().join("s.wasm");
    let reader = Reader::new(&link, NEVER);
    for target in ["a/s.wasm", "b/s.wasm"] {
        write(&top.path().join(target), target);
        relink(&link, target);
        reader.sees(Some(target));
        write(&top.path().join(target), "rebuilt");
        reader.sees(Some("rebuilt"));
    }
}

#[test]
fn the_swap_of_a_config_map_is_seen() {
    check(NEVER, "s.wasm", |top, version| {
        let old = fs::read_link(top.join("..data"));
        write(&top.join(format!("..{version}/s.wasm")), version);
        relink(&top.join("..data"), &format!("..{version}"));
        match old {
            Ok(old) => fs::remove_dir_all(top.join(old)).unwrap(),
            Err(_) => symlink("..data/s.wasm", top.join("s.wasm")).unwrap(),
        }
    });
}

#[test]
fn polling_finds_a_link_that_changes_far_up_the_path() {
    check(POLL, "current/lib/s.wasm", |top, version| {
        write(&top.join(version).join("lib/s.wasm"), version);
        relink(&top.join("current"), version);
    });
}

#[test]
fn a_burst_makes_few_calls_and_reading_or_a_neighbour_makes_none() {
    let top = TempDir::new().unwrap();
    let file = top.path().join("s.wasm");
    let reader = Reader::new(&file, POLL);
    (0..=100).for_each(|version| write(&file, &version.to_string()));
    let early = (0..).take_while(|_| reader.read.recv_timeout(PATIENCE).unwrap().as_deref() != Some("100")).count();
    assert!(early < 10, "{early} calls before the last write");
    // On a busy machine, an event of the burst may still be on its way.
    let is_quiet = |_| {
        write(&top.path().join("neighbour"), "x");
        fs::read(&file).unwrap();
        reader.read.recv_timeout(POLL + SETTLE * 2).is_err()
    };
    assert!((0..3).any(is_quiet));
}

#[test]
fn dropping_the_watcher_ends_its_thread() {
    let top = TempDir::new().unwrap();
    let Reader { watcher, read } = Reader::new(&top.path().join("s.wasm"), NEVER);
    drop(watcher);
    write(&top.path().join("s.wasm"), "1");
    assert_eq!(read.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
}
