//! Walks up a log from its end, to the error that ended the task.

use super::{
    Cause, Diagnosis,
    line::{self, Meaning},
    lines,
    table::{Budget, Table},
};

/// How many bytes are matched against the table. Stack frames do not count.
const READ: usize = 128 << 10;
/// After more lines of ordinary output than this, the task had got over an error.
const PROGRESS: usize = 15;
/// The same for a transient error, which programs often get over in silence.
const PROGRESS_AFTER_TRANSIENT: usize = 6;
/// An error with no more ordinary lines than this above it can follow from the error before them.
const NEAR: usize = 2;

pub(super) enum Ending {
    Cause(Diagnosis),
    /// The last error is known, and has no cause.
    OtherError,
    Unknown,
}

/// What lies between the current line and the end of the log.
#[derive(Default)]
struct Below {
    /// Lines of ordinary output.
    progress: usize,
    /// An error that stands alone, unless a chain links it to the one above.
    own_error: bool,
    /// `progress` at the last unknown error, and at the last report that something failed.
    error: Option<usize>,
    failed: Option<usize>,
}

impl Below {
    /// Whether an error with this cause can have ended the task.
    fn allows(&self, cause: Cause, killed: bool) -> bool {
        let within = |mark: Option<usize>, lines| mark.is_none_or(|mark| self.progress - mark <= lines);
        let fits = match cause {
            Cause::Transient => {
                !killed && self.progress <= PROGRESS_AFTER_TRANSIENT && self.error.is_none() && within(self.failed, 1)
            }
            _ if killed => self.progress <= NEAR,
            _ => within(self.error, NEAR) && within(self.failed, 2 * NEAR),
        };
        fits && !self.own_error
    }
}

/// `killed` says that a signal ended the task, so that its last lines need not be about its end.
pub(super) fn ending(table: &Table, log: &str, killed: bool) -> Ending {
    let mut budget = Budget(READ);
    let mut gave_up = false;
    let mut meanings = lines::backwards(log).map_while(|text| line::read(table, text, &mut gave_up, &mut budget));
    let mut below = Below::default();
    while let Some(meaning) = meanings.next() {
        match meaning {
            Meaning::Cause(found) if below.allows(found.cause, killed) => return Ending::Cause(found),
            Meaning::After(found) if below.allows(found.cause, killed) => return origin(found, meanings),
            Meaning::Cause(_) | Meaning::After(_) | Meaning::Retry | Meaning::Recovered => break,
            Meaning::NoCause | Meaning::OwnError if killed && below.progress > 0 => break,
            Meaning::NoCause => return Ending::OtherError,
            Meaning::OwnError | Meaning::Progress if below.own_error => break,
            Meaning::OwnError => below.own_error = true,
            Meaning::Chain => below = Below { progress: below.progress, ..Below::default() },
            Meaning::Error => _ = below.error.get_or_insert(below.progress),
            Meaning::Failed => _ = below.failed.get_or_insert(below.progress),
            Meaning::Progress if below.progress == PROGRESS => break,
            Meaning::Progress => below.progress += 1,
            Meaning::Neutral => {}
        }
    }
    if below.own_error { Ending::OtherError } else { Ending::Unknown }
}

/// Looks just above an error that often follows from another, such as a timeout after a peer's crash.
fn origin(found: Diagnosis, above: impl Iterator<Item = Meaning>) -> Ending {
    // A peer's crash is further up, since every other rank reports the loss.
    let mut reach = if found.cause == Cause::Transient { PROGRESS } else { 0 };
    for meaning in above {
        match meaning {
            Meaning::Cause(first) | Meaning::After(first)
                if ![found.cause, Cause::Transient].contains(&first.cause) =>
            {
                return Ending::Cause(first);
            }
            Meaning::NoCause | Meaning::OwnError => return Ending::OtherError,
            Meaning::Cause(_) | Meaning::Retry | Meaning::Recovered => break,
            Meaning::Progress if reach == 0 => break,
            Meaning::Progress => reach -= 1,
            _ => {}
        }
    }
    Ending::Cause(found)
}
