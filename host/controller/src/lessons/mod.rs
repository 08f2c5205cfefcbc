//! Keeps each namespace's lessons in memory, and a copy of each in the cluster for the next leader.
//!
//! While a replica leads, its memory is the truth. Of others' changes to a Lesson it heeds only a deletion.
//! No Job waits for a write, and without the rights or the definition all goes on in memory.

mod object;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher::{Config, Event},
};
use retrial_kubernetes::{
    cluster::{Cluster, Retries},
    locked,
    request_error::RequestError,
};
use serde_json::{Value, json};
use tokio::{
    sync::SetOnce,
    time::{sleep, timeout},
};

pub(crate) use self::object::{BAD_NODES, Subject};
pub use self::object::{Spec, path};
use crate::Context;

/// A namespace that has more loses the least useful one.
const MOST_LESSONS: usize = 500;
/// The least time between two writes of one Lesson.
const BATCH: Duration = Duration::from_secs(1);
/// How long a new leader's Jobs wait for the list of Lessons.
const LIST_TIME: Duration = Duration::from_secs(30);

/// All lessons, by namespace and name.
#[derive(Default)]
pub(crate) struct Lessons {
    entries: Mutex<HashMap<String, HashMap<String, Entry>>>,
    is_listed: SetOnce<()>,
}

#[derive(Default)]
pub(crate) struct Entry {
    pub(crate) spec: Spec,
    /// Alive while a pod probes.
    pub(crate) probe: Weak<()>,
    changed_at: Timestamp,
    is_in_cluster: bool,
    is_unsaved: bool,
    is_being_saved: bool,
}

impl Lessons {
    /// Looks at a lesson, if there is one.
    pub(crate) fn with<T>(&self, namespace: &str, name: &str, look: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        locked(&self.entries).get_mut(namespace)?.get_mut(name).map(look)
    }

    /// Changes a lesson. Returns the writes that this calls for, to be run as a task.
    pub(crate) fn change(
        self: &Arc<Self>,
        cluster: &Cluster,
        subject: Subject,
        change: impl FnOnce(&mut Spec),
    ) -> Option<BoxFuture<'static, ()>> {
        let (mut all, namespace) = (locked(&self.entries), cluster.namespace());
        let known = all.get(namespace).and_then(|entries| entries.get(&subject.name));
        let before = known.map(|entry| entry.spec.clone()).unwrap_or_default();
        let mut spec = before.clone();
        change(&mut spec);
        if spec == before {
            return None;
        }
        let entries = all.entry(namespace.to_owned()).or_default();
        let evicted = make_room(entries, &subject.name);
        let entry = entries.entry(subject.name.clone()).or_default();
        (entry.spec, entry.changed_at) = (Spec { of: subject.title.clone(), ..spec }, Timestamp::now());
        // Most Jobs run as declared, and are not worth an object each.
        entry.is_unsaved = entry.is_in_cluster || !subject.is_one_job() || entry.has_grown();
        let saves = entry.is_unsaved && self.is_listed.initialized() && !entry.is_being_saved;
        entry.is_being_saved |= saves;
        let (lessons, cluster) = (self.clone(), cluster.clone());
        let has_writes = saves || evicted.is_some();
        let writes = async move {
            if let Some(name) = evicted {
                let (path, options) = (path_of(&cluster, &name), json!({}));
                Retries::briefly(|| cluster.delete(&path, &options)).await.ok();
            }
            if saves {
                lessons.save(&cluster, &subject).await;
            }
        };
        has_writes.then(|| writes.boxed())
    }

    /// Drops a lesson from memory. The garbage collector deletes its object, if it has one.
    pub(crate) fn drop_entry(&self, namespace: &str, name: &str) {
        let mut all = locked(&self.entries);
        if all.get_mut(namespace).is_some_and(|entries| entries.remove(name).is_some() && entries.is_empty()) {
            all.remove(namespace);
        }
    }

    /// Writes the lesson until the cluster has its latest state.
    async fn save(&self, cluster: &Cluster, subject: &Subject) {
        let (namespace, name) = (cluster.namespace(), &subject.name);
        let take_unsaved = |entry: &mut Entry| {
            entry.is_being_saved = std::mem::take(&mut entry.is_unsaved);
            entry.is_being_saved.then(|| (subject.object(&entry.spec), entry.is_in_cluster))
        };
        while let Some((object, is_in_cluster)) = self.with(namespace, name, take_unsaved).flatten() {
            match Retries::briefly(|| write(cluster, name, &object, is_in_cluster)).await {
                Ok(_) => _ = self.with(namespace, name, |entry| entry.is_in_cluster = true),
                // Someone has deleted it, to have it forgotten.
                Err(error) if error.code() == Some(404) && is_in_cluster => self.drop_entry(namespace, name),
                Err(RequestError::Rejected(rejection)) if rejection.is_namespace_going() => {}
                Err(error) => tracing::warn!(namespace, lesson = name, "cannot save a Lesson: {error}"),
            }
            sleep(BATCH).await;
        }
    }

    /// Ends once the Lessons are listed, or it is clear that they will not be soon.
    pub(crate) async fn listed(&self, Context { cluster, settings, .. }: &Context) {
        let first = format!("{}?limit=1", path(settings.namespace.as_deref()));
        match cluster.get::<Value>(&first).await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => tracing::warn!(
                "what is learnt is lost when the leader changes, since Lessons cannot be listed ({error}). \
                 Apply the output of `retrial controller manifests` again"
            ),
            _ => _ = timeout(LIST_TIME, self.is_listed.wait()).await,
        }
    }

    /// Runs for ever.
    pub(crate) async fn watch(&self, context: &Context) {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("retrial.dev", "v1alpha1", "Lesson"));
        let api = |client| match &context.settings.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &kind),
            None => Api::all_with(client, &kind),
        };
        let key = |object: &DynamicObject| (object.namespace().unwrap_or_default(), object.name_any());
        let mut listed = HashSet::new();
        let on_event = |event: Event<DynamicObject>| match event {
            Event::Init => listed.clear(),
            Event::InitApply(object) => {
                listed.insert(key(&object));
                self.see(&object);
            }
            Event::InitDone => {
                let listed = std::mem::take(&mut listed);
                for (namespace, entries) in locked(&self.entries).iter_mut() {
                    entries.retain(|name, it| !it.is_in_cluster || listed.contains(&(namespace.clone(), name.clone())));
                }
                self.is_listed.set(()).ok();
            }
            Event::Apply(object) => self.see(&object),
            Event::Delete(object) => self.drop_entry(&key(&object).0, &object.name_any()),
        };
        crate::watch::follow(context, api, Config::default(), on_event).await;
    }

    fn see(&self, object: &DynamicObject) {
        let mut all = locked(&self.entries);
        let entries = all.entry(object.namespace().unwrap_or_default()).or_default();
        if entries.len() < MOST_LESSONS || entries.contains_key(&object.name_any()) {
            let writes = object.managed_fields().iter().filter_map(|write| Some(write.time.as_ref()?.0));
            let changed_at = writes.max().unwrap_or_default();
            let stored = || Entry { spec: Spec::read(&object.data["spec"]), changed_at, ..Entry::default() };
            entries.entry(object.name_any()).or_insert_with(stored).is_in_cluster = true;
        }
    }
}

