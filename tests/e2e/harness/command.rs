//! A command before it starts, and while it runs.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::Write,
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

use super::{Finished, PATIENCE, wait_for, wait_within};

/// The `retrial` under test: `RETRIAL_BIN`, or the one that was built beside the tests.
pub(crate) fn binary() -> PathBuf {
    let beside = || env::current_exe().unwrap().ancestors().nth(2).unwrap().join("retrial");
    let path = env::var_os("RETRIAL_BIN").map_or_else(beside, PathBuf::from);
    path.canonicalize()
        .unwrap_or_else(|error| panic!("{}: {error}; use tests/run, or `cargo build` first", path.display()))
}

/// A command that has not started yet.
#[must_use = "call `finish` or `start`"]
pub(crate) struct Invocation {
    command: Command,
}

impl Invocation {
    pub(super) fn new(command: Command) -> Self {
        Self { command }
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets anything else that a `Command` has.
    pub(crate) fn with(mut self, change: impl FnOnce(&mut Command)) -> Self {
        change(&mut self.command);
        self
    }

    /// Runs it in the background.
    #[track_caller]
    pub(crate) fn start(mut self) -> Running {
        // Files and not pipes: they never fill up, and a stray child that holds one hangs nothing.
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        self.command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        match self.command.spawn() {
            Ok(child) => Running { child, stdout, stderr },
            Err(error) => panic!("cannot start {}: {error}", self.command.get_program().display()),
        }
    }

    /// Runs it to its end.
    #[track_caller]
    pub(crate) fn finish(self) -> Finished {
        self.start().finish()
    }

    /// Runs it to its end, which may be as far off as that of a build with nothing cached.
    #[track_caller]
    pub(crate) fn finish_slowly(self) -> Finished {
        self.start().finish_within(10 * PATIENCE)
    }

    /// Runs it to its end, with `input` on standard input.
    #[track_caller]
    pub(crate) fn finish_with_input(self, input: impl AsRef<[u8]>) -> Finished {
        let mut running = self.start();
        running.send(input);
        running.finish()
    }
}

/// A command in the background. It is killed if the test ends first.
pub(crate) struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Its standard output so far.
    pub(crate) fn stdout(&self) -> String {
        text_of(&self.stdout)
    }

    /// Its standard error so far.
    pub(crate) fn stderr(&self) -> String {
        text_of(&self.stderr)
    }

    /// Writes to its standard input.
    pub(crate) fn send(&mut self, input: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Kills it and its children. It must have been started in a process group of its own.
    pub(crate) fn kill_group(&self) {
        // This fails only if all have ended already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
    }

    /// Asks `probe` until it gives a value, and fails at once if the command ends first.
    #[track_caller]
    pub(crate) fn wait_for<T>(&mut self, what: &str, mut probe: impl FnMut(&Self) -> Option<T>) -> T {
        wait_for(what, || {
            let ended = self.child.try_wait().unwrap();
            let value = probe(self);
            assert!(value.is_some() || ended.is_none(), "the command ended while the test waited for {what}");
            value
        })
    }

    /// Waits until its standard error holds `words`.
    #[track_caller]
    pub(crate) fn wait_to_say(&mut self, words: &str) {
        self.wait_for(&format!("the words {words:?}"), |running| running.stderr().contains(words).then_some(()));
    }

    /// Closes its standard input, and waits for its end.
    #[track_caller]
    pub(crate) fn finish(self) -> Finished {
        self.finish_within(PATIENCE)
    }

    #[track_caller]
    fn finish_within(mut self, patience: Duration) -> Finished {
        drop(self.child.stdin.take());
        let status = wait_within(patience, "the command to end", || self.child.try_wait().unwrap());
        Finished { status: status.code(), signal: status.signal(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- standard output so far\n{}\n--- standard error so far\n{}", self.stdout(), self.stderr());
        }
        // Both fail only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned()
}
