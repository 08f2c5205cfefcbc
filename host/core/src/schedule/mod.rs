//! Which task is next.

use std::{collections::BTreeSet, time::Instant};

use serde::{Deserialize, Serialize};

use crate::graph::{Graph, TaskId, Waiters};

mod queue;
#[cfg(test)]
mod tests;

use queue::Queue;

/// How a task ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// A launch of it succeeded.
    Succeeded,
    /// The decision was `finish` or `terminate`.
    Failed,
    /// The decision was `ignore`.
    Ignored,
    /// A need did not succeed.
    Skipped,
    /// The run stopped first.
    Cancelled,
}

impl Status {
    /// All five.
    pub const ALL: [Self; 5] = [Self::Succeeded, Self::Failed, Self::Ignored, Self::Skipped, Self::Cancelled];

    /// The name in messages and JSON.
    pub fn name(self) -> &'static str {
        crate::text::variant_name(&self)
    }
}

/// Where a task is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It waits for its needs.
    Blocked,
    /// It waits out the delay of a retry.
    Delayed(Instant),
    /// It waits for its turn.
    Ready,
    /// It has a launch.
    Active,
    /// It has ended.
    Ended(Status),
}

/// The state of every task of a run.
#[derive(Debug)]
pub struct Schedule {
    graph: Graph,
    states: Vec<State>,
    unmet_needs: Vec<u32>,
    groups: Vec<Remainder>,
    queue: Queue,
    delayed: BTreeSet<(Instant, TaskId)>,
    active: usize,
    ended: [usize; Status::ALL.len()],
}

#[derive(Debug, Clone, Copy)]
struct Remainder {
    open: usize,
    all_succeeded: bool,
}

impl Schedule {
    /// Starts each task in the state given for it: `Blocked`, unless an earlier run got further.
    /// Also returns the tasks that are skipped from the start.
    pub fn new(graph: Graph, state_of: impl Fn(TaskId) -> State) -> (Self, Vec<TaskId>) {
        let (tasks, groups) = (graph.task_count(), graph.group_count());
        let mut unmet_needs = vec![0; tasks];
        for waiters in graph.after_group.iter().chain(graph.after_task.values()).flatten() {
            unmet_needs[waiters.tasks.clone()].iter_mut().for_each(|unmet| *unmet += 1);
        }
        let mut schedule = Self {
            states: vec![State::Blocked; tasks],
            unmet_needs,
            groups: (0..groups)
                .map(|group| Remainder { open: graph.tasks_of(group).len(), all_succeeded: true })
                .collect(),
            queue: Queue::new(groups, tasks),
            delayed: BTreeSet::new(),
            active: 0,
            ended: Default::default(),
            graph,
        };
        let mut ended = Vec::new();
        for task in 0..tasks {
            let state = state_of(task);
            let is_free = state == State::Blocked && schedule.unmet_needs[task] == 0;
            schedule.set(task, if is_free { State::Ready } else { state });
            if let State::Ended(status) = state {
                ended.push((task, status));
            }
        }
        let empty = (0..groups).filter(|&group| schedule.groups[group].open == 0);
        for waiters in empty.flat_map(|group| schedule.graph.after_group[group].clone()).collect::<Vec<_>>() {
            schedule.meet(waiters);
        }
        let skipped = schedule.spread(ended);
        (schedule, skipped)
    }

    /// Whether a task is ready, once the delays that are over by `now` are lifted.
    pub fn has_ready(&mut self, now: Instant) -> bool {
        while let Some(&(_, task)) = self.delayed.first().filter(|(until, _)| *until <= now) {
            self.set(task, State::Ready);
        }
        self.queue.first().is_some()
    }

    /// When the first delay ends.
    pub fn next_delay_end(&self) -> Option<Instant> {
        self.delayed.first().map(|(until, _)| *until)
    }

    /// Activates the first ready task: in the file's order, but after those with fewer start-up failures.
    pub fn take_next(&mut self) -> Option<TaskId> {
        self.queue.first().inspect(|&task| self.set(task, State::Active))
    }

    /// Activates a task of the group that has had the fewest turns. `random` breaks ties, so that
    /// broken groups cannot hold up the rest by their place in the file.
    pub fn take_in_rotation(&mut self, random: u64) -> Option<TaskId> {
        self.queue.turn(random).inspect(|&task| self.set(task, State::Active))
    }

    /// Forgets whose turn it was.
    pub fn restart_rotation(&mut self) {
        self.queue.restart_rotation();
    }

