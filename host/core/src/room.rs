//! What a task's launches have shown of the sizes that the cluster has room for.

use std::time::Duration;

use crate::{case::standing::PastFailure, setup::Resources};

/// How long a grown launch waits for an autoscaler to add a node that could hold it.
pub const AUTOSCALER_WAIT: Duration = Duration::from_secs(5 * 60);
/// How long a grown launch waits for other pods to free a node or a quota. It is bounded, since some pods never end.
pub const BUSY_WAIT: Duration = Duration::from_secs(3600);

/// What to go back to from `size`: the lower amounts of the last smaller launch that had a node.
pub fn smaller_size(history: &[PastFailure], size: &Resources) -> Option<Resources> {
    let placed = history.iter().rev().filter(|past| past.failure.started || past.failure.node.is_some());
    // A time limit does not affect whether a pod fits.
    placed.map(|past| Resources { time: None, ..past.resources.below(size) }).find(|lower| !lower.is_empty())
}

/// The amounts that the task went back to after launches that were too large. It does not grow past them again.
pub(crate) fn learned(history: &[PastFailure]) -> Resources {
    let too_large = history.iter().enumerate().filter(|(_, past)| past.failure.is_too_large());
    let sizes = too_large.filter_map(|(at, past)| smaller_size(&history[..at], &past.resources));
    sizes.fold(Resources::default(), |lowest, size| lowest.within(&size))
}
