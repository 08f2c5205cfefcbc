//! A loaded strategy keeps a file open: its cache entry, or the image of its memory.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Keeps the soft limit on open files at four for each strategy, as far as the hard limit allows.
///
/// The soft limit is often 1,024. It is raised only when needed, since child processes inherit it.
pub(super) fn raise_limit(strategies: usize) {
    let wanted = strategies as u64 * 4;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < wanted) {
        let current = Some(maximum.map_or(wanted, |maximum| maximum.min(wanted)));
        // If this fails, the load that finds no descriptor says so.
        setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
    }
}