impl Entry {
    fn has_grown(&self) -> bool {
        self.spec.sizes.shortfalls().next().is_some()
    }
}

/// Drops a lesson if `name` is one too many, and returns its name if the cluster has it.
fn make_room(entries: &mut HashMap<String, Entry>, name: &str) -> Option<String> {
    if entries.len() < MOST_LESSONS || entries.contains_key(name) {
        return None;
    }
    let worth = |(name, entry): &(&String, &Entry)| (*name == BAD_NODES, entry.has_grown(), entry.changed_at);
    let least = entries.iter().min_by_key(worth)?.0.clone();
    entries.remove(&least)?.is_in_cluster.then_some(least)
}

fn path_of(cluster: &Cluster, name: &str) -> String {
    format!("{}/{name}", path(Some(cluster.namespace())))
}

async fn write(cluster: &Cluster, name: &str, object: &Value, is_in_cluster: bool) -> Result<Value, RequestError> {
    if !is_in_cluster {
        match cluster.post(&path(Some(cluster.namespace())), object).await {
            Err(error) if error.code() == Some(409) => {}
            created => return created,
        }
    }
    cluster.patch(&path_of(cluster, name), object).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_namespace_loses_its_oldest_lesson_that_raises_no_size() {
        let grown = json!({"sizes": [
            {"dimension": "memoryBytes", "written": 1, "sufficed": [2], "successes": 1, "wait": 4, "goodProbes": 0},
        ]});
        let entry = |number: usize| Entry {
            spec: if number < 7 { Spec::read(&grown) } else { Spec::default() },
            changed_at: Timestamp::from_second(number as i64).unwrap(),
            is_in_cluster: true,
            ..Entry::default()
        };
        let mut entries: HashMap<_, _> = (1..MOST_LESSONS).map(|number| (number.to_string(), entry(number))).collect();
        assert_eq!(make_room(&mut entries, "new"), None);
        entries.insert(BAD_NODES.into(), Entry::default());
        assert_eq!(make_room(&mut entries, "9"), None);
        assert_eq!(make_room(&mut entries, "new").as_deref(), Some("7"));
        assert_eq!(entries.len(), MOST_LESSONS - 1);
    }
}
