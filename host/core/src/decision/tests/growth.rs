//! Retries that are given more.

use super::*;
use crate::{failure::Volume, reason};

fn grow(resources: Resources) -> Answer {
    Answer::retry(Changes { resources, ..Changes::default() })
}

fn killed() -> Failure {
    Failure::from_exit(137)
}

fn with_memory(size: &str, policy: Policy) -> Task {
    let mut task = Task::under(policy);
    task.0.standing.setup.resources = memory(size);
    task
}

#[test]
fn a_launch_that_grew_too_large_goes_back_at_no_cost_and_stays_there() {
    let mut task = with_memory("8Gi", Policy { max_aborts: 0, ..Policy::default() });
    let too_large = || Failure::new(Class::Infrastructure, reason::TOO_LARGE);
    task.check(killed(), grow(memory("16Gi")), "retry as 2 with memory 16Gi, by strategy");
    task.check(killed(), grow(memory("32Gi")), "retry as 3 with memory 32Gi, by strategy");
    task.check(too_large(), Terminate, "retry as 3 with memory 16Gi, by aborted");
    assert_eq!((task.0.standing.aborts, task.0.group_errors), (0, 2));
    // The large node has gone meanwhile.
    task.check(too_large(), Terminate, "retry as 3 with memory 8Gi, by aborted");
    let decision = task.check(killed(), grow(memory("16Gi")), "retry as 4 with memory 8Gi, by strategy");
    assert_eq!(decision.trail[1].detail, "the cluster caps memory 16Gi at memory 8Gi");
    // With no smaller size to go back to, nothing is free.
    task.check(too_large(), Terminate, "terminate, by maxAborts");
}

#[test]
fn an_answers_disk_goes_to_the_volume_that_was_full() {
    let disk = |size: &str| Resources { disk: size.parse().ok(), ..Resources::default() };
    let after = |own, ceiling| {
        let mut task = Task::under(Policy { resource_limits: disk(ceiling), ..Policy::default() });
        task.0.standing.setup.resources = disk(own);
        let volume = Volume { name: "scratch".into(), size_limit: Bytes::mebibytes(10) };
        let (before, full) =
            (task.0.standing.setup.clone(), Failure { volume: Some(volume.into()), ..Failure::over(Limit::Disk) });
        let next = task.fails_with(full, Ok(grow(disk("20Mi")))).next.unwrap();
        assert_eq!(task.0.resources(), disk("10Mi"));
        next.setup.sizes_changed_from(&before).unwrap_or_default()
    };
    assert_eq!([after("", ""), after("1Gi", "")], ["volume `scratch` 20Mi"; 2]);
    assert_eq!(after("12Mi", ""), "disk 22Mi, volume `scratch` 20Mi");
    assert_eq!([after("", "15Mi"), after("", "5Mi")], ["volume `scratch` 15Mi", ""]);
}

#[test]
fn a_jobs_retry_with_more_skips_the_default_delay_but_outlasts_an_outage() {
    let delays = |failure: fn() -> Failure, sizes: [&str; 3], has_default_delay| {
        let mut task = with_memory("1Gi", Policy { retry_delay: Duration::from_secs(10), ..Policy::default() });
        task.0.job = Some(Terms { backoff_limit: Some(3), has_default_delay, ..Terms::default() });
        sizes.map(|size| task.fails_with(failure(), Ok(grow(memory(size)))).next.unwrap().delay.as_secs())
    };
    assert_eq!(delays(oom, ["2Gi", "4Gi", "8Gi"], true), [0, 0, 0]);
    assert_eq!(delays(oom, ["2Gi", "2Gi", "2Gi"], true), [0, 20, 40]);
    assert_eq!(delays(killed, ["2Gi", "4Gi", "8Gi"], true), [0, 0, 70]);
    assert_eq!(delays(oom, ["2Gi", "4Gi", "8Gi"], false), [10, 20, 40]);
    assert_eq!(delays(exit_1, ["2Gi", "4Gi", "8Gi"], true), [10, 20, 40]);
}
