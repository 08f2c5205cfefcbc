//! The order of the ready tasks.

use std::collections::{BTreeSet, HashMap};

use crate::graph::TaskId;

#[derive(Debug)]
pub(super) struct Queue {
    groups: Vec<GroupQueue>,
    /// The first task of each group that has one.
    heads: BTreeSet<Head>,
    startup_failures: Vec<u32>,
    turns: HashMap<usize, u32>,
}

/// The ready tasks of one group.
#[derive(Debug, Clone, Default)]
struct GroupQueue {
    /// By start-up failures, then in the file's order.
    tasks: BTreeSet<(u32, TaskId)>,
    failures_since_start: u32,
}

/// The order of the fields is the order of the queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    group_failures: u32,
    task_failures: u32,
    task: TaskId,
    group: usize,
}

impl Queue {
    pub(super) fn new(groups: usize, tasks: usize) -> Self {
        Self {
            groups: vec![GroupQueue::default(); groups],
            heads: BTreeSet::new(),
            startup_failures: vec![0; tasks],
            turns: HashMap::new(),
        }
    }

    pub(super) fn insert(&mut self, group: usize, task: TaskId) {
        let key = (self.startup_failures[task], task);
        self.change(group, |ready| _ = ready.tasks.insert(key));
    }

    pub(super) fn remove(&mut self, group: usize, task: TaskId) {
        let key = (self.startup_failures[task], task);
        self.change(group, |ready| _ = ready.tasks.remove(&key));
    }

    /// `task` must not be in the queue, since this changes its key.
    pub(super) fn note_start(&mut self, group: usize, task: TaskId, started: bool) {
        self.startup_failures[task] = self.startup_failures[task].saturating_add((!started).into());
        self.change(group, |ready| {
            ready.failures_since_start = if started { 0 } else { ready.failures_since_start.saturating_add(1) }
        });
    }

    pub(super) fn first(&self) -> Option<TaskId> {
        self.heads.first().map(|head| head.task)
    }

    /// Gives a group its turn, and returns its first task.
    pub(super) fn turn(&mut self, random: u64) -> Option<TaskId> {
        let mut random = fastrand::Rng::with_seed(random);
        // Ties are broken at random, weighted by ready tasks, so that fifty broken groups of one task do not crowd out
        // a good group of 200. The least exponential draw has those odds, and positive floats sort as their bits do.
        let mut draw = |group: usize| (-random.f64().ln() / self.groups[group].tasks.len() as f64).to_bits();
        let rank = |head: &&Head| (self.turns.get(&head.group).copied(), head.group_failures, draw(head.group));
        let head = *self.heads.iter().min_by_key(rank)?;
        *self.turns.entry(head.group).or_default() += 1;
        Some(head.task)
    }

    pub(super) fn restart_rotation(&mut self) {
        self.turns.clear();
    }

    fn change(&mut self, group: usize, change: impl FnOnce(&mut GroupQueue)) {
        let head = |ready: &GroupQueue| {
            let &(task_failures, task) = ready.tasks.first()?;
            Some(Head { group_failures: ready.failures_since_start, task_failures, task, group })
        };
        let ready = &mut self.groups[group];
        if let Some(head) = head(ready) {
            self.heads.remove(&head);
        }
        change(ready);
        self.heads.extend(head(ready));
    }
}
