//! What a run has done, written down before it is acted on.
//!
//! A journal is a file of JSON lines. Each line ends with its own number and a checksum, so that
//! damage shows. What one release wrote opens in every later one.

use std::{io, path::PathBuf};

mod audit;
mod entry;
mod line;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub use audit::{Audit, AuditSettings, audit_files};
pub use entry::{Decided, Entry, Fact, Place, RunStatus};
pub use line::encode as encode_line;
pub use reader::{Extent, Reader};
pub use writer::{Syncer, Writer};

/// The version of the format that this release writes, and the latest that it reads.
///
/// Format 2 adds the records `learned` and `nodeAvoided`, and the rule `remembered`. Format 1 is read as it is.
pub const FORMAT: u32 = 2;

/// A journal that cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be read.
    #[error("cannot read the journal {}: {cause}", path.display())]
    Read {
        /// The journal.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file cannot be written.
    #[error(
        "cannot write the journal {}: {cause}. Nothing that it holds is lost: make room or mend the folder, \
         then run again with --resume",
        path.display()
    )]
    Write {
        /// The journal.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A line is not as it was written.
    #[error(
        "line {line} of the journal {} is damaged: {problem}. The file was left as it is. {}",
        path.display(), cure_for_damage(*line)
    )]
    Damaged {
        /// The journal.
        path: PathBuf,
        /// The line, from 1.
        line: u64,
        /// What is wrong with it.
        problem: String,
    },
    /// The file is a controller's, and holds no run.
    #[error("{} is an audit log of the controller, and no run's journal: `retrial report` and `retrial replay` read it", .0.display())]
    Audit(PathBuf),
    /// A later release wrote the file.
    #[error("the journal {} has format {format}, and this retrial reads up to {FORMAT}: upgrade retrial", path.display())]
    Newer {
        /// The journal.
        path: PathBuf,
        /// Its version.
        format: u32,
    },
}

/// The advice never destroys data, since the file may be a healthy one of another kind.
fn cure_for_damage(line: u64) -> String {
    match line - 1 {
        0 => "If it is no journal, name a run's state folder. If it is, restore it from a copy".to_owned(),
        whole => format!(
            "Restore it from a copy. Or move it to a safe place and put a copy of its first {whole} lines where it \
             was: --resume then repeats what the rest recorded"
        ),
    }
}
