//! What the tasks of one run share: above all, which pod's news goes to which task.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use retrial_engine::backend::{Launch, Logs, Reporter};
use tokio::sync::{mpsc, watch};

use super::{
    follower::Follower,
    removal::{Progress, Removal},
};
use crate::{cluster::Cluster, pod::RUN_LABEL, refusal::Sorter};

/// What a pod's task is told.
pub(super) enum News {
    /// A create is about to be sent.
    Requested,
    /// The server said that it made the pod.
    Accepted,
    /// The pod as it now is.
    Seen(Arc<Pod>),
    /// The pod as it last was.
    Deleted(Arc<Pod>),
    /// A list lacked the pod. That proves nothing, since the pod may be younger than the list.
    Unlisted,
    /// The pod is to be removed.
    Dismissed { may_exist: bool },
}

pub(super) type Inbox = mpsc::UnboundedReceiver<News>;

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

struct Entry {
    news: mpsc::UnboundedSender<News>,
    progress: watch::Receiver<Progress>,
    existence: Existence,
    dismissed: bool,
}

impl Entry {
    fn new(existence: Existence, dismissed: bool) -> (Self, Inbox, watch::Sender<Progress>) {
        let ((news, inbox), (report, progress)) = (mpsc::unbounded_channel(), watch::channel(Progress::Working));
        (Self { news, progress, existence, dismissed }, inbox, report)
    }

    fn tell(&self, news: News) {
        // A task that has ended has no more use for news.
        self.news.send(news).ok();
    }
}

pub(super) struct Run {
    pub cluster: Cluster,
    pub id: String,
    pub logs: Logs,
    pub creation_timeout: Duration,
    /// Whether the run's pods have been listed yet.
    pub listed: watch::Sender<bool>,
    pub sorter: Mutex<Sorter>,
    /// By the pod's name. An entry lasts as long as its task.
    entries: Mutex<HashMap<String, Entry>>,
}

impl Run {
    pub(super) fn new(cluster: Cluster, id: &str, logs: Logs, creation_timeout: Duration) -> Self {
        let (listed, sorter, entries) = Default::default();
        Self { cluster, id: id.to_owned(), logs, creation_timeout, listed, sorter, entries }
    }

    pub(super) fn selector(&self) -> String {
        format!("{RUN_LABEL}={}", self.id)
    }

    pub(super) fn owns(&self, pod: &Pod) -> bool {
        pod.labels().get(RUN_LABEL) == Some(&self.id)
    }

    /// Gives the launch a task unless it has one. None while an earlier pod of its name is being removed.
    pub(super) fn enrol(self: &Arc<Self>, launch: &Launch, reporter: Reporter) -> Option<Existence> {
        let mut entries = self.entries();
        let entry = entries.entry(launch.name.clone()).or_insert_with(|| {
            let (entry, inbox, progress) = Entry::new(Existence::No, false);
            tokio::spawn(Follower::new(self.clone(), launch, reporter, inbox, progress).follow());
            entry
        });
        Some(entry.existence).filter(|_| !entry.dismissed)
    }

    /// Records what a request has shown. Certainty is never taken back.
    pub(super) fn note(&self, name: &str, existence: Existence) {
        if let Some(entry) = self.entries().get_mut(name).filter(|entry| entry.existence != Existence::Certain) {
            entry.existence = existence;
            if existence == Existence::Certain {
                entry.tell(News::Accepted);
            }
        }
    }

    pub(super) fn exists(&self, name: &str) -> bool {
        self.entries().get(name).is_some_and(|entry| entry.existence == Existence::Certain)
    }

    pub(super) fn deliver(self: &Arc<Self>, name: &str, news: News) {
        let mut entries = self.entries();
        match (entries.get_mut(name), news) {
            (Some(entry), news) => {
                if matches!(news, News::Seen(_) | News::Deleted(_)) {
                    entry.existence = Existence::Certain;
                }
                entry.tell(news);
            }
            (None, News::Seen(pod)) => {
                tracing::info!(pod = name, "removing a stray pod of this run");
                let (entry, inbox, progress) = Entry::new(Existence::Certain, true);
                entries.insert(name.to_owned(), entry);
                tokio::spawn(Removal::of_stray(self.clone(), pod, inbox, progress).remove(true));
            }
            (None, _) => {}
        }
    }

    /// A watch that starts anew says nothing of the pods that went while it was broken.
    pub(super) fn compare_with(&self, listed: &HashSet<String>) {
        let entries = self.entries();
        entries.iter().filter(|(name, _)| !listed.contains(*name)).for_each(|(_, entry)| entry.tell(News::Unlisted));
        self.listed.send_replace(true);
    }

    /// Has the pod removed, and returns how that goes.
    pub(super) fn dismiss(&self, name: &str) -> Option<watch::Receiver<Progress>> {
        let mut entries = self.entries();
        let entry = entries.get_mut(name)?;
        if !std::mem::replace(&mut entry.dismissed, true) {
            entry.tell(News::Dismissed { may_exist: entry.existence != Existence::No });
        }
        Some(entry.progress.clone())
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.entries().keys().cloned().collect()
    }

    pub(super) fn forget(&self, name: &str) {
        self.entries().remove(name);
    }

    /// Closes every inbox, which ends the tasks.
    pub(super) fn forget_all(&self) {
        self.entries().clear();
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<String, Entry>> {
        crate::locked(&self.entries)
    }
}
