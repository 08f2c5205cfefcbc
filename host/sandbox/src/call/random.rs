//! Random numbers that are seeded from the failure.
//!
//! Replays depend on them, so the seed and the generator are written out here, and must not change.

use retrial_core::{case::Case, units::duration::millis};
use sha2::{Digest, Sha256};

/// SplitMix64. It is seeded at the first draw, since most strategies make none.
#[derive(Default)]
pub(crate) struct Random(Option<u64>);

impl Random {
    pub(crate) fn draw(&mut self, case: &Case) -> u64 {
        let state = self.0.get_or_insert_with(|| seed(case));
        *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

/// Only fields of the interface's `failure` go in, because that record is frozen and `Case` is not.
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
