//! A folder of a test's own, and the commands that run in it.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Invocation, binary};

/// Settings of whoever runs the tests, which would change what a command does or where it connects.
const FOREIGN: [&str; 5] = ["RETRIAL_", "KUBERNETES_", "RUST_LOG", "CLICOLOR", "NO_COLOR"];

/// A temporary folder. Its `kubeconfig` is the only one that its commands see, and starts empty.
pub(crate) struct Scratch {
    folder: TempDir,
    backend: Option<&'static str>,
}

impl Scratch {
    /// A folder whose runs use the default backend, which is `local`.
    pub(crate) fn new() -> Self {
        Self::with_backend(None)
    }

    pub(super) fn with_backend(backend: Option<&'static str>) -> Self {
        let scratch = Self { folder: TempDir::with_prefix("retrial-test-").unwrap(), backend };
        scratch.write("kubeconfig", "apiVersion: v1\nkind: Config\n");
        scratch
    }

    /// Whether tasks run as processes of this machine.
    pub(crate) fn is_local(&self) -> bool {
        self.backend.is_none()
    }

    /// What a manifest needs beside the flags of `run`, since it has no default backend.
    pub(crate) fn names_backend(&self) -> &'static [&'static str] {
        if self.is_local() { &["--backend", "local"] } else { &[] }
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        match fs::read_to_string(self.path(name)) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }

    /// The log that the run kept of a launch, given as it stands in `run --json`.
    #[track_caller]
    pub(crate) fn log(&self, launch: &Value) -> String {
        self.read(&format!("state/logs/{}.log", launch["name"].as_str().expect("a launch has a name")))
    }

    /// Any program, run in this folder and with this folder's kubeconfig.
    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Invocation {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if FOREIGN.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.folder.path()).env("KUBECONFIG", self.path("kubeconfig"));
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        Invocation::new(command)
    }

    /// `retrial` with exactly these arguments.
    pub(crate) fn retrial(&self, args: &[&str]) -> Invocation {
        self.program(binary()).args(args)
    }

    /// `retrial` on a pseudo-terminal: standard input is its keyboard, and standard output its screen.
    pub(crate) fn retrial_on_terminal(&self, args: &str) -> Invocation {
        let line = format!(r#"stty cols 120 rows 40; exec "$RETRIAL" {args}"#);
        let script = if cfg!(target_os = "linux") {
            // Tests that are started under `nohup` would hand down an ignored SIGHUP.
            let script = self.program("env").args(["--default-signal=HUP", "script"]);
            script.args(["--quiet", "--return", "--flush", "--command", &line, "/dev/null"])
        } else {
            self.program("script").args(["-q", "-F", "/dev/null", "sh", "-c", &line])
        };
        let script = script.env("RETRIAL", binary()).env("SHELL", "/bin/sh").env("TERM", "xterm");
        script.with(|command| _ = command.env_remove("CI"))
    }

    /// `retrial run FILE --json --state-dir state`, on this folder's backend.
    pub(crate) fn run_file(&self, file: impl AsRef<Path>) -> Invocation {
        let backend = self.backend.iter().flat_map(|backend| ["--backend", backend]);
        self.retrial(&["run"]).args([file.as_ref()]).args(["--json", "--state-dir", "state"]).args(backend)
    }

    /// The same for a task file given as text, which is saved as `tasks.yaml`.
    pub(crate) fn run(&self, tasks: &str) -> Invocation {
        self.write("tasks.yaml", tasks);
        self.run_file("tasks.yaml")
    }

    /// A local run makes no pods, so there this holds by itself.
    #[track_caller]
    pub(crate) fn assert_no_pods(&self) {
        if !self.is_local() {
            assert_eq!(self.kubectl(&["get", "pods", "--output=name"]), "", "pods were left behind");
        }
    }

    /// `kubectl` with these arguments, which must succeed; its output.
    #[track_caller]
    pub(crate) fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args).finish().exits(0).stdout.clone()
    }

    /// `kubectl` with these arguments, for a call that takes input or may fail.
    pub(crate) fn try_kubectl(&self, args: &[&str]) -> Invocation {
        // With an empty kubeconfig, kubectl would try whatever listens on port 8080.
        assert!(!self.is_local(), "kubectl needs a Namespace");
        self.program("kubectl").env("KUBECACHEDIR", self.path("kube-cache")).args(args)
    }
}
