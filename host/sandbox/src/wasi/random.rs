//! Random numbers that follow from the failure.
//!
//! Replays depend on them, so the seed and the generator are spelt out here, and never change.

use retrial_core::{answer::FaultKind, case::Case, units::duration::millis};
use sha2::{Digest, Sha256};
use wasmtime::component::LinkerInstance;

use crate::{
    call::{Call, charge, offer},
    fault::Exceeded,
};

/// SplitMix64. It is seeded at the first draw, since most strategies make none.
#[derive(Default)]
pub(crate) struct Random(Option<u64>);

impl Random {
    fn draw(&mut self, case: &Case) -> u64 {
        let state = self.0.get_or_insert_with(|| seed(case));
        *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

/// Only fields of the interface's `failure` go in, as the strategy sees them: that record cannot change.
fn seed(case: &Case) -> u64 {
    let fields = [
        Some(case.task.clone()),
        Some(case.standing.attempt.to_string()),
        Some(case.aborts().to_string()),
        case.failure.exit_status.map(|status| status.to_string()),
        case.failure.reason.clone(),
        case.failure.node.clone(),
        case.failure.run_time.map(|time| millis(time).to_string()),
    ];
    let hash = Sha256::digest(fields.map(Option::unwrap_or_default).join("\0"));
    u64::from_le_bytes(std::array::from_fn(|index| hash[index]))
}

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