    /// Notes whether an active task's launch started.
    pub fn note_start(&mut self, task: TaskId, started: bool) {
        debug_assert_eq!(self.states[task], State::Active);
        self.queue.note_start(self.graph.place_of(task).0, task, started);
    }

    /// Makes an active task wait for another launch, and first until `until`.
    pub fn requeue(&mut self, task: TaskId, until: Option<Instant>) {
        self.set(task, until.map_or(State::Ready, State::Delayed));
    }

    /// Activates a waiting task out of turn: its launch turned out to exist.
    pub fn activate(&mut self, task: TaskId) {
        self.set(task, State::Active);
    }

    /// Ends a task, and returns those that are skipped for it.
    pub fn end(&mut self, task: TaskId, status: Status) -> Vec<TaskId> {
        self.set(task, State::Ended(status));
        self.spread(vec![(task, status)])
    }

    /// Cancels every task that is neither active nor ended.
    pub fn cancel_waiting(&mut self) {
        for task in 0..self.states.len() {
            if !matches!(self.states[task], State::Active | State::Ended(_)) {
                self.set(task, State::Ended(Status::Cancelled));
            }
        }
    }

    /// Where a task is.
    pub fn state(&self, task: TaskId) -> State {
        self.states[task]
    }

    /// How many tasks have a launch.
    pub fn active(&self) -> usize {
        self.active
    }

    /// How many tasks ended in this way.
    pub fn ended(&self, status: Status) -> usize {
        self.ended[status as usize]
    }

    /// How many tasks have not ended.
    pub fn open(&self) -> usize {
        self.states.len() - self.ended.iter().sum::<usize>()
    }

    /// Every change of state passes here, which keeps the queue and the counts in step with it.
    fn set(&mut self, task: TaskId, state: State) {
        let group = self.graph.place_of(task).0;
        match std::mem::replace(&mut self.states[task], state) {
            State::Blocked => {}
            State::Delayed(until) => _ = self.delayed.remove(&(until, task)),
            State::Ready => self.queue.remove(group, task),
            State::Active => self.active -= 1,
            State::Ended(status) => self.ended[status as usize] -= 1,
        }
        match state {
            State::Blocked => {}
            State::Delayed(until) => _ = self.delayed.insert((until, task)),
            State::Ready => self.queue.insert(group, task),
            State::Active => self.active += 1,
            State::Ended(status) => self.ended[status as usize] += 1,
        }
    }

    /// Frees or skips the tasks that wait for those that have ended, and returns the skipped ones.
    fn spread(&mut self, mut ended: Vec<(TaskId, Status)>) -> Vec<TaskId> {
        let mut skipped = Vec::new();
        while let Some((task, status)) = ended.pop() {
            let (met, broken) = self.waiters_after(task, status);
            met.into_iter().for_each(|waiters| self.meet(waiters));
            for task in broken.into_iter().flat_map(|waiters| waiters.tasks) {
                if self.states[task] == State::Blocked {
                    self.set(task, State::Ended(Status::Skipped));
                    ended.push((task, Status::Skipped));
                    skipped.push(task);
                }
            }
        }
        skipped
    }

    /// The needs that the end of a task meets, and those that it breaks.
    fn waiters_after(&mut self, task: TaskId, status: Status) -> (Vec<Waiters>, Vec<Waiters>) {
        if status == Status::Cancelled {
            return Default::default();
        }
        let succeeded = status == Status::Succeeded;
        let index = self.graph.place_of(task).0;
        let group = &mut self.groups[index];
        let is_first_blemish = !succeeded && group.all_succeeded;
        *group = Remainder { open: group.open - 1, all_succeeded: group.all_succeeded && succeeded };

        let of_task = self.graph.after_task.get(&task).into_iter().flatten().cloned();
        let (mut met, mut broken): (Vec<_>, Vec<_>) = of_task.partition(|waiters| succeeded || waiters.partial);
        let of_group = self.graph.after_group[index].iter();
        if is_first_blemish {
            broken.extend(of_group.clone().filter(|waiters| !waiters.partial).cloned());
        }
        if group.open == 0 {
            met.extend(of_group.filter(|waiters| group.all_succeeded || waiters.partial).cloned());
        }
        (met, broken)
    }

    fn meet(&mut self, waiters: Waiters) {
        for task in waiters.tasks {
            self.unmet_needs[task] -= 1;
            if self.unmet_needs[task] == 0 && self.states[task] == State::Blocked {
                self.set(task, State::Ready);
            }
        }
    }
}
