//! Keeps each group's lesson in the journal, and gives new tasks its sizes.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use retrial_core::{
    answer::Action,
    case::Standing,
    lesson::{Defaults, Lesson, Remembered},
};

use super::{OpenLaunch, Run};
use crate::{
    backend::Launch,
    journal::{self, Decided, Fact},
    plan::Group,
    record::Lessons,
};

const NO_DEFAULTS: &Defaults = &Defaults::new();

impl Run<'_> {
    /// Records the lessons of the folder's last run, and forgets what the file no longer declares in the same way.
    pub(super) fn take_over_lessons(&mut self, mut earlier: Lessons) -> Result<(), journal::Error> {
        earlier.keep_to(&Some(self.settings.source.to_string_lossy().into_owned()), &self.settings.place);
        earlier.by_group.extend(self.journal.record.lessons.by_group.clone());
        if earlier.by_group.is_empty() {
            return Ok(());
        }
        let plan = self.settings.plan.clone();
        let groups: HashMap<_, _> = plan.groups.iter().map(|group| (&group.name, group)).collect();
        earlier.by_group.into_iter().try_for_each(|(name, mut lesson)| {
            match groups.get(&name) {
                Some(group) => lesson.keep_to(&group.declared()),
                None => lesson = Lesson::default(),
            }
            self.record_lesson(&name, lesson)
        })
    }

    /// Finds out whether a LimitRange still gives what it gave when a lesson was learnt.
    pub(super) async fn ask_for_defaults(&mut self) {
        for group in &self.settings.plan.groups {
            if self.lesson(group).is_some_and(Lesson::rests_on_defaults) {
                let defaults = self.settings.backend.defaults(Launch::first("retrial-check", group.clone())).await;
                self.defaults.insert(group.name.clone(), defaults);
            }
        }
    }

    /// What a task of the group gets when it is first launched.
    pub(super) fn first_standing(&self, group: &Arc<Group>) -> Standing {
        let is_probe = |open: &OpenLaunch| {
            Arc::ptr_eq(&open.launch.group, group) && open.launch.remembered.as_ref().is_some_and(|it| it.is_probe())
        };
        let remembered = self.lesson(group).and_then(|lesson| {
            let may_probe = may_be_retried(group) && !self.open.values().any(is_probe);
            lesson.first_launch(&group.declared(), self.defaults_of(group), &title(group), may_probe)
        });
        remembered.unwrap_or_else(|| Standing::new((*group.setup).clone()))
    }

    pub(super) fn recall(&self, group: &Group) -> Option<Remembered> {
        self.lesson(group)?.recall(&group.declared(), self.defaults_of(group), &title(group))
    }

    /// Records a failure, and what it teaches of sizes and of its node.
    pub(super) fn record_failure(&mut self, group: &Group, decided: Box<Decided>) -> Result<(), journal::Error> {
        let (case, now) = (decided.case.clone(), Timestamp::now().as_second());
        let before = self.journal.record.bad_nodes.to_avoid(&group.policy, now);
        self.journal.write(Fact::Failed(decided))?;
        for node in self.journal.record.bad_nodes.to_avoid(&group.policy, now) {
            if !before.contains(&node) {
                self.journal.write(Fact::NodeAvoided { node })?;
            }
        }
        self.learn(group, |lesson| lesson.on_failure(&case))
    }

    pub(super) fn learn(&mut self, group: &Group, change: impl FnOnce(&mut Lesson)) -> Result<(), journal::Error> {
        let mut lesson = self.lesson(group).cloned().unwrap_or_default();
        change(&mut lesson);
        self.record_lesson(&group.name, lesson)
    }

    fn record_lesson(&mut self, group: &str, lesson: Lesson) -> Result<(), journal::Error> {
        if *self.journal.record.lessons.by_group.get(group).unwrap_or(&Lesson::default()) == lesson {
            return Ok(());
        }
        self.journal.write(Fact::Learned { group: group.to_owned(), lesson })
    }

    fn lesson(&self, group: &Group) -> Option<&Lesson> {
        self.journal.record.lessons.by_group.get(&group.name)
    }

    fn defaults_of(&self, group: &Group) -> &Defaults {
        self.defaults.get(&group.name).unwrap_or(NO_DEFAULTS)
    }
}

fn title(group: &Group) -> String {
    format!("group `{}`", group.name)
}

/// A lost probe runs the task a second time, which its author may have ruled out.
fn may_be_retried(group: &Group) -> bool {
    group.policy.allows_a_retry() && group.strategy.parse().ok().is_none_or(|action: Action| action == Action::Retry)
}
