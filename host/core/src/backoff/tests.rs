use proptest::prelude::*;

use super::{Transition::*, *};

/// Simulated time, in seconds from an arbitrary start.
#[derive(Clone, Copy)]
struct Clock(Instant);

impl Clock {
    fn at(self, seconds: f64) -> Instant {
        self.0 + Duration::from_millis((seconds * 1000.0).round() as u64)
    }
}

fn timeline() -> (Backoff, Clock) {
    let [window, initial_delay, max_delay] = [600, 10, 120].map(Duration::from_secs);
    let config = Config { threshold: 1, window, initial_delay, max_delay, jitter: 0.0, ..Config::default() };
    (Backoff::new(config, 0), Clock(Instant::now()))
}

fn fail(backoff: &mut Backoff, now: Instant) -> Option<Transition> {
    let mut request = backoff.request(now).unwrap();
    backoff.on_startup_failure(now, &mut request)
}

fn entered_at_0() -> (Backoff, Clock) {
    let (mut backoff, clock) = timeline();
    assert_eq!([0.0, 0.0].map(|at| fail(&mut backoff, clock.at(at))), [None, Some(Entered)]);
    (backoff, clock)
}

#[test]
fn the_first_wait_runs_from_entry() {
    let (mut backoff, clock) = timeline();
    assert_eq!([5.0, 10.0].map(|at| fail(&mut backoff, clock.at(at))), [None, Some(Entered)]);
    assert_eq!(backoff.request(clock.at(19.999)).unwrap_err(), clock.at(20.0));
    assert!(backoff.request(clock.at(20.0)).is_ok());
}

#[test]
fn the_wait_doubles_up_to_its_most_and_never_overflows() {
    let (mut backoff, clock) = entered_at_0();
    let mut request = || backoff.next_request_at().inspect(|&at| assert_eq!(fail(&mut backoff, at), None)).unwrap();
    assert_eq!([(); 6].map(|()| request()), [10.0, 30.0, 70.0, 150.0, 270.0, 390.0].map(|at| clock.at(at)));
    assert_eq!((0..2048).map(|_| request()).max(), Some(clock.at(390.0 + 2048.0 * 120.0)));
}

#[test]
fn the_window_includes_its_edge() {
    for (second, expected) in [(600.0, Some(Entered)), (600.001, None)] {
        let (mut backoff, clock) = timeline();
        assert_eq!([0.0, second].map(|at| fail(&mut backoff, clock.at(at))), [None, expected]);
    }
}

#[test]
fn a_pod_reported_failed_twice_counts_once() {
    let (mut backoff, clock) = timeline();
    let mut request = backoff.request(clock.at(0.0)).unwrap();
    assert_eq!([1.0, 2.0].map(|at| backoff.on_startup_failure(clock.at(at), &mut request)), [None, None]);
}

#[test]
fn a_failure_after_the_start_does_not_count() {
    let (mut backoff, clock) = timeline();
    for _ in 0..2 {
        let mut request = backoff.request(clock.at(0.0)).unwrap();
        backoff.on_started(&mut request);
        assert_eq!(backoff.on_startup_failure(clock.at(1.0), &mut request), None);
    }
}

#[test]
fn a_pod_requested_before_entry_does_not_end_backoff() {
    let (mut backoff, clock) = timeline();
    let mut early = backoff.request(clock.at(0.0)).unwrap();
    assert_eq!([1.0, 2.0].map(|at| fail(&mut backoff, clock.at(at))), [None, Some(Entered)]);
    assert_eq!(backoff.on_started(&mut early), None);
    assert_eq!(backoff.next_request_at(), Some(clock.at(12.0)));
}

#[test]
fn leaving_clears_the_window_and_the_next_backoff_starts_afresh() {
    let (mut backoff, clock) = entered_at_0();
    let mut request = backoff.request(clock.at(10.0)).unwrap();
    assert_eq!(backoff.on_started(&mut request), Some(Left));
    assert_eq!([20.0, 21.0].map(|at| fail(&mut backoff, clock.at(at))), [None, Some(Entered)]);
    assert_eq!(backoff.next_request_at(), Some(clock.at(31.0)));
}

fn gate() -> (Gate, Clock) {
    (Gate::new(Config { jitter: 0.0, ..Config::default() }, 0), Clock(Instant::now()))
}

