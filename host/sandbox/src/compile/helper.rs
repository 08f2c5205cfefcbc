//! The helper's side: it puts itself under the limits, and compiles one component.

use std::{
    io::{self, Read},
    os::{fd::AsFd, unix::net::UnixStream},
    process::{self, ExitCode},
    thread,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmtime::{Engine, OutOfMemory};

use super::protocol::{Request, Response};
use crate::{error::quoted, runtime};

/// Compiles one component for the sandbox that started this process as its [`Compiler::Helper`](crate::Compiler::Helper).
///
/// Call it early in `main`, and return its result: it lowers the limits of the whole process, and ends the process
/// if the sandbox's does.
pub fn compile_helper() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::from(2)
        }
    }
}

fn serve() -> wasmtime::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    wasmtime::ensure!(socket.local_addr().is_ok(), "this is retrial's compile helper, which retrial starts by itself");
    let (request, component) = Request::receive(&mut socket)?;
    end_with_parent(socket.try_clone()?)?;
    let engine = Engine::new(&runtime::code_settings(request.layout))?;
    if runtime::fingerprint(&engine) != request.fingerprint {
        return Ok(Response::OtherEngine.send(&mut socket)?);
    }
    lower(Resource::Core, 0)?;
    // Only the soft limit is set: it sends SIGXCPU, which tells the parent why the process ended.
    lower(Resource::Cpu, request.cpu_seconds)?;
    if cfg!(target_os = "linux") {
        lower(Resource::Data, request.memory_bytes)?;
    }
    let response = match engine.precompile_component(&component) {
        Ok(code) => Response::Code(code),
        Err(error) if error.is::<OutOfMemory>() => Response::OutOfMemory,
        Err(error) => Response::Invalid(quoted(&error)),
    };
    Ok(response.send(&mut socket)?)
}

/// The parent sends nothing more, so a read returns only when the parent closes the socket or dies.
fn end_with_parent(mut socket: UnixStream) -> io::Result<()> {
    let watch = move || {
        socket.read_exact(&mut [0]).ok();
        process::exit(1)
    };
    thread::Builder::new().spawn(watch).map(drop)
}

fn lower(resource: Resource, to: u64) -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(resource);
    Ok(setrlimit(resource, Rlimit { current: Some(current.map_or(to, |current| current.min(to))), maximum })?)
}
