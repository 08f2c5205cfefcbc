use std::time::Duration;

use super::{Status::*, *};
use crate::graph::tests::graph;

fn schedule(groups: &[&str]) -> Schedule {
    Schedule::new(graph(groups).unwrap(), |_| State::Blocked).0
}

fn take_all(schedule: &mut Schedule) -> Vec<TaskId> {
    std::iter::from_fn(|| schedule.take_next()).collect()
}

#[test]
fn a_need_of_a_group_waits_for_all_of_it_and_a_need_of_an_item_for_that_alone() {
    let mut schedule = schedule(&["align=x,y", "sort=y,x align[item]", "merge align", "one align[x]"]);
    assert_eq!(take_all(&mut schedule), [0, 1]);
    schedule.end(0, Succeeded);
    assert_eq!(take_all(&mut schedule), [3, 5]);
    schedule.end(1, Succeeded);
    assert_eq!(take_all(&mut schedule), [2, 4]);
}

#[test]
fn skipping_spreads_and_stops_at_a_partial_need() {
    let mut schedule = schedule(&["align=x,y", "sort=x,y align[item]", "strict sort", "merge sort?"]);
    take_all(&mut schedule);
    assert_eq!(schedule.end(0, Ignored), [2, 4]);
    schedule.end(1, Succeeded);
    assert_eq!(take_all(&mut schedule), [3]);
    schedule.end(3, Succeeded);
    assert_eq!(take_all(&mut schedule), [5]);
}

#[test]
fn a_need_of_an_empty_group_is_met() {
    assert_eq!(take_all(&mut schedule(&["none=", "after none"])), [0]);
}

#[test]
fn what_an_earlier_run_settled_stands_and_has_its_effect() {
    let states = [State::Ended(Ignored), State::Ended(Succeeded), State::Blocked, State::Blocked];
    let (mut schedule, skipped) = Schedule::new(graph(&["a", "b a", "c a", "d b"]).unwrap(), |task| states[task]);
    assert_eq!((skipped, take_all(&mut schedule)), (vec![2], vec![3]));
    assert_eq!(schedule.state(1), State::Ended(Succeeded));
}

#[test]
fn a_delayed_task_is_ready_when_its_time_has_come() {
    let (mut schedule, now) = (schedule(&["a"]), Instant::now());
    let later = now + Duration::from_secs(5);
    take_all(&mut schedule);
    schedule.requeue(0, Some(later));
    assert_eq!((schedule.has_ready(now), schedule.next_delay_end()), (false, Some(later)));
    assert!(schedule.has_ready(later));
}

#[test]
fn cancelling_leaves_active_tasks_and_skips_nothing() {
    let mut schedule = schedule(&["a", "b", "c a"]);
    schedule.take_next();
    schedule.cancel_waiting();
    assert_eq!((schedule.active(), schedule.ended(Cancelled), schedule.open()), (1, 2, 1));
    assert_eq!(schedule.end(0, Succeeded), [0; 0]);
    assert_eq!(schedule.take_next(), None);
}

#[test]
fn what_fails_to_start_goes_behind_the_rest() {
    let mut schedule = schedule(&["broken=a,b", "good=a,b"]);
    assert_eq!(schedule.take_next(), Some(0));
    schedule.note_start(0, false);
    schedule.requeue(0, None);
    assert_eq!(take_all(&mut schedule), [2, 3, 1, 0]);
}

#[test]
fn in_rotation_every_group_has_a_turn_before_any_has_two() {
    for seed in 0..20 {
        let mut schedule = schedule(&["a=1,2,3", "b=1,2,3", "c=1,2,3"]);
        for round in 0..3 {
            let mut tasks = [0, 1, 2].map(|turn| schedule.take_in_rotation(seed * 3 + turn).unwrap());
            tasks.sort_unstable();
            assert_eq!(tasks, [round, 3 + round, 6 + round]);
        }
    }
}

#[test]
fn in_rotation_a_large_group_is_not_outvoted_by_many_small_ones() {
    let items = (0..200).map(|item| item.to_string()).collect::<Vec<_>>().join(",");
    let groups: Vec<_> = (0..50).map(|number| format!("broken{number}")).chain([format!("good={items}")]).collect();
    let groups: Vec<_> = groups.iter().map(String::as_str).collect();
    let good_first = (0..200).filter(|&seed| schedule(&groups).take_in_rotation(seed) == Some(50)).count();
    assert!(
        (140..180).contains(&good_first),
        "it has four fifths of the tasks, and went first {good_first} times of 200"
    );
}
