//! A watch of the test's own, straight on the API server: evidence that owes nothing to retrial.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{Arc, Mutex},
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    runtime::watcher::{Config, Event, watcher},
};
use tokio::runtime::Runtime;

use crate::harness::{Namespace, wait_until};

/// Notes the last state of every pod that a namespace ever has.
pub(crate) struct Witness {
    seen: Arc<Mutex<Seen>>,
    _runtime: Runtime,
}

#[derive(Default)]
struct Seen {
    listed: bool,
    by_uid: BTreeMap<String, Pod>,
}

impl Witness {
    pub(crate) fn new(namespace: &Namespace) -> Self {
        let (runtime, client) = super::connect(namespace, "kubeconfig");
        let seen = Arc::<Mutex<Seen>>::default();
        let notes = seen.clone();
        runtime.spawn(async move {
            let mut events = pin!(watcher(Api::<Pod>::default_namespaced(client), Config::default()));
            while let Some(event) = events.next().await {
                let mut notes = notes.lock().unwrap();
                match event {
                    Ok(Event::InitDone) => notes.listed = true,
                    Ok(Event::InitApply(pod) | Event::Apply(pod) | Event::Delete(pod)) => {
                        notes.by_uid.insert(pod.uid().expect("a stored pod has a UID"), pod);
                    }
                    Ok(Event::Init) => {}
                    Err(error) => eprintln!("the witness's watch failed: {error}"),
                }
            }
        });
        wait_until("the witness's first list", || seen.lock().unwrap().listed);
        Self { seen, _runtime: runtime }
    }

    /// How many pods so far, deleted ones included, have each key.
    pub(crate) fn tally<K: Ord>(&self, key: impl Fn(&Pod) -> Option<K>) -> BTreeMap<K, usize> {
        let mut counts = BTreeMap::new();
        for key in self.seen.lock().unwrap().by_uid.values().filter_map(key) {
            *counts.entry(key).or_default() += 1;
        }
        counts
    }

    /// There was one pod of each of these names, and no other pod.
    #[track_caller]
    pub(crate) fn assert_saw_once(&self, names: impl IntoIterator<Item = String>) {
        let expected: BTreeMap<_, _> = names.into_iter().map(|name| (name, 1)).collect();
        let counts = || self.tally(|pod| Some(pod.name_any()));
        wait_until("the witness to see every launch", || counts().len() >= expected.len());
        assert_eq!(counts(), expected, "pods by name");
    }
}
