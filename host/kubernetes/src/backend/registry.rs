//! The pods of one run by name, each with the mailbox of the task that has it.

use std::{
    collections::{HashMap, HashSet, hash_map},
    sync::{Arc, Mutex},
    time::Duration,
};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use retrial_engine::backend::Logs;
use tokio::sync::{mpsc, watch};

use crate::{cluster::Cluster, create::Creator, locked, pod::RUN_LABEL};

/// What a pod's task is told.
pub(super) enum Message {
    /// A create is about to be sent.
    Requested,
    /// The server said that it made the pod.
    Accepted,
    /// The pod as it now is.
    Seen(Arc<Pod>),
    /// The pod as it last was.
    Deleted(Arc<Pod>),
    /// A list lacked the pod.
    Unlisted,
    /// The pod is to be removed.
    Remove { may_exist: bool },
}

/// How the removal of a pod goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Removal {
    Working,
    Stuck,
    Done,
}

/// The ends of the channels that a pod's task holds.
pub(super) struct Mailbox {
    pub messages: mpsc::UnboundedReceiver<Message>,
    pub removal: watch::Sender<Removal>,
}

/// Whether a launch's pod was ever created.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Existence {
    /// Every request so far was refused.
    No,
    /// A reply is outstanding or was lost.
    Possible,
    /// Some pod had its name, and we have yet to see whose.
    Contested,
    /// It was, though it may have gone since.
    Certain,
}

struct Registration {
    messages: mpsc::UnboundedSender<Message>,
    removal: watch::Receiver<Removal>,
    existence: Existence,
    is_being_removed: bool,
}

impl Registration {
    fn new(existence: Existence, is_being_removed: bool) -> (Self, Mailbox) {
        let ((sender, messages), (removal, receiver)) = (mpsc::unbounded_channel(), watch::channel(Removal::Working));
        (Self { messages: sender, removal: receiver, existence, is_being_removed }, Mailbox { messages, removal })
    }

    fn send(&mut self, message: Message) {
        if matches!(message, Message::Seen(_) | Message::Deleted(_)) {
            self.existence = Existence::Certain;
        }
        // A task that has ended has no use for it.
        self.messages.send(message).ok();
    }
}

pub(super) struct Registry {
    pub cluster: Cluster,
    pub creator: Creator,
    /// The run's id.
    pub run: String,
    pub logs: Logs,
    pub creation_timeout: Duration,
    /// Whether the run's pods have been listed yet.
    pub listed: watch::Sender<bool>,
    /// A pod is here for as long as its task runs.
    pods: Mutex<HashMap<String, Registration>>,
}

impl Registry {
    pub(super) fn new(cluster: Cluster, run: &str, logs: Logs, creation_timeout: Duration) -> Self {
        let (creator, (listed, pods)) = (Creator::strict(cluster.clone()), Default::default());
        Self { cluster, creator, run: run.to_owned(), logs, creation_timeout, listed, pods }
    }

    pub(super) fn selector(&self) -> String {
        format!("{RUN_LABEL}={}", self.run)
    }

    pub(super) fn owns(&self, pod: &Pod) -> bool {
        pod.labels().get(RUN_LABEL) == Some(&self.run)
    }

    /// Gives the mailbox for a new task, unless the name has a task already.
    pub(super) fn add_launch(&self, name: &str) -> Option<Mailbox> {
        let mut pods = locked(&self.pods);
        let hash_map::Entry::Vacant(place) = pods.entry(name.to_owned()) else { return None };
        let (registration, mailbox) = Registration::new(Existence::No, false);
        place.insert(registration);
        Some(mailbox)
    }

    /// Sends a pod's state to its task. A pod that has none is a stray, and the result is the mailbox for removing it.
    pub(super) fn send_or_add_stray(&self, pod: &Arc<Pod>) -> Option<Mailbox> {
        match locked(&self.pods).entry(pod.name_any()) {
            hash_map::Entry::Occupied(mut known) => {
                known.get_mut().send(Message::Seen(pod.clone()));
                None
            }
            hash_map::Entry::Vacant(place) => {
                let (registration, mailbox) = Registration::new(Existence::Certain, true);
                place.insert(registration);
                Some(mailbox)
            }
        }
    }

    pub(super) fn send(&self, name: &str, message: Message) {
        if let Some(pod) = locked(&self.pods).get_mut(name) {
            pod.send(message);
        }
    }

    /// None while a pod of the name is being removed.
    pub(super) fn existence(&self, name: &str) -> Option<Existence> {
        locked(&self.pods).get(name).filter(|pod| !pod.is_being_removed).map(|pod| pod.existence)
    }

    /// Records what a request has shown. `Certain` is never taken back.
    pub(super) fn set_existence(&self, name: &str, existence: Existence) {
        if let Some(pod) = locked(&self.pods).get_mut(name).filter(|pod| pod.existence != Existence::Certain) {
            pod.existence = existence;
            if existence == Existence::Certain {
                pod.send(Message::Accepted);
            }
        }
    }

    /// Tells each pod that a new list lacks. The watch has no event for a pod that went while it was broken.
    pub(super) fn compare_with(&self, listed: &HashSet<String>) {
        let mut pods = locked(&self.pods);
        pods.iter_mut().filter(|(name, _)| !listed.contains(*name)).for_each(|(_, pod)| pod.send(Message::Unlisted));
        self.listed.send_replace(true);
    }

    /// Has the pod removed, and returns how that goes.
    pub(super) fn remove(&self, name: &str) -> Option<watch::Receiver<Removal>> {
        let mut pods = locked(&self.pods);
        let pod = pods.get_mut(name)?;
        if !std::mem::replace(&mut pod.is_being_removed, true) {
            pod.send(Message::Remove { may_exist: pod.existence != Existence::No });
        }
        Some(pod.removal.clone())
    }

    pub(super) fn names(&self) -> Vec<String> {
        locked(&self.pods).keys().cloned().collect()
    }

    pub(super) fn forget(&self, name: &str) {
        locked(&self.pods).remove(name);
    }

    /// Closes every mailbox, which ends the tasks.
    pub(super) fn forget_all(&self) {
        locked(&self.pods).clear();
    }
}
