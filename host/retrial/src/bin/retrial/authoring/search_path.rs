//! Finds the tools that a project has installed for itself.

use std::{env, ffi::OsString, path::PathBuf};

/// The PATH with a folder in front, so that a project's own versions win and the machine's still serve.
pub(super) fn with_first(folder: PathBuf) -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    // A folder with the separator in its name cannot stand in a PATH.
    env::join_paths([folder].into_iter().chain(env::split_paths(&inherited))).unwrap_or(inherited)
}
