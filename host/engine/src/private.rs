//! Files and folders that only their owner may read. They hold scripts, parameters and logs.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

/// Makes the folder, and those above it, where they are missing.
pub fn folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes the file, or empties it.
pub fn create(path: &Path) -> io::Result<File> {
    options().write(true).truncate(true).open(path)
}

/// Opens the file to add to it, or makes it.
pub(crate) fn append(path: &Path) -> io::Result<File> {
    options().append(true).open(path)
}

/// Shuts others out of something that may be open to them. A file system that has no such rights is used as it is.
pub(crate) fn close(path: &Path) {
    let _ = fs::metadata(path)
        .and_then(|it| fs::set_permissions(path, Permissions::from_mode(it.permissions().mode() & !0o077)));
}

fn options() -> OpenOptions {
    File::options().create(true).mode(0o600).clone()
}
