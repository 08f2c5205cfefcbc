//! Starts a run from its record, which for a new run is empty.

use std::{collections::HashMap, sync::Arc, time::Instant};

use retrial_core::{graph::TaskId, schedule::Schedule};
use tokio::{sync::mpsc, task::JoinSet};

use super::{Journal, Message, OpenLaunch, Phase, Run, Settings, resume};
use crate::{
    backend::{Adoption, Launch},
    gate::RecordingGate,
    journal::{self, Fact},
    plan::Group,
    record::{Lessons, Task},
};

impl<'a> Run<'a> {
    pub(super) fn begin(
        settings: Settings,
        mut journal: Journal<'a>,
        earlier: Lessons,
        sender: mpsc::UnboundedSender<Message>,
    ) -> Result<Self, journal::Error> {
        let plan = settings.plan.clone();
        let states = resume::record_plan(&settings, &mut journal)?;
        let tasks = journal.record.tasks().zip(plan.tasks()).enumerate();
        let open: HashMap<_, _> =
            tasks.filter_map(|(id, (task, (group, index)))| Some((id, adopted(task, group, index)?))).collect();
        let dropped = journal.record.dropped_tasks().filter(|task| task.open_launch().is_some());
        for task in dropped.map(|task| task.name.to_string()).collect::<Vec<_>>() {
            journal.write(Fact::Cancelled { task })?;
        }

        let (schedule, skipped) = Schedule::new(plan.graph.clone(), |task| states[task]);
        let mut run = Self {
            gate: RecordingGate::new(settings.backoff.clone(), fastrand::u64(..)),
            group_errors: plan.groups.iter().map(|group| journal.record.group_errors(&group.name)).collect(),
            running: open.values().filter(|open| matches!(open.phase, Phase::Running)).count(),
            settings,
            journal,
            schedule,
            open,
            defaults: HashMap::new(),
            stop: None,
            troubles: Vec::new(),
            chores: JoinSet::new(),
            removals: 0,
            sender,
        };
        run.record_skipped(skipped)?;
        run.take_over_lessons(earlier)?;
        run.settings.backend.begin(run.open.iter().map(|(&task, open)| run.adoption(task, open)).collect());
        Ok(run)
    }

    fn adoption(&self, task: TaskId, open: &OpenLaunch) -> Adoption {
        let created = !matches!(open.phase, Phase::Queued);
        Adoption { launch: open.launch.clone(), reporter: self.reporter(task, &open.launch), created }
    }
}

fn adopted(task: &Task, group: &Arc<Group>, index: usize) -> Option<OpenLaunch> {
    let recorded = task.open_launch()?;
    let phase = match (recorded.created_at, recorded.started_at) {
        (None, _) => Phase::Queued,
        (_, None) => Phase::Starting { stuck: false },
        _ => Phase::Running,
    };
    let launch = Arc::new(Launch::new(recorded.name.clone(), group.clone(), index, task.standing()));
    Some(OpenLaunch { launch, phase, pass: None, node: recorded.node.clone(), since: Instant::now() })
}
