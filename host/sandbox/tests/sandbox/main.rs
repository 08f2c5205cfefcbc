//! The sandbox, tested with real components: the shipped ones, a probe made with the SDK, and some in Wasm's text format.

mod cache;
mod guest;
mod helper;
mod interface;
mod limits;
mod loading;
mod misbehaving;
mod shipped;
mod wasi;

use std::{
    path::Path,
    sync::{Arc, LazyLock},
};

use retrial_core::{answer::Reply, case::Case, failure::Failure};
use retrial_sandbox::{Compiler, Limits, Options, Sandbox};

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(Limits::default()).unwrap());

fn sandbox_with(change: impl FnOnce(&mut Limits)) -> Sandbox {
    let mut limits = Limits::default();
    change(&mut limits);
    Sandbox::new(limits).unwrap()
}

fn case_of(task: &str) -> Arc<Case> {
    Arc::new(Case::new(task, Failure::from_exit(1)))
}

/// The number that a guest handed over as its answer's delay.
#[track_caller]
fn reported(reply: &Reply) -> u64 {
    reply.answer.as_ref().unwrap().changes.delay.unwrap().as_millis().try_into().unwrap()
}

fn sandbox_of(limits: Limits, compiler: Compiler, cache: Option<&Path>) -> Sandbox {
    let mut options = Options::default();
    (options.limits, options.compiler, options.cache) = (limits, compiler, cache.map(Path::to_owned));
    Sandbox::with(options).unwrap()
}
