//! The sandbox's side of a helper: starts it, waits for it, and says why it gave no code.

use std::{
    ffi::OsString,
    io::{self, Read},
    num::NonZero,
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::{Child, ChildStderr, Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use rustix::process::Signal;

use super::protocol::{Request, Response};
use crate::{
    error::{LoadError, shown},
    limits::Limits,
    runtime::Runtime,
};

/// Elapsed time may be this many times the limit on processor time, so that a busy machine refuses no valid component.
const CLOCK_FACTOR: u64 = 10;
/// Each thread takes memory, and what fits the limit should not depend on the machine's size.
const MOST_THREADS: usize = 4;
/// How long a helper that closed its socket gets to exit by itself, so that its status and standard error show why.
const EXIT_WAIT: Duration = Duration::from_secs(5);

pub(super) fn command(words: &[OsString]) -> Result<Command, LoadError> {
    let Some((program, arguments)) = words.split_first() else {
        return Err(LoadError::Host("no program is named as the compile helper".into()));
    };
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

pub(super) fn compile(command: Command, runtime: &Runtime, component: &[u8]) -> Result<Vec<u8>, LoadError> {
    let (limits, program) = (&runtime.limits, command.get_program().to_owned());
    let unusable = |why: String| LoadError::Host(format!("the compile helper `{}` {why}", program.display()));
    let request = Request {
        fingerprint: runtime.fingerprint,
        layout: runtime.layout,
        cpu_seconds: limits.compile_time.as_secs_f64().ceil().clamp(1.0, 1e6) as u64,
        memory_bytes: limits.compile_memory.0,
    };
    let timeout = Duration::from_secs(request.cpu_seconds * CLOCK_FACTOR);
    let mut helper = Helper::start(command, timeout).map_err(|error| unusable(format!("cannot start: {error}")))?;
    match request.send(component, &mut helper.socket).and_then(|()| Response::receive(&mut helper.socket)) {
        Ok(Response::Code(code)) => Ok(code),
        Ok(Response::Invalid(reason)) => Err(LoadError::Invalid(reason)),
        Ok(Response::OutOfMemory) => Err(LoadError::CompileMemory(limits.compile_memory)),
        Ok(Response::OtherEngine) => Err(unusable("is of another release: restart this program".into())),
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
            Err(LoadError::CompileTime(limits.compile_time))
        }
        Err(_) => {
            let stderr = helper.stderr.recv_timeout(EXIT_WAIT).unwrap_or_default();
            let status = helper.end().map_err(|error| unusable(format!("was lost: {error}")))?;
            Err(blame_component(status, &stderr, limits)
                .unwrap_or_else(|| unusable(format!("gave no answer ({status}): {}", shown(stderr.trim())))))
        }
    }
}

/// None if nothing suggests that the component is why the helper ended.
fn blame_component(status: ExitStatus, stderr: &str, limits: &Limits) -> Option<LoadError> {
    let killed_by = |signals: &[Signal]| signals.iter().any(|signal| status.signal() == Some(signal.as_raw()));
    // As printed by Rust's allocator, by a panic on Wasmtime's own error, and when a thread gets no stack.
    let out_of_memory =
        ["memory allocation of", "out of memory", "OutOfMemory", "ThreadPoolBuildError", "Cannot allocate"];
    if killed_by(&[Signal::XCPU]) {
        Some(LoadError::CompileTime(limits.compile_time))
    } else if out_of_memory.iter().any(|words| stderr.contains(words)) {
        Some(LoadError::CompileMemory(limits.compile_memory))
    } else if stderr.contains(" panicked at ") || killed_by(&[Signal::ABORT, Signal::SEGV, Signal::KILL]) {
        // SIGKILL most likely comes from the kernel's OOM killer, which would kill another try too.
        Some(LoadError::CompilerCrashed(shown(format!("{status} {stderr}").trim())))
    } else {
        None
    }
}

struct Helper {
    child: Child,
    socket: UnixStream,
    /// Gives the start of its standard error, once that is closed.
    stderr: mpsc::Receiver<String>,
}

impl Helper {
    fn start(mut command: Command, timeout: Duration) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
        let mut child = command
            .env("RAYON_NUM_THREADS", threads.to_string())
            // Printing a backtrace needs memory, which may be just what ran out.
            .env("RUST_BACKTRACE", "0")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        // The command holds the helper's end of the socket, which must close when the helper ends.
        drop(command);
        let (pipe, (sender, stderr)) = (child.stderr.take(), mpsc::channel());
        let helper = Self { child, socket, stderr };
        thread::Builder::new().spawn(move || sender.send(pipe.map(drain).unwrap_or_default()))?;
        Ok(helper)
    }

    fn end(&mut self) -> io::Result<ExitStatus> {
        self.child.kill()?;
        self.child.wait()
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.end().ok();
    }
}

fn drain(mut pipe: ChildStderr) -> String {
    let mut start = Vec::new();
    (&mut pipe).take(4096).read_to_end(&mut start).and_then(|_| io::copy(&mut pipe, &mut io::sink())).ok();
    String::from_utf8_lossy(&start).into_owned()
}
