//! Standard output and standard error, which lead to the strategy's log.

use retrial_core::answer::FaultKind;
use wasmtime::{
    StoreContextMut,
    component::{ComponentType, LinkerInstance, Lower},
};

use super::Handle;
use crate::{
    call::{Call, charge, offer},
    fault::Exceeded,
    log::Stream,
};

const STDOUT: u32 = 1;
const STDERR: u32 = 2;
/// How many bytes `check-write` allows at once.
const WRITE_SIZE: u64 = 4096;

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "no write fails, but the type must be WASI's")]
enum StreamError {
    #[component(name = "last-operation-failed")]
    LastOperationFailed(Handle),
    #[component(name = "closed")]
    Closed,
}

pub(super) fn define(to: &mut LinkerInstance<'_, Call>, interface: &str, name: &str) -> Option<wasmtime::Result<()>> {
    Some(match (interface, name.trim_start_matches("[method]output-stream.")) {
        ("cli/stdout", "get-stdout") => offer(to, name, |_, ()| Handle::new_own(STDOUT)),
        ("cli/stderr", "get-stderr") => offer(to, name, |_, ()| Handle::new_own(STDERR)),
        ("io/streams", "check-write") => offer(to, name, |_, _: (Handle,)| Ok::<_, StreamError>(WRITE_SIZE)),
        ("io/streams", "flush" | "blocking-flush") => offer(to, name, |_, _: (Handle,)| Ok::<_, StreamError>(())),
        ("io/streams", "write" | "blocking-write-and-flush") => {
            to.func_wrap(name, |store, (stream, bytes): (Handle, Vec<u8>)| write(store, &stream, &bytes))
        }
        ("io/streams", "write-zeroes" | "blocking-write-zeroes-and-flush") => {
            to.func_wrap(name, |store, (stream, count): (Handle, u64)| {
                if count > store.hostcall_fuel() as u64 {
                    return Err(Exceeded(FaultKind::AnswerSize).into());
                }
                write(store, &stream, &vec![0; count as usize])
            })
        }
        _ => return None,
    })
}

fn write(
    mut store: StoreContextMut<'_, Call>,
    stream: &Handle,
    bytes: &[u8],
) -> wasmtime::Result<(Result<(), StreamError>,)> {
    charge(&mut store, bytes.len())?;
    match stream.rep() {
        STDOUT => store.data_mut().log.print(Stream::Output, bytes),
        STDERR => store.data_mut().log.print(Stream::Error, bytes),
        _ => {}
    }
    Ok((Ok(()),))
}