/// Creates all that the gate admits at `now`.
fn create_all(gate: &mut Gate, now: Instant) -> Vec<Pass> {
    let mut passes = Vec::new();
    while let Ok(mut pass) = gate.admit(now) {
        gate.on_created(&mut pass);
        passes.push(pass);
    }
    passes
}

/// Has a full quota refuse every create from `from` until `until`, and returns the times of the creates.
fn refuse_all(gate: &mut Gate, from: Instant, until: Instant) -> Vec<Instant> {
    let (mut now, mut times) = (from, Vec::new());
    while now <= until {
        match gate.admit(now) {
            Ok(mut pass) => {
                gate.on_refused(now, &mut pass, Obstacle::Quota, None);
                times.push(now);
            }
            Err(at) => now = at.unwrap(),
        }
    }
    times
}

#[test]
fn creates_ramp_up_as_pods_start_or_after_two_seconds() {
    let (mut gate, clock) = gate();
    let mut first = create_all(&mut gate, clock.at(0.0));
    gate.on_started(&mut first[0]);
    let sizes = [0.1, 2.099, 2.1, 4.1].map(|at| create_all(&mut gate, clock.at(at)).len());
    assert_eq!((first.len(), sizes), (1, [2, 0, 4, 8]));
}

#[test]
fn at_most_sixteen_creates_are_in_flight() {
    let (mut gate, clock) = gate();
    for step in 0..5 {
        create_all(&mut gate, clock.at(f64::from(step) * 2.0));
    }
    let mut passes: Vec<_> = std::iter::from_fn(|| gate.admit(clock.at(10.0)).ok()).collect();
    assert_eq!(passes.len(), 16);
    gate.on_created(&mut passes[0]);
    assert!(gate.admit(clock.at(10.0)).is_ok());
}

#[test]
fn a_refusal_ends_the_step_and_the_ramp_starts_over() {
    let (mut gate, clock) = gate();
    create_all(&mut gate, clock.at(0.0));
    let mut pass = gate.admit(clock.at(2.0)).unwrap();
    gate.on_refused(clock.at(2.0), &mut pass, Obstacle::Unavailable, None);
    assert_eq!(create_all(&mut gate, clock.at(2.0)).len(), 1);
}

#[test]
fn the_ramp_starts_over_after_backoff() {
    let (mut gate, clock) = gate();
    refuse_all(&mut gate, clock.at(0.0), clock.at(0.5));
    let mut passes = create_all(&mut gate, clock.at(1.0));
    assert_eq!(gate.on_started(&mut passes[0]), Some(Left));
    assert_eq!([1.0, 3.0].map(|at| create_all(&mut gate, clock.at(at)).len()), [1, 2]);
}

#[test]
fn a_full_quota_gets_thirteen_creates_in_two_minutes() {
    let (mut gate, clock) = gate();
    let expected = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 3.0, 7.0, 15.0, 31.0, 61.0, 91.0];
    assert_eq!(refuse_all(&mut gate, clock.at(0.0), clock.at(120.0)), expected.map(|at| clock.at(at)));
}

#[test]
fn a_freed_place_is_tried_five_times_outside_the_backoff() {
    let (mut gate, clock) = gate();
    refuse_all(&mut gate, clock.at(0.0), clock.at(31.0));
    gate.on_place_freed(clock.at(40.0));
    let expected = [40.0, 40.25, 40.75, 41.75, 43.75, 61.0];
    assert_eq!(refuse_all(&mut gate, clock.at(40.0), clock.at(61.0)), expected.map(|at| clock.at(at)));

    gate.on_place_freed(clock.at(70.0));
    let mut passes = create_all(&mut gate, clock.at(70.0));
    assert_eq!(gate.on_started(&mut passes[0]), None);
    assert_eq!(gate.backoff().next_request_at(), Some(clock.at(91.0)));
}

#[test]
fn a_freed_place_means_nothing_unless_quota_is_what_refuses() {
    let (mut gate, clock) = gate();
    refuse_all(&mut gate, clock.at(0.0), clock.at(0.5));
    let mut pass = gate.admit(clock.at(1.0)).unwrap();
    gate.on_refused(clock.at(1.0), &mut pass, Obstacle::Unavailable, None);
    gate.on_place_freed(clock.at(1.5));
    assert_eq!(gate.admit(clock.at(1.5)).unwrap_err(), Some(clock.at(3.0)));
}

