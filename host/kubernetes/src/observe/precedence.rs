//! Weighs what the containers say against what was done to the pod.

use std::time::Duration;

use retrial_core::{
    failure::{Class, Failure},
    reason,
};

use super::{
    Observation, Verdict,
    disruption::{self, Warning},
    ending::{self, Ending},
    timers::Timers,
    view::View,
};

/// How long the phase may lag behind the containers.
const PHASE_LAG: Duration = Duration::from_secs(10);

impl Observation {
    /// The verdict on a pod that has ended or was taken away, unless a better one is about to show.
    pub(super) fn weigh(&mut self, view: &View, timers: &mut Timers) -> Option<Verdict> {
        let ending = ending::of(view);
        if let Some(stop) = disruption::by_kubelet(view, self.started, self.startup.why().as_deref()) {
            let in_time = ending.filter(|ending| disruption::beat_the_deadline(view, ending.at));
            return Some(in_time.map_or_else(|| view.interrupted_by(stop), |ending| ending.verdict));
        }
        if let Some((verdict, since)) = &self.provisional {
            return (self.is_ended_or_deleted(view) || timers.is_over(*since, PHASE_LAG)).then(|| verdict.clone());
        }
        if ending.is_none() && self.awaits_last_status(view, timers) {
            return None;
        }
        if let Some(failure) = self.interruption(view, ending.as_ref()) {
            return Some(view.interrupted_by(failure));
        }
        let Some(ending) = ending else { return by_phase(view) };
        // The kubelet may report the containers that it stopped before it says why, which it does
        // with the phase. It stops them all, so one that still runs shows an ordinary end.
        if !self.is_ended_or_deleted(view) && !view.has_running_container() && !timers.is_over(timers.now(), PHASE_LAG)
        {
            self.provisional = Some((ending.verdict, timers.now()));
            return None;
        }
        Some(ending.verdict)
    }

    fn is_ended_or_deleted(&self, view: &View) -> bool {
        view.is_terminal() || self.deletion.is_some()
    }

    /// Whether the pod is being deleted, and its node may yet say how it ended.
    fn awaits_last_status(&self, view: &View, timers: &mut Timers) -> bool {
        let deletion = self.deletion.as_ref().filter(|_| !view.is_terminal() && view.node().is_some());
        deletion.is_some_and(|deletion| !timers.is_over(deletion.seen, deletion.patience))
    }

    /// The failure of a pod that was refused or removed, unless its containers had ended by then.
    fn interruption(&self, view: &View, ending: Option<&Ending>) -> Option<Failure> {
        let warning = self.warning.as_ref().filter(|_| self.is_ended_or_deleted(view));
        let starts = [warning.and_then(|warning| warning.at), self.deletion.as_ref().map(|deletion| deletion.began)];
        if disruption::came_first(ending.and_then(|ending| ending.at), starts.into_iter().flatten().min()) {
            return None;
        }
        // A kill for memory outranks a deletion that gives no reason, but not a disruption that has one.
        let deleted = self.deletion.is_some() && !ending.is_some_and(Ending::is_for_memory);
        let named = disruption::by_pod_reason(view).or_else(|| warning.map(Warning::failure));
        named.or_else(|| deleted.then(disruption::deleted))
    }
}

/// The verdict on a pod whose containers say nothing.
fn by_phase(view: &View) -> Option<Verdict> {
    match view.phase() {
        "Succeeded" => Some(Verdict::Succeeded { run_time: None }),
        "Failed" => Some(Verdict::Failed(Failure::new(Class::Infrastructure, reason::UNKNOWN).saying(view.message()))),
        _ => None,
    }
}
