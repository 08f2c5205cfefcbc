use std::fs;

use jiff::Timestamp;
use retrial_core::{answer::Action, decision::decide};
use serde_json::Value;

use crate::{
    explain::Snapshot,
    observe::{Observation, PodRules, Verdict},
};

#[test]
fn any_pod_is_refused_or_judged_and_no_later_state_changes_its_verdict() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/pods")).unwrap();
    let mut files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    files.sort();
    let pods = files.iter().map(|file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap());

    let (rules, now, mut earlier) = (PodRules::default(), Timestamp::UNIX_EPOCH, Value::Null);
    retrial_fuzz::trees(pods.collect(), |pod| {
        let Ok(alone) = Snapshot::of(pod, None) else { return false };
        if let Some(Verdict::Failed(failure)) = alone.observation.verdict() {
            assert!(failure.reason.is_some() || failure.exit_status.is_some(), "{failure:?} says nothing");
            decide(&alone.case(failure.clone()), &Ok(Action::Retry.into()));
        }

        let mut first = Snapshot::after(&Observation::default(), pod, now, &rules).unwrap();
        let mut later = std::mem::replace(&mut earlier, pod.clone());
        if later["metadata"].is_object() {
            later["metadata"]["uid"] = pod["metadata"]["uid"].clone();
            let second = Snapshot::after(&first.observation, &later, Timestamp::MAX, &rules).unwrap();
            let [before, after] = [&first, &second].map(|state| state.observation.verdict());
            assert!(before.is_none() || before == after, "{before:?} became {after:?} by {later}");
        }
        first.vanish(now, &rules);
        assert!(first.observation.verdict().is_some());
        true
    });
}