#[test]
fn retry_after_holds_every_create() {
    let (mut gate, clock) = gate();
    let mut pass = gate.admit(clock.at(0.0)).unwrap();
    gate.on_refused(clock.at(0.0), &mut pass, Obstacle::Throttled, Some(Duration::from_secs(7)));
    assert_eq!(gate.admit(clock.at(6.999)).unwrap_err(), Some(clock.at(7.0)));
    assert!(gate.admit(clock.at(7.0)).is_ok());
}

#[test]
fn switched_off_it_never_backs_off_but_pauses_after_a_refusal() {
    let (mut gate, clock) = (Gate::new(Config { enabled: false, ..Config::default() }, 0), Clock(Instant::now()));
    assert_eq!(refuse_all(&mut gate, clock.at(0.0), clock.at(20.0)).len(), 21);
    assert_eq!(gate.backoff().delay(), None);
}

#[derive(Debug, Clone)]
enum Move {
    Wait(u64),
    Request,
    Fail(prop::sample::Index),
    Start(prop::sample::Index),
}

fn any_moves() -> impl Strategy<Value = Vec<Move>> {
    let one = prop_oneof![
        2 => (0..20_000u64).prop_map(Move::Wait),
        3 => Just(Move::Request),
        3 => any::<prop::sample::Index>().prop_map(Move::Fail),
        1 => any::<prop::sample::Index>().prop_map(Move::Start),
    ];
    prop::collection::vec(one, 0..300)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The model keeps the whole history, and works each answer out from that.
    #[test]
    fn the_state_machine_follows_its_rules(threshold in 0..4u32, jitter in 0.0..1.0f64, seed: u64, moves in any_moves()) {
        let config = Config { threshold, jitter, ..Config::default() };
        let (mut backoff, mut now) = (Backoff::new(config.clone(), seed), Instant::now());
        let mut requests = vec![(backoff.request(now).unwrap(), false)];
        let mut failures = Vec::new();
        // In Backoff: how many requests came before it, and when the present wait began.
        let mut entry: Option<(usize, Instant)> = None;
        for step in moves {
            match step {
                Move::Wait(millis) => now += Duration::from_millis(millis),
                Move::Request => {
                    let due = backoff.next_request_at().is_none_or(|at| at <= now);
                    let request = backoff.request(now).ok();
                    prop_assert_eq!(request.is_some(), due);
                    requests.extend(request.map(|request| (request, false)));
                    entry = entry.map(|(before, since)| (before, if due { now } else { since }));
                }
                Move::Fail(index) => {
                    let (request, settled) = index.get_mut(&mut requests);
                    failures.extend((!*settled).then_some(now));
                    let recent = failures.iter().filter(|&&at| now - at <= config.window).count();
                    let enters = !std::mem::replace(settled, true) && entry.is_none() && recent > threshold as usize;
                    prop_assert_eq!(backoff.on_startup_failure(now, request), enters.then_some(Entered));
                    entry = entry.or(enters.then_some((requests.len(), now)));
                }
                Move::Start(index) => {
                    let index = index.index(requests.len());
                    let leaves = entry.take_if(|(before, _)| index >= *before).is_some();
                    requests[index].1 = true;
                    prop_assert_eq!(backoff.on_started(&mut requests[index].0), leaves.then_some(Left));
                    failures.retain(|_| !leaves);
                }
            }
            prop_assert_eq!(backoff.next_request_at().is_some(), entry.is_some());
            if let (Some((before, since)), Some(at)) = (entry, backoff.next_request_at()) {
                let full = 2f64.powi((requests.len() - before) as i32).min(30.0);
                prop_assert!((full * (1.0 - jitter) - 1e-6..=full).contains(&(at - since).as_secs_f64()));
            }
        }
    }

    #[test]
    fn the_gate_always_opens_again(seed: u64, moves in any_moves()) {
        let (mut gate, mut now) = (Gate::new(Config::default(), seed), Instant::now());
        let mut passes = Vec::new();
        for step in moves {
            match step {
                Move::Wait(millis) => {
                    now += Duration::from_millis(millis);
                    gate.on_place_freed(now);
                }
                Move::Request => passes.extend(gate.admit(now).ok()),
                _ if passes.is_empty() => {}
                Move::Fail(index) => _ = gate.on_refused(now, &mut passes.swap_remove(index.index(passes.len())), Obstacle::Quota, None),
                Move::Start(index) => _ = gate.on_started(index.get_mut(&mut passes)),
            }
        }
        passes.iter_mut().for_each(|pass| gate.on_created(pass));
        prop_assert!(gate.admit(now + Config::default().max_delay).is_ok());
    }
}
