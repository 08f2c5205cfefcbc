//! Reads the messages of runtimes, registries and the kubelet, where the reason alone does not say whose fault it is.
//!
//! Each module has the tables for one step of a pod's start. To add a message, add its pattern to a family there, and
//! the whole message to `observe/tests/messages.tsv`.

use retrial_core::failure::{Class, Failure, Limit};

pub(super) mod image;
pub(super) mod kubelet;
pub(super) mod runtime;
pub(super) mod scheduler;

/// Whose fault a message shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// The node's or the registry's. It may pass, and another node may not have it.
    Platform,
    /// The task's, but someone can mend it while the pod waits.
    Mendable,
    /// The task's, as long as its spec and its image stay as they are.
    Hopeless,
    /// The task's memory limit is too low for it to start.
    Memory,
}

impl Fault {
    /// The task's failure, unless the platform is at fault.
    pub(super) fn failure(self, reason: &str) -> Option<Failure> {
        match self {
            Self::Platform => None,
            Self::Mendable | Self::Hopeless => Some(Failure::new(Class::Configuration, reason)),
            Self::Memory => Some(Failure::over(Limit::Memory)),
        }
    }
}

/// Messages with one meaning. A pattern is in lower case and may match anywhere; `*` stands for any text.
pub(super) struct Family(Fault, pub(super) &'static [&'static str]);

impl Family {
    pub(super) fn has(&self, lowercase: &str) -> bool {
        self.1.iter().any(|pattern| matches(pattern, lowercase))
    }
}

pub(super) fn matches(pattern: &str, lowercase: &str) -> bool {
    pattern.split('*').try_fold(lowercase, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

/// The fault of the first family that has the message. An unknown message is the platform's, since a wait or a retry
/// costs less than giving up on a sound task.
fn fault(table: &[Family], message: &str) -> Fault {
    let message = message.to_lowercase();
    table.iter().find(|family| family.has(&message)).map_or(Fault::Platform, |family| family.0)
}
