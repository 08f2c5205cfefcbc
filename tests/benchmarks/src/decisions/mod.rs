//! One decision, beside other ways to run a user's logic. Every call's answer is checked.

mod bare;
mod extism;
mod opa;

use std::{
    fs,
    hint::black_box,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use retrial_core::{answer::Action, case::Case, decision::decide, failure::Failure};
use retrial_sandbox::{Limits, Sandbox, Strategy};

use self::{bare::Bare, extism::Extism, opa::Opa};
use crate::measure::{in_turns, scaled};

/// Every strategy here retries it.
const EXIT_STATUS: u8 = 104;
const CEL: &str = "status == 104 || (status >= 130 && status <= 145) || status == 175 ? 'retry' : 'finish'";

fn gather() -> Arc<Case> {
    Arc::new(Case::new("align", Failure::from_exit(black_box(EXIT_STATUS).into())))
}

/// All of a decision but its queue and its journal.
fn ours(strategy: &Strategy) {
    let case = gather();
    assert_eq!(decide(&case, &strategy.ask(&case).answer).action, Action::Retry);
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

/// The shipped `nf-core`, and its one rule in each peer.
pub(crate) fn beside_peers(extism_library: &str, opa_address: &str) -> anyhow::Result<()> {
    let component = retrial_sandbox::shipped("nf-core").expect("it ships");
    let (strategy, bare) = (Sandbox::new(Limits::default())?.load_bytes(component)?, Bare::new(component)?);
    let (extism, mut opa) = (Extism::load(extism_library)?, Opa::connect(opa_address)?);
    let (kept, cel) = (extism.plugin(), Arc::new(cel::Env::stdlib()));
    let program = cel.compile(CEL).map_err(|error| anyhow::anyhow!("{error}"))?;
    let [own, peers @ ..] = in_turns([
        &mut || ours(&strategy),
        &mut || assert!(bare.retries(EXIT_STATUS)),
        &mut || assert!(extism.plugin().retries(EXIT_STATUS)),
        &mut || assert!(opa.retries(EXIT_STATUS)),
        &mut || assert!(kept.retries(EXIT_STATUS)),
        &mut || {
            let mut context = cel::Context::with_env(cel.clone());
            context.add_variable_from_value("status", i64::from(black_box(EXIT_STATUS)));
            assert_eq!(program.execute(&context), Ok("retry".into()));
        },
    ]);
    println!("retrial: {:.1} µs", micros(own));
    let names = ["bare Wasmtime", "Extism, fresh", "OPA on loopback", "Extism, reused", "CEL"];
    for (name, peer) in names.into_iter().zip(peers) {
        println!("{name}: {:.1} µs, ratio {:.3}", micros(peer), own.div_duration_f64(peer));
    }

    let gain = |call: &(dyn Fn() + Sync)| {
        let mut gains: Vec<_> = (0..scaled(9, 1)).map(|_| calls_on(2, call) / calls_on(1, call)).collect();
        gains.sort_by(f64::total_cmp);
        gains[gains.len() / 2]
    };
    println!("two threads to one, retrial: {:.2}", gain(&|| ours(&strategy)));
    println!("two threads to one, bare Wasmtime: {:.2}", gain(&|| assert!(bare.retries(EXIT_STATUS))));
    Ok(())
}

/// How many calls so many threads make in a quarter of a second.
fn calls_on(threads: usize, call: &(dyn Fn() + Sync)) -> f64 {
    let end = Instant::now() + Duration::from_millis(250);
    let count = || 1 + std::iter::repeat_with(call).take_while(|()| Instant::now() < end).count();
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(count)).collect();
        running.into_iter().map(|thread| thread.join().expect("every answer is right")).sum::<usize>() as f64
    })
}

/// A template's strategy, as its language's toolchain built it.
pub(crate) fn in_language(name: &str, path: &str) -> anyhow::Result<()> {
    let component = fs::read(path)?;
    let (strategy, bare) = (Sandbox::new(Limits::default())?.load_bytes(&component)?, Bare::new(&component)?);
    let [own, peer] = in_turns([&mut || ours(&strategy), &mut || assert!(bare.retries(EXIT_STATUS))]);
    let (ratio, fuel) = (own.div_duration_f64(peer), strategy.ask_metered(&gather()).1.fuel);
    println!("{name}: {:.1} µs, bare Wasmtime {:.1} µs, ratio {ratio:.2}", micros(own), micros(peer));
    println!("fuel in {name}: {fuel}");
    Ok(())
}
