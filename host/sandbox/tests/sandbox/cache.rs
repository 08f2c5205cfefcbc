//! Compiled code on disk. Each load here is by a new sandbox, as it would be by a new process.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    thread,
};

use retrial_core::units::Bytes;
use retrial_sandbox::{Compiler, Limits};

use crate::{case_of, guest, helper::Bench, reported};

/// A strategy that is known by its answer.
fn numbered(number: u64) -> Vec<u8> {
    guest::strategy(
        "",
        &format!("(i32.store (i32.const 16) (i32.const 1)) (i64.store (i32.const 24) (i64.const {number}))"),
    )
}

/// Loads a strategy, checks its answer, and says whether it had to be compiled.
fn compiled_under(bench: &Bench, limits: Limits, number: u64) -> bool {
    let before = bench.compiles();
    let strategy = bench.sandbox(limits, Some(&bench.path("cache"))).load_bytes(&numbered(number)).unwrap();
    assert_eq!(reported(&strategy.ask(&case_of("task"))), number);
    bench.compiles() > before
}

fn compiled(bench: &Bench, number: u64) -> bool {
    compiled_under(bench, Limits::default(), number)
}

fn entries(bench: &Bench) -> Vec<PathBuf> {
    fs::read_dir(bench.path("cache")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_second_load_compiles_nothing_whoever_compiled_the_first() {
    let bench = Bench::new();
    assert_eq!([compiled(&bench, 1), compiled(&bench, 1)], [true, false]);
    let in_process = crate::sandbox_of(Limits::default(), Compiler::InProcess, Some(&bench.path("cache")));
    in_process.load_bytes(&numbered(2)).unwrap();
    assert!(!compiled(&bench, 2));
}

#[test]
fn an_entry_that_is_damaged_cut_or_swapped_is_rebuilt() {
    let bench = Bench::new();
    compiled(&bench, 1);
    let entry = entries(&bench).remove(0);
    compiled(&bench, 2);
    let other = entries(&bench).into_iter().find(|path| *path != entry).unwrap();
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&flipped, &whole[..whole.len() - 1], &whole[..9], &[], &fs::read(other).unwrap()] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!([compiled(&bench, 1), compiled(&bench, 1)], [true, false]);
    }
}

#[test]
fn what_others_can_write_is_not_trusted() {
    let bench = Bench::new();
    compiled(&bench, 1);
    fs::set_permissions(&entries(&bench)[0], Permissions::from_mode(0o606)).unwrap();
    assert_eq!([compiled(&bench, 1), compiled(&bench, 1)], [true, false]);
    for mode in [0o770, 0o707] {
        fs::set_permissions(bench.path("cache"), Permissions::from_mode(mode)).unwrap();
        assert!(compiled(&bench, 1) && compiled(&bench, 2));
        assert_eq!(entries(&bench).len(), 1);
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_skipped() {
    let bench = Bench::new();
    fs::write(bench.path("cache"), "a file").unwrap();
    assert!(compiled(&bench, 1) && compiled(&bench, 1));
}

#[test]
fn the_entry_that_was_used_longest_ago_makes_room() {
    let bench = Bench::new();
    compiled(&bench, 1);
    let mut limits = Limits::default();
    limits.cache_size = Bytes(fs::metadata(&entries(&bench)[0]).unwrap().len() * 5 / 2);
    fs::write(bench.path("cache/notes.txt"), "not ours").unwrap();
    let compiles = [2, 1, 3, 1, 3, 2].map(|number| compiled_under(&bench, limits.clone(), number));
    assert_eq!(compiles, [true, false, true, false, false, true]);
    assert_eq!(entries(&bench).len(), 3);
    assert!(bench.path("cache/notes.txt").exists());
}

#[test]
fn sandboxes_may_fill_one_cache_at_once() {
    let bench = Bench::new();
    thread::scope(|scope| {
        for number in [1, 1, 1, 2, 2, 2] {
            let bench = &bench;
            scope.spawn(move || compiled(bench, number));
        }
    });
    assert_eq!(entries(&bench).len(), 2);
    assert!(!compiled(&bench, 1) && !compiled(&bench, 2));
}

#[test]
fn a_loaded_strategy_outlives_its_entry() {
    let bench = Bench::new();
    let strategy = bench.sandbox(Limits::default(), Some(&bench.path("cache"))).load_bytes(&numbered(7)).unwrap();
    fs::remove_dir_all(bench.path("cache")).unwrap();
    assert_eq!(reported(&strategy.ask(&case_of("task"))), 7);
}

#[test]
fn a_strategy_whose_code_was_let_go_answers_as_before() {
    let folder = tempfile::tempdir().unwrap();
    for cache in [Some(&*folder.path().join("cache")), None] {
        let sandbox = crate::sandbox_of(Limits::default(), Compiler::InProcess, cache);
        let loaded: Vec<_> = (0..70).map(|number| sandbox.load_bytes(&numbered(number)).unwrap()).collect();
        for _ in 0..2 {
            assert!(loaded.iter().map(|strategy| reported(&strategy.ask(&case_of("task")))).eq(0..70));
        }
    }
}

/// Run again by `limits`, with few descriptors to spare.
#[test]
fn many_strategies_stay_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let sandbox = crate::sandbox_of(Limits::default(), Compiler::InProcess, Some(&folder.path().join("cache")));
    let loaded: Vec<_> = (0..30).map(|number| sandbox.load_bytes(&numbered(number)).unwrap()).collect();
    assert!(loaded.iter().map(|strategy| reported(&strategy.ask(&case_of("task")))).eq(0..30));
    assert_eq!(fs::read_dir(folder.path().join("cache")).unwrap().count(), 30);
}
