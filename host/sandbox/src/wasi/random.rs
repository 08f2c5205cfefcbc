//! WASI's random numbers, from the call's seeded generator.

use retrial_core::answer::FaultKind;
use wasmtime::component::LinkerInstance;

use crate::{
    call::{Call, charge, offer},
    fault::Exceeded,
};

pub(super) fn define(to: &mut LinkerInstance<'_, Call>, interface: &str, name: &str) -> Option<wasmtime::Result<()>> {
    let draw = |call: &mut Call| call.random.draw(&call.case);
    Some(match (interface, name) {
        ("random/random", "get-random-u64") | ("random/insecure", "get-insecure-random-u64") => {
            offer(to, name, move |call, ()| draw(call))
        }
        ("random/insecure-seed", "insecure-seed") => offer(to, name, move |call, ()| (draw(call), draw(call))),
        ("random/random", "get-random-bytes") | ("random/insecure", "get-insecure-random-bytes") => {
            to.func_wrap(name, move |mut store, (count,): (u64,)| {
                let count = usize::try_from(count).ok().filter(|count| *count <= store.hostcall_fuel());
                let count = count.ok_or(Exceeded(FaultKind::AnswerSize))?;
                charge(&mut store, count)?;
                let mut bytes = vec![0_u8; count];
                for chunk in bytes.chunks_mut(8) {
                    chunk.copy_from_slice(&draw(store.data_mut()).to_le_bytes()[..chunk.len()]);
                }
                Ok((bytes,))
            })
        }
        _ => return None,
    })
}
