mod workloads;

use serde_json::{from_value, json};

use super::*;
use crate::{
    answer::{Action, Answer},
    decision::{Decision, Rule, decide},
    failure::{Class, Failure, Limit, Volume},
    job::{Match, PolicyAction, Terms},
    reason,
    setup::Changes,
};

const GI: u64 = 1 << 30;

/// A group whose tasks declare 1Gi, with the real rules around a strategy that doubles memory.
struct Group {
    lesson: Lesson,
    setup: Setup,
    volumes: BTreeMap<String, Bytes>,
    policy: Policy,
    defaults: Defaults,
}

fn memory(standing: &Standing) -> u64 {
    standing.setup.resources.memory.unwrap().0
}

fn oom() -> Failure {
    Failure { started: true, ..Failure::over(Limit::Memory) }
}

fn too_large() -> Failure {
    Failure::new(Class::Infrastructure, reason::TOO_LARGE)
}

impl Group {
    fn new() -> Self {
        let setup = from_value(json!({"resources": {"memoryBytes": GI}})).unwrap();
        let policy = Policy { max_retries: None, ..Policy::default() };
        Self { lesson: Lesson::default(), setup, volumes: BTreeMap::new(), policy, defaults: Defaults::new() }
    }

    /// One that has learnt that its tasks need 8Gi, from so many of them.
    fn taught(tasks: usize) -> Self {
        let mut group = Self::new();
        (0..tasks).for_each(|_| _ = group.run(5 * GI));
        group
    }

    fn declared(&self) -> Declared {
        Declared::new(&self.setup, self.volumes.clone(), &self.policy)
    }

    fn first(&self, may_probe: bool) -> Standing {
        let first = self.lesson.first_launch(&self.declared(), &self.defaults, "align", may_probe);
        first.unwrap_or_else(|| Standing::new(self.setup.clone()))
    }

    fn case(&self, standing: Standing, failure: Failure) -> Case {
        let remembered = self.lesson.recall(&self.declared(), &self.defaults, "align").map(Box::new);
        Case { standing, remembered, policy: self.policy.clone(), ..Case::new("align", failure) }
    }

    fn answer(&mut self, standing: Standing, failure: Failure, changes: Changes) -> (Decision, Standing) {
        let case = self.case(standing, failure);
        let decision = decide(&case, &Ok(Answer::retry(changes)));
        self.lesson.on_failure(&case);
        let next = case.standing_after(&decision).unwrap();
        (decision, next)
    }

    fn fail(&mut self, standing: Standing, failure: Failure) -> Standing {
        let doubled = json!({"resources": {"memoryBytes": 2 * memory(&standing)}});
        self.answer(standing, failure, from_value(doubled).unwrap()).1
    }

    fn succeed(&mut self, standing: &Standing) {
        self.lesson.on_success(&self.declared(), standing);
    }

    /// The sizes of a task's launches, in Gi.
    fn run(&mut self, need: u64) -> Vec<u64> {
        let (mut standing, mut sizes) = (self.first(false), Vec::new());
        loop {
            sizes.push(memory(&standing) / GI);
            if memory(&standing) >= need {
                self.succeed(&standing);
                return sizes;
            }
            standing = self.fail(standing, oom());
        }
    }
}

#[test]
fn the_second_task_starts_with_what_the_first_needed() {
    let mut group = Group::new();
    assert_eq!([5, 5, 1].map(|need| group.run(need * GI)), [vec![1, 2, 4, 8], vec![8], vec![8]]);
    let told = group.first(false).remembered.unwrap().to_string();
    assert_eq!(told, "memory 8Gi in place of 1Gi, remembered from 3 successes of align");
}

#[test]
fn a_task_killed_below_the_lesson_goes_straight_to_it_and_can_come_back() {
    let (early, mut group) = (Group::new().first(false), Group::taught(1));
    let raised = group.fail(early, oom());
    assert_eq!((memory(&raised), raised.attempt), (8 * GI, 2));
    let back = group.fail(raised, too_large());
    assert_eq!((memory(&back), back.attempt, back.is_grown()), (2 * GI, 2, true));
    assert_eq!(memory(&group.fail(back, oom())), 4 * GI);
}

#[test]
fn any_failure_of_a_probe_is_free_whatever_the_strategy_and_the_job_say() {
    for failure in [oom(), Failure::from_exit(1), Failure::new(Class::Infrastructure, "Evicted")] {
        let group = Group::taught(4);
        let mut case = group.case(group.first(true), failure);
        assert_eq!(memory(&case.standing), 6 * GI);
        let matched = Some(Match { action: PolicyAction::FailJob, detail: String::new() });
        case.job = Some(Terms { backoff_limit: Some(0), matched, ..Terms::default() });
        let decision = decide(&case, &Ok(Action::Terminate.into()));
        let next = case.standing_after(&decision).unwrap();
        assert_eq!((decision.rule, case.is_own(), case.is_for_the_strategy()), (Rule::Remembered, false, false));
        assert_eq!((memory(&next), next.attempt, next.aborts, next.history.len()), (8 * GI, 1, 0, 0));
        assert!(group.case(next, oom()).is_own(), "only the probe itself is free");
    }
}

