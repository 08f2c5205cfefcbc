//! Bad nodes: those on which one tenant's tasks keep failing through no fault of their own.
//!
//! Times are seconds since 1970, so that they can be stored.

use serde::{Deserialize, Serialize};

use crate::{case::Case, cause::Cause, failure::Failure, policy::Policy, reason, setup::ChangeKind};

/// A node is bad when this many different tasks fail on it within [`WINDOW`].
pub const TASKS: usize = 3;
/// In seconds.
pub const WINDOW: i64 = 10 * 60;
/// How long a bad node is avoided, in seconds.
pub const AVOIDED_FOR: i64 = 3600;
/// Each bad node adds a line to every pod.
const MOST_NODES: usize = 64;
const MOST_STRIKES: usize = 256;

/// One tenant's view of the nodes. Its JSON is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BadNodes {
    /// The recent failures on nodes that are not avoided, oldest first.
    strikes: Vec<Strike>,
    avoided: Vec<Avoided>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Strike {
    node: String,
    task: String,
    at: i64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Avoided {
    node: String,
    since: i64,
}

impl BadNodes {
    /// Takes in a failure of the task that `task` identifies. Returns the node if this failure makes it bad.
    pub fn on_failure<'a>(&mut self, task: &str, case: &'a Case, now: i64) -> Option<&'a str> {
        let node = case.failure.node.as_deref().filter(|_| heeds(&case.policy) && blames_the_node(&case.failure))?;
        self.avoided.retain(|avoided| avoided.lasts(now));
        if self.avoided.iter().any(|avoided| avoided.node == node) {
            return None;
        }
        self.strikes.retain(|it| now.saturating_sub(it.at) <= WINDOW && (it.node != node || it.task != task));
        push_within(&mut self.strikes, Strike { node: node.to_owned(), task: task.to_owned(), at: now }, MOST_STRIKES);
        if self.strikes.iter().filter(|strike| strike.node == node).count() < TASKS {
            return None;
        }
        self.strikes.retain(|strike| strike.node != node);
        push_within(&mut self.avoided, Avoided { node: node.to_owned(), since: now }, MOST_NODES);
        Some(node)
    }

    /// The nodes that a new launch under this policy should keep away from.
    pub fn to_avoid(&self, policy: &Policy, now: i64) -> Vec<String> {
        let lasting = self.avoided.iter().filter(|avoided| heeds(policy) && avoided.lasts(now));
        lasting.take(MOST_NODES).map(|avoided| avoided.node.clone()).collect()
    }
}

impl Avoided {
    fn lasts(&self, now: i64) -> bool {
        now.abs_diff(self.since) < AVOIDED_FOR.unsigned_abs()
    }
}

/// Says for people that a node has become bad. `whose` says which pods are moved.
pub fn announcement(node: &str, whose: &str) -> String {
    let (window, pause) = (WINDOW / 60, AVOIDED_FOR / 60);
    format!(
        "Node {node} failed {TASKS} different tasks within {window} minutes. For {pause} minutes, new pods of {whose} \
         prefer other nodes"
    )
}

fn push_within<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(most));
}

fn heeds(policy: &Policy) -> bool {
    policy.remember && !policy.forbidden_changes.contains(&ChangeKind::AvoidNodes)
}

/// False for a pod that someone chose to stop: by a drain, a preemption, a shutdown, a deadline or a queue such as Kueue.
fn blames_the_node(failure: &Failure) -> bool {
    const CHOSEN: [&str; 7] = [
        "EvictionByEvictionAPI",
        reason::DELETED,
        "DeletionByPodGC",
        "Shutdown",
        "TerminationByKubelet",
        "DeadlineExceeded",
        reason::TOO_LARGE,
    ];
    let name = failure.reason.as_deref().unwrap_or_default();
    let was_chosen = CHOSEN.contains(&name) || ["Preempt", "Kueue", "Workload"].iter().any(|word| name.contains(word));
    failure.cause == Some(Cause::Hardware) || (failure.aborted() && !was_chosen)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::Class;

    fn on(node: &str, mut failure: Failure) -> Case {
        failure.node = Some(node.into());
        Case::new("task", failure)
    }

    fn evicted(node: &str) -> Case {
        on(node, Failure::new(Class::Infrastructure, "Evicted"))
    }

    /// The nodes that are avoided after these failures, each of a task at a time.
    fn avoided(case: &Case, failures: &[(&str, i64)], now: i64) -> Vec<String> {
        let mut nodes = BadNodes::default();
        failures.iter().for_each(|(task, at)| _ = nodes.on_failure(task, case, *at));
        nodes.to_avoid(&Policy::default(), now)
    }

    const THREE: [(&str, i64); 3] = [("a", 0), ("b", 1), ("c", 600)];

    #[test]
    fn three_different_tasks_in_ten_minutes_make_a_node_bad_for_an_hour() {
        assert_eq!(avoided(&evicted("n"), &THREE, 4199), ["n"]);
        assert!(avoided(&evicted("n"), &THREE, 4200).is_empty());
        assert!(avoided(&evicted("n"), &[("a", 0), ("b", 1), ("c", 601)], 601).is_empty());
        assert!(avoided(&evicted("n"), &[("a", 0), ("b", 1), ("a", 2), ("b", 3)], 3).is_empty());
    }

    #[test]
    fn only_what_shows_a_sick_node_counts() {
        let counts = |failure| !avoided(&on("n", failure), &THREE, 600).is_empty();
        let aborted = |name| Failure::new(Class::Infrastructure, name);
        for name in ["Evicted", "NodeLost", "UnexpectedAdmissionError", "OutOfnvidia.com/gpu", "StartTimeout"] {
            assert!(counts(aborted(name)), "{name}");
        }
        for name in ["EvictionByEvictionAPI", "Deleted", "PreemptionByScheduler", "Preempting", "StoppedByKueue"] {
            assert!(!counts(aborted(name)), "{name}");
        }
        assert!(counts(Failure { cause: Some(Cause::Hardware), ..Failure::from_exit(1) }));
        assert!(!counts(Failure::from_exit(1)) && !counts(Failure::from_exit(137)));
    }

    #[test]
    fn a_task_that_remembers_nothing_neither_marks_a_node_nor_is_moved() {
        let (mut nodes, mut case) = (BadNodes::default(), evicted("n"));
        assert_eq!(THREE.map(|(task, at)| nodes.on_failure(task, &case, at)), [None, None, Some("n")]);
        case.policy.remember = false;
        assert!(nodes.to_avoid(&case.policy, 600).is_empty() && avoided(&case, &THREE, 600).is_empty());
        let forbidding = Policy { forbidden_changes: vec![ChangeKind::AvoidNodes], ..Policy::default() };
        assert!(nodes.to_avoid(&forbidding, 600).is_empty());
    }

    #[test]
    fn an_outage_of_many_nodes_keeps_the_list_short() {
        let mut nodes = BadNodes::default();
        for (number, task) in (0..1000).flat_map(|number| ["a", "b", "c"].map(|task| (number, task))) {
            nodes.on_failure(task, &evicted(&format!("n{number}")), 0);
        }
        let avoided = nodes.to_avoid(&Policy::default(), 0);
        assert_eq!((avoided.len(), avoided.last().unwrap().as_str()), (64, "n999"));
    }
}
