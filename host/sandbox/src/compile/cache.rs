//! Compiled code on disk. Whoever can write it can run code in this process, so owner and mode are checked.
//!
//! An entry is the code, then a SHA-256 of its name and that code. Entries are replaced and never changed, so
//! processes need no lock, and one that has mapped an entry keeps it.

use std::{
    fs::{self, DirBuilder, File, Metadata, Permissions},
    io::{self, BufRead, BufReader, Read, Seek, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    },
    path::Path,
    sync::Once,
    time::{Duration, SystemTime},
};

use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};
use wasmtime::component::Component;

use crate::{code::Code, runtime::Runtime};

const ENTRY: &str = ".compiled";
const TEMPORARY: &str = ".compiling";
const CHECKSUM: u64 = 32;
/// A temporary file of this age was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(3600);

pub(super) struct Cache<'a> {
    path: &'a Path,
    /// Entries are opened through this, so that the folder which was checked is the one that is read.
    folder: File,
    runtime: &'a Runtime,
}

impl<'a> Cache<'a> {
    /// None if the folder cannot be made or opened, or others can write to it.
    pub(super) fn open(path: &'a Path, runtime: &'a Runtime) -> Option<Self> {
        let opened = DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| File::open(path));
        let folder = opened.inspect_err(|error| skipped(path, error)).ok()?;
        if !folder.metadata().is_ok_and(|folder| is_ours_alone(&folder)) {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| {
                let path = path.display();
                tracing::warn!("strategies are not cached, as others can write to {path}: own it, and `chmod 700` it");
            });
            return None;
        }
        Some(Self { path, folder, runtime })
    }

    /// None if there is no valid entry.
    pub(super) fn get(&self, digest: &str) -> Option<Code> {
        let name = self.name(digest);
        self.read(&name).inspect_err(|error| tracing::debug!("{name} is not in the cache: {error:#}")).ok()
    }

    /// None if the code was not stored.
    pub(super) fn put(&self, digest: &str, code: &[u8]) -> Option<()> {
        let room = self.runtime.limits.cache_size.0.checked_sub(code.len() as u64 + CHECKSUM)?;
        let stored = self.shrink_to(room).and_then(|()| self.write(&self.name(digest), code));
        stored.inspect_err(|error| skipped(self.path, error)).ok()
    }

    fn name(&self, digest: &str) -> String {
        format!("{}-{:016x}{ENTRY}", digest.replace(':', "-"), self.runtime.fingerprint)
    }

    #[expect(unsafe_code)]
    fn read(&self, name: &str) -> wasmtime::Result<Code> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let mut file = File::from(rustix::fs::openat(&self.folder, name, flags, Mode::empty())?);
        let metadata = file.metadata()?;
        wasmtime::ensure!(metadata.is_file() && is_ours_alone(&metadata), "others could have written it");
        let length = metadata.len().saturating_sub(CHECKSUM);
        wasmtime::ensure!(matches_checksum(&mut file, name, length)?, "it is damaged");
        // `shrink_to` evicts by this time. Setting it fails on a read-only cache, which is harmless.
        file.set_modified(SystemTime::now()).ok();
        let engine = &self.runtime.engine;
        // SAFETY: only this user can have written the file, and its checksum shows that it is what `write` stored
        // under this name. `write` never changes a file. The path names the open file, whatever is renamed meanwhile.
        if let Ok(component) = unsafe { Component::deserialize_file(engine, format!("/dev/fd/{}", file.as_raw_fd())) } {
            return Ok(Code::mapped(component));
        }
        // Code cannot be mapped from a file system that is mounted `noexec`.
        let mut code = Vec::new();
        file.rewind()?;
        file.take(length).read_to_end(&mut code)?;
        // SAFETY: as above.
        Ok(Code::in_memory(unsafe { Component::deserialize(engine, code) }?))
    }

    /// There is no fsync: an entry that a power cut damages fails its checksum, and is compiled again.
    fn write(&self, name: &str, code: &[u8]) -> io::Result<()> {
        let mut file = tempfile::Builder::new().suffix(TEMPORARY).tempfile_in(self.path)?;
        file.write_all(code)?;
        file.write_all(&Sha256::new_with_prefix(name).chain_update(code).finalize())?;
        file.as_file().set_permissions(Permissions::from_mode(0o600))?;
        file.persist(self.path.join(name))?;
        Ok(())
    }

    /// Removes abandoned temporary files, and the entries that were used longest ago. Other files are left alone.
    fn shrink_to(&self, most: u64) -> io::Result<()> {
        let mut entries = Vec::new();
        for file in fs::read_dir(self.path)?.flatten() {
            // Another process may be removing the same files.
            let Ok(metadata) = file.metadata() else { continue };
            let (name, used) = (file.file_name(), metadata.modified()?);
            let ends_in = |suffix: &str| name.as_encoded_bytes().ends_with(suffix.as_bytes());
            if ends_in(ENTRY) {
                entries.push((used, metadata.len(), file.path()));
            } else if ends_in(TEMPORARY) && used.elapsed().is_ok_and(|age| age > ABANDONED) {
                fs::remove_file(file.path()).ok();
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > most {
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }
}

fn matches_checksum(file: &mut File, name: &str, length: u64) -> io::Result<bool> {
    let mut hash = Sha256::new_with_prefix(name);
    let mut code = BufReader::with_capacity(64 << 10, (&*file).take(length));
    while let chunk @ [_, ..] = code.fill_buf()? {
        hash.update(chunk);
        let taken = chunk.len();
        code.consume(taken);
    }
    let mut checksum = Vec::new();
    file.read_to_end(&mut checksum)?;
    Ok(hash.finalize()[..] == checksum)
}

fn is_ours_alone(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn skipped(path: &Path, error: &io::Error) {
    tracing::debug!("the cache in {} is skipped: {error}", path.display());
}
