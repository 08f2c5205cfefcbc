use std::{fs, time::Instant};

use jiff::Timestamp;
use retrial_core::{answer::Action, decision::decide, units::duration::LONGEST};
use retrial_engine::backend::Refusal;
use serde_json::{Value, json};

use super::{messages, pod};
use crate::{
    explain::Snapshot,
    observe::{Observation, PodRules, Verdict},
    refusal::{Sorted, Sorter},
    request_error::{Rejection, RequestError},
};

#[test]
fn any_pod_is_refused_or_judged_and_no_later_state_changes_its_verdict() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/pods")).unwrap();
    let mut files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    files.sort();
    let pods = files.iter().map(|file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap());
    let pods: Vec<_> = pods.collect();
    let pairs = pods.iter().zip(pods.iter().cycle().skip(1)).map(|(pod, later)| json!({"pod": pod, "later": later}));

    let (rules, now) = (PodRules::default(), Timestamp::UNIX_EPOCH);
    retrial_fuzz::trees(&pairs.collect::<Vec<_>>(), |given| {
        let pod = &given["pod"];
        let Ok(alone) = Snapshot::of(pod, None) else { return false };
        if let Some(Verdict::Failed(failure)) = alone.observation.verdict() {
            assert!(failure.reason.is_some() || failure.exit_status.is_some(), "{failure:?} says nothing");
            decide(&alone.case(failure.clone()), &Ok(Action::Retry.into()));
        }

        let mut first = Snapshot::after(&Observation::default(), pod, now, &rules).unwrap();
        let mut later = given["later"].clone();
        if later["metadata"].is_object() {
            later["metadata"]["uid"] = pod["metadata"]["uid"].clone();
            let Ok(second) = Snapshot::after(&first.observation, &later, Timestamp::MAX, &rules) else { return false };
            let [before, after] = [&first, &second].map(|state| state.observation.verdict());
            assert!(before.is_none() || before == after, "{before:?} became {after:?} by {later}");
        }
        first.vanish(now, &rules);
        assert!(first.observation.verdict().is_some());
        true
    });
}

/// An input is a reason, a tab and a message. It is tried on a waiting pod, on a failed one, and as a refusal.
#[test]
fn any_message_is_judged_once_and_quoted_within_bounds() {
    let others = [
        "Evicted\tUsage of EmptyDir volume \"scratch\" exceeds the limit \"1Mi\". ",
        "Evicted\tThe node was low on resource: memory. Container main was using 9Mi, request is 1Mi",
        "OutOfcpu\tPod was rejected: Node didn't have enough resource: cpu, requested: 9, used: 0, capacity: 2",
        "Forbidden\tpods \"a\" is forbidden: exceeded quota: q, requested: cpu=2, used: cpu=0, limited: cpu=1,memory=1G",
    ];
    let samples = messages::samples().map(|[reason, _, _, message]| format!("{reason}\t{message}"));
    let patient = PodRules { grace: LONGEST, ..PodRules::default() };

    retrial_fuzz::texts(&samples.chain(others.map(String::from)).collect::<Vec<_>>(), |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let Some((reason, message)) = text.split_once('\t') else { return false };
        let [first, later] = messages::seen(reason, message, &PodRules::default());
        assert!(first.verdict().is_none() || first.verdict() == later.verdict(), "{first:?} became {later:?}");
        assert_eq!(messages::seen(reason, message, &patient)[1].verdict(), None);

        let failed = pod("Failed").because(reason, message).explained();
        assert!(matches!(failed.verdict(), Some(Verdict::Failed(_))), "{failed:?}");
        for seen in [&later, &failed] {
            if let Some(Verdict::Failed(failure)) = seen.verdict() {
                assert!(failure.reason.is_some() && failure.message.as_ref().is_none_or(|said| said.len() <= 2051));
            }
        }

        let rejection = Rejection { code: 403, reason: reason.into(), message: message.into(), retry_after: None };
        match Sorter::default().sort(&RequestError::Rejected(rejection), Instant::now()) {
            Sorted::Exists => assert_eq!(reason, "AlreadyExists"),
            Sorted::Refused(Refusal::Transient(refusal)) => assert!(message.ends_with(&refusal.message)),
            Sorted::Refused(_) => {}
        }
        later.verdict().is_some()
    });
}
