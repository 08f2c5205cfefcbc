//! SIGKILL at seeded moments, each followed by a resume.

use std::{
    collections::{BTreeSet, HashMap},
    thread,
    time::Duration,
};

use rustix::process::Signal;

use super::{assert_ends_whole, journal, recorded, seed, workload};
use crate::{
    harness::{Namespace, Running},
    proxy::{Fault, Kind, Proxy, Witness},
};

const KILLS: usize = 50;
/// Before each resume the file grows to have this many tasks left: more than can end before the next kill.
const TASKS_LEFT: usize = 12;

/// By the clock alone nearly every kill would find retrial idle, so most are aimed at a phase of a launch.
#[derive(Debug, Clone, Copy)]
enum Moment {
    /// Up to a second after the process began: in its checks, its resume or its work.
    Any,
    /// While the proxy holds such a request back from the server.
    Unsent(Kind),
    /// While the proxy holds the server's reply to one.
    Unanswered(Kind),
    /// Just after the journal got such a record.
    Recorded(&'static str),
}

const MOMENTS: [Moment; 10] = [
    Moment::Any,
    Moment::Any,
    Moment::Unsent(Kind::Create),
    Moment::Unanswered(Kind::Create),
    Moment::Recorded("created"),
    Moment::Recorded("started"),
    Moment::Unsent(Kind::Log),
    Moment::Recorded("failed"),
    Moment::Unsent(Kind::Delete),
    Moment::Unanswered(Kind::Delete),
];

impl Moment {
    /// Starts a run, and returns it when the moment has come.
    fn reach(self, namespace: &Namespace, proxy: &Proxy, start: impl FnOnce() -> Running) -> Running {
        let held = match self {
            Self::Unsent(kind) => Some((kind, Fault::Held)),
            Self::Unanswered(kind) => Some((kind, Fault::HeldReply)),
            Self::Any | Self::Recorded(_) => None,
        };
        proxy.inject(move |kind| held.filter(|(held, _)| *held == kind).map(|(_, fault)| fault));
        let count = || match self {
            Self::Any => None,
            Self::Unsent(kind) => Some(proxy.fired(kind, Fault::Held)),
            Self::Unanswered(kind) => Some(proxy.fired(kind, Fault::HeldReply)),
            Self::Recorded(fact) => Some(recorded(namespace, fact)),
        };
        let (before, mut run) = (count(), start());
        run.wait_for(&format!("{self:?}"), |_| (before.is_none() || count() > before).then_some(()));
        run
    }
}

/// The type of the last record of each task that has not succeeded.
fn open_phases(namespace: &Namespace) -> Vec<String> {
    let mut last = HashMap::new();
    for entry in journal(namespace) {
        if let Some(task) = entry["task"].as_str().or(entry["case"]["task"].as_str()) {
            last.insert(task.to_owned(), entry["type"].as_str().unwrap().to_owned());
        }
    }
    last.into_values().filter(|fact| fact != "succeeded").collect()
}

#[test]
#[ignore = "needs a cluster"]
fn every_task_ends_and_runs_once_through_fifty_kills() {
    let namespace = Namespace::new();
    let (proxy, witness) = (Proxy::new(&namespace), Witness::new(&namespace));
    let mut random = fastrand::Rng::with_seed(seed());
    let mut moments: Vec<_> = MOMENTS.into_iter().cycle().take(KILLS).collect();
    random.shuffle(&mut moments);
    let resume = |count| proxy.run(&workload(count)).args(["--resume", "--parallel", "4"]).start();

    let (mut count, mut phases) = (0, BTreeSet::new());
    for moment in moments {
        count = recorded(&namespace, "succeeded") + TASKS_LEFT;
        let run = moment.reach(&namespace, &proxy, || resume(count));
        thread::sleep(Duration::from_millis(random.u64(..if matches!(moment, Moment::Any) { 1000 } else { 20 })));
        run.signal(Signal::KILL);
        let killed = run.finish();
        assert_eq!(killed.signal, Some(Signal::KILL.as_raw()), "at {moment:?}\n{killed}");
        assert!(recorded(&namespace, "succeeded") < count, "no work was left at {moment:?}");
        phases.extend(open_phases(&namespace));
    }
    for phase in ["launched", "created", "started", "failed"] {
        assert!(phases.contains(phase), "no kill found a task whose last record is {phase}, only {phases:?}");
    }

    proxy.mend();
    assert_ends_whole(&namespace, &witness, resume(count), count);
}