#[test]
fn a_remembered_size_with_no_room_goes_back_to_the_declared_one_and_is_forgotten() {
    let mut group = Group::taught(1);
    // The strategy's own growth is given up first.
    let grown = group.fail(group.first(false), oom());
    let remembered = group.fail(grown, too_large());
    assert_eq!((memory(&remembered), remembered.is_grown()), (8 * GI, true));
    let declared = group.fail(remembered, too_large());
    assert_eq!((memory(&declared), declared.attempt, declared.aborts, declared.is_grown()), (GI, 2, 0, false));
    assert_eq!(group.run(2 * GI), [1, 2]);
}

#[test]
fn ceilings_and_the_operators_word_bind_a_lesson() {
    let first_with = |change: fn(&mut Group)| {
        let mut group = Group::taught(1);
        change(&mut group);
        memory(&group.first(false)) / GI
    };
    assert_eq!(first_with(|group| group.policy.resource_limits.memory = Some(Bytes(3 * GI))), 3);
    assert_eq!(first_with(|group| group.policy.forbidden_changes = vec![ChangeKind::Memory]), 1);
    assert_eq!(first_with(|group| group.policy.remember = false), 1);
    assert_eq!(first_with(|group| group.policy.per_attempt.memory = Some(Bytes(GI))), 1);
    assert_eq!(first_with(|group| group.setup.resources.memory = Some(Bytes(2 * GI))), 2);
}

#[test]
fn an_amount_by_attempt_teaches_nothing() {
    let mut group = Group::new();
    group.policy.per_attempt.memory = Some(Bytes(GI));
    group.run(5 * GI);
    assert!(group.lesson.is_empty());
}

#[test]
fn a_size_that_came_with_other_changes_teaches_nothing() {
    for (key, change) in [("env", json!({"HEAP": "2g"})), ("nodeSelector", json!({"pool": "large"}))] {
        let mut group = Group::new();
        let changes = from_value(json!({"resources": {"memoryBytes": 2 * GI}, key: change})).unwrap();
        let (_, next) = group.answer(group.first(false), oom(), changes);
        group.succeed(&next);
        assert!(group.lesson.is_empty(), "{key}");
    }
}

#[test]
fn a_strategy_that_doubles_on_any_error_does_not_double_the_lesson_again_and_again() {
    let mut group = Group::new();
    for _ in 0..30 {
        let next = group.fail(group.first(false), Failure::from_exit(104));
        group.succeed(&next);
    }
    assert_eq!(memory(&group.first(false)), 2 * GI);
}

#[test]
fn time_and_a_volume_are_learnt_and_time_is_never_probed() {
    let mut group = Group::new();
    (group.setup.resources.time, group.volumes) =
        (Some(std::time::Duration::from_hours(1)), [("scratch".into(), Bytes(GI))].into());
    let volume = Some(Volume { name: "scratch".into(), size_limit: Bytes(GI) }.into());
    let more = |resources| from_value(json!({"resources": resources})).unwrap();
    let (_, next) = group.answer(group.first(false), Failure::over(Limit::Time), more(json!({"timeMs": 7_200_000})));
    let full = Failure { volume, ..Failure::over(Limit::Disk) };
    let (_, next) = group.answer(next, full, more(json!({"diskBytes": 4 * GI})));
    (0..4).for_each(|_| group.succeed(&next));
    let probe = group.first(true);
    assert_eq!(
        json!(probe.setup),
        json!({"resources": {"memoryBytes": GI, "timeMs": 7_200_000}, "volumes": {"scratch": 3 * GI}})
    );
    assert_eq!(from_value::<Standing>(json!(probe)).unwrap(), probe);
}

#[test]
fn a_lesson_from_a_limit_ranges_default_holds_only_while_that_default_does() {
    let default = |limit| Defaults::from([("memory".into(), Bounds { request: Some(GI), limit: Some(limit) })]);
    let mut group = Group::new();
    let mut admitted = group.first(false);
    (group.setup.resources.memory, admitted.setup.defaults) = (None, default(GI));
    let next = group.fail(admitted, oom());
    group.succeed(&next);
    assert!(group.lesson.rests_on_defaults());
    for (defaults, size) in [(default(GI), Some(Bytes(2 * GI))), (default(16 * GI), None), (Defaults::new(), None)] {
        group.defaults = defaults;
        assert_eq!(group.first(false).setup.resources.memory, size);
    }
}

#[test]
fn an_amount_that_was_not_declared_is_not_learnt() {
    let mut group = Group::new();
    let limited = from_value(json!({"resources": {"timeMs": 1000}})).unwrap();
    let (_, next) = group.answer(group.first(false), Failure::from_exit(1), limited);
    group.succeed(&next);
    assert_eq!(group.first(false).setup, group.setup);
}
