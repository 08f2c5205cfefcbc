//! Compiling in a helper process, which is this test binary in another role.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    thread,
};

use retrial_core::answer::Action;
use retrial_sandbox::{Compiler, Limits, LoadError, Sandbox, Strategy, compile_helper};
use tempfile::TempDir;

use crate::{case_of, guest};

const ROLE: &str = "RETRIAL_TEST_ROLE";

/// The command that runs one of the roles below.
fn role(name: &str, argument: impl AsRef<OsStr>) -> Vec<OsString> {
    let mut setting = OsString::from(format!("{ROLE}="));
    setting.push(argument);
    let mut command = vec!["env".into(), setting, env::current_exe().unwrap().into()];
    command.extend(["--ignored", "--nocapture", "--exact", &format!("helper::{name}")].map(OsString::from));
    command
}

#[test]
#[ignore = "a role that other tests start"]
fn as_helper() {
    if env::var_os(ROLE).is_some() {
        assert_eq!(compile_helper(), ExitCode::SUCCESS);
    }
}

#[test]
#[ignore = "a role that other tests start"]
fn as_parent() {
    if let Some(folder) = env::var_os(ROLE) {
        let script = r#"sh -c 'echo $$ >"$0/pid"; exec "$@"' "$0" "$@"; echo $? >"$0/status""#;
        let compiler = compiler(&["sh".as_ref(), "-c".as_ref(), script.as_ref(), &folder]);
        let sandbox = crate::sandbox_of(Limits::default(), compiler, None);
        panic!("it was not killed: {:?}", sandbox.load_bytes(&guest::slow_to_compile()));
    }
}

/// The helper, as the last arguments of `wrapper`.
pub(crate) fn compiler(wrapper: &[&OsStr]) -> Compiler {
    Compiler::Helper(wrapper.iter().map(OsString::from).chain(role("as_helper", "1")).collect())
}

/// Makes sandboxes whose compiles are counted.
pub(crate) struct Bench(TempDir);

impl Bench {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn sandbox(&self, limits: Limits, cache: Option<&Path>) -> Sandbox {
        let tally = self.path("tally");
        let compiler = compiler(&["sh".as_ref(), "-c".as_ref(), r#"echo >>"$0"; exec "$@""#.as_ref(), tally.as_ref()]);
        crate::sandbox_of(limits, compiler, cache)
    }

    pub(crate) fn compiles(&self) -> usize {
        fs::read(self.path("tally")).map_or(0, |tally| tally.len())
    }
}

#[test]
fn loads_of_the_same_bytes_share_one_compile_while_any_of_them_lives() {
    let (bench, component) = (Bench::new(), guest::strategy("", ""));
    let sandbox = bench.sandbox(Limits::default(), None);
    let load = || sandbox.load_bytes(&component).unwrap();
    let loaded: [Strategy; 8] = thread::scope(|scope| [(); 8].map(|()| scope.spawn(load)).map(|it| it.join().unwrap()));
    assert_eq!(loaded[7].ask(&case_of("task")).answer, Ok(Action::Retry.into()));
    assert_eq!(bench.compiles(), 1);
    drop(loaded);
    load();
    assert_eq!(bench.compiles(), 2);
}

#[test]
fn a_refusal_is_remembered() {
    let bench = Bench::new();
    let sandbox = bench.sandbox(Limits::default(), None);
    let invalid = guest::strategy("", "(drop (i32x4.relaxed_trunc_f32x4_s (v128.const i64x2 0 0)))");
    let other_world = wat::parse_str("(component)").unwrap();
    for _ in 0..3 {
        assert!(matches!(sandbox.load_bytes(&invalid), Err(LoadError::Invalid(why)) if why.contains("relaxed SIMD")));
        assert!(matches!(sandbox.load_bytes(&other_world), Err(LoadError::OtherWorld { .. })));
    }
    assert_eq!(bench.compiles(), 2);
}

#[test]
fn a_helper_that_fails_is_not_held_against_the_component() {
    let (bench, component) = (Bench::new(), guest::strategy("", ""));
    let sandbox = |compiler| crate::sandbox_of(Limits::default(), compiler, None);
    let refusal = |sandbox: &Sandbox| sandbox.load_bytes(&component).unwrap_err().to_string();
    assert!(refusal(&sandbox(Compiler::Helper(Vec::new()))).contains("no program"));
    assert!(refusal(&sandbox(Compiler::Helper(vec![bench.path("missing").into()]))).contains("missing` cannot start"));
    let (script, mended) = (r#"[ -e "$0" ] && exec "$@"; echo not today >&2; exit 3"#, bench.path("mended"));
    let sandbox = sandbox(compiler(&["sh".as_ref(), "-c".as_ref(), script.as_ref(), mended.as_ref()]));
    assert!(refusal(&sandbox).contains("not today"));
    fs::write(&mended, "").unwrap();
    sandbox.load_bytes(&component).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn the_helper_ends_with_its_parent() {
    let bench = Bench::new();
    let await_line = |read: &dyn Fn() -> Option<String>| {
        let mut tries = (0..6000).inspect(|_| thread::sleep(std::time::Duration::from_millis(20)));
        tries.find_map(|_| read().filter(|text| text.ends_with('\n'))).unwrap()
    };
    let command = role("as_parent", bench.path(""));
    let mut parent = std::process::Command::new(&command[0]).args(&command[1..]).spawn().unwrap();
    let pid = await_line(&|| fs::read_to_string(bench.path("pid")).ok());
    // It lowers its limits just before it compiles.
    let is_capped = |limits: &String| limits.lines().any(|line| line.contains("cpu time") && line.contains(" 180 "));
    await_line(&|| fs::read_to_string(format!("/proc/{}/limits", pid.trim())).ok().filter(is_capped));
    parent.kill().unwrap();
    parent.wait().unwrap();
    // Had it compiled to the end and found no one to tell, its status would be that of a failed test.
    assert_eq!(await_line(&|| fs::read_to_string(bench.path("status")).ok()), "1\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_platform_that_sets_nothing_compiles_under_the_limits() {
    let mut limits = Limits::default();
    limits.compile_memory = retrial_core::units::Bytes::mebibytes(96);
    let sandbox = crate::sandbox_of(limits, Compiler::default(), None);
    let refusal = sandbox.load_bytes(&guest::hungry_to_compile()).unwrap_err().to_string();
    assert!(refusal.contains("more than the 96Mi of memory allowed"), "{refusal}");
    let strategy = sandbox.load_bytes(&guest::strategy("", "")).unwrap();
    assert_eq!(strategy.ask(&case_of("task")).answer, Ok(Action::Retry.into()));
}
