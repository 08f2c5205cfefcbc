use retrial_strategy::{Cause, PastFailure};

use super::*;

/// Exit 1, with 1 GiB of memory and 5 GiB of disk.
fn failure() -> Failure {
    let resources = Resources { memory: Some(GIB), disk: Some(5 * GIB), ..Resources::default() };
    Failure { resources, node: Some("n1".into()), ..Failure::exit(1) }
}

fn with_memory(bytes: u64) -> Failure {
    Failure { resources: Resources { memory: Some(bytes), ..Resources::default() }, ..failure() }
}

fn caused_by(cause: Cause) -> Context {
    Context::default().with_cause(cause)
}

fn decide(failure: &Failure, context: Context) -> Answer {
    Adaptive::decide(failure, &context).unwrap()
}

/// It gives up with a note that says this. With `retryOtherErrors` it retries unchanged, with the same note.
#[track_caller]
fn only_advises(failure: &Failure, context: impl Fn() -> Context, says: &str) {
    let answer = decide(failure, context());
    let note = answer.note.clone().unwrap();
    assert!(note.contains(says), "{note}");
    assert_eq!(answer, terminate().note(&note));
    assert_eq!(decide(failure, context().with_params(RETRY_OTHERS)), retry().note(note));
}

fn after(past: &[(Cause, u64)]) -> Context {
    let retried =
        |(_, bytes): &(_, u64)| PastFailure { failure: with_memory(*bytes), action: Action::Retry, note: None };
    let causes = past.iter().map(|(cause, _)| Some(cause.clone()));
    caused_by(Cause::Heap).with_history(past.iter().map(retried).collect()).with_past_causes(causes.collect())
}

#[test]
fn memory_and_disk_grow() {
    assert_eq!(decide(&failure(), caused_by(Cause::Memory)), retry().memory(2 * GIB).note("it ran out of memory"));
    assert_eq!(decide(&failure(), caused_by(Cause::Disk)), retry().disk(10 * GIB).note("its disk was full"));
}

#[test]
fn what_cannot_grow_is_named() {
    only_advises(&Failure::exit(1), || caused_by(Cause::Memory), "set `memory`");
    only_advises(&Failure::exit(1), || caused_by(Cause::Heap), "set `memory`");
    only_advises(
        &Failure::exit(1),
        || caused_by(Cause::Disk),
        "set `disk` in the task, or request `ephemeral-storage`",
    );
    for cause in [Cause::Heap, Cause::Memory, Cause::Disk] {
        only_advises(&failure(), || caused_by(cause.clone()).with_ceilings(failure().resources), "at its ceiling");
        let in_another = Failure { container: Some("fetch".into()), ..failure() };
        only_advises(&in_another, || caused_by(cause.clone()), "container `fetch` needs more");
    }
}

#[test]
fn a_full_heap_grows_to_four_times_the_memory_at_which_it_was_first_full() {
    let first = decide(&failure(), after(&[]));
    assert_eq!(first.changes, retry().memory(2 * GIB).changes);
    assert!(first.note.unwrap().contains("RETRIAL_MEMORY_MB or -XX:MaxRAMPercentage"));
    let past = [(Cause::Heap, GIB), (Cause::Heap, 2 * GIB)];
    assert_eq!(decide(&with_memory(2 * GIB), after(&past[..1])).changes, retry().memory(4 * GIB).changes);
    assert_eq!(decide(&with_memory(4 * GIB - 1), after(&past)).action, Action::Retry);
    only_advises(&with_memory(4 * GIB), || after(&past), "still full with 4 times the memory; the heap flag");
}

#[test]
fn growth_for_another_cause_is_not_held_against_the_heap() {
    let past = [(Cause::Memory, GIB), (Cause::Heap, 2 * GIB)];
    assert_eq!(decide(&with_memory(4 * GIB), after(&past)).changes, retry().memory(8 * GIB).changes);
}

#[test]
fn a_transient_error_waits_longer_each_time_and_tries_another_node() {
    for (attempt, seconds) in [(1, 10), (2, 20), (3, 40), (7, 600), (u32::MAX, 600)] {
        let answer = decide(&Failure { attempt, ..failure() }, caused_by(Cause::Transient));
        let expected = retry().after(Duration::from_secs(seconds)).avoid_node("n1");
        assert_eq!(answer, expected.note("a service or the network failed; avoiding node n1"));
    }
}

#[test]
fn a_retry_delay_that_is_no_shorter_is_left_to_the_host() {
    let delay = |seconds| {
        decide(&failure(), caused_by(Cause::Transient).with_retry_delay(Duration::from_secs(seconds))).changes.delay
    };
    assert_eq!([9, 10, 300].map(delay), [Some(Duration::from_secs(10)), None, None]);
}

#[test]
fn failed_hardware_is_avoided_whichever_container_met_it() {
    let failure = Failure { container: Some("fetch".into()), ..failure() };
    let expected = retry().avoid_node("n1").note("the hardware failed; avoiding node n1");
    assert_eq!(decide(&failure, caused_by(Cause::Hardware)), expected);
}

#[test]
fn where_no_retry_can_help_it_says_what_would() {
    only_advises(&failure(), || caused_by(Cause::GpuMemory), "smaller batches, or a larger GPU");
    only_advises(&failure(), || caused_by(Cause::Shm), "emptyDir with `medium: Memory`");
    only_advises(&failure(), || caused_by(Cause::Time), "raise that limit");
}

#[test]
fn a_full_gpu_moves_once_to_the_larger_one() {
    let params = r#"{"largerGpu": {"setNodeSelector": {"gpu": "h100"}, "removeNodeSelector": ["pool"]}}"#;
    let on = |selector: &[(&str, &str)]| {
        let node_selector = selector.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        decide(&Failure { node_selector, ..failure() }, caused_by(Cause::GpuMemory).with_params(params))
    };
    let moved = retry().remove_node_selector("pool").set_node_selector("gpu", "h100").changes;
    assert_eq!(on(&[("gpu", "t4")]).changes, moved);
    assert_eq!(on(&[("gpu", "h100"), ("pool", "small")]).changes, moved);
    assert_eq!(on(&[("gpu", "h100")]).action, Action::Terminate);
}

#[test]
fn a_cause_of_a_later_release_is_like_none() {
    assert_eq!(decide(&failure(), caused_by("quota".into())), terminate());
}

#[test]
fn a_limit_that_was_seen_to_be_passed_wins_over_any_cause() {
    for cause in Cause::KNOWN {
        let answer = decide(&Failure::oom_killed(GIB), caused_by(cause.clone()));
        assert_eq!(answer, retry().memory(2 * GIB).note("it passed its memory limit"), "{cause}");
    }
}

#[test]
fn a_limit_inferred_from_137_gives_way_only_to_a_cause_that_explains_the_kill() {
    let killed =
        |bytes| Failure { termination_reason: Some("OOMKilled(exit137)".into()), ..Failure::oom_killed(bytes) };
    only_advises(&killed(GIB), || caused_by(Cause::Time), "a time limit");
    only_advises(&killed(4 * GIB), || after(&[(Cause::Heap, GIB)]), "still full");
    assert_eq!(decide(&killed(GIB), caused_by(Cause::Transient)).changes, retry().memory(2 * GIB).changes);
}

#[test]
fn no_note_quotes_the_log() {
    for cause in Cause::KNOWN {
        let context = caused_by(cause.clone()).with_cause_line("hunter2").with_log_tail("hunter2");
        assert!(!decide(&failure(), context).note.unwrap().contains("hunter2"), "{cause}");
    }
}
