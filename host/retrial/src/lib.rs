//! Classifies the failures of pods, and decides what follows with WebAssembly strategies that need not be trusted.
//!
//! This is the library for platforms that make their own pods. The `retrial` command, behind the
//! default feature `cli`, is built on it. What this reference shows keeps working in later releases; hidden items may change.
//!
//! - [`classify`] and [`ObservedPod`] say how a pod ended, and give the [`Case`] of a failure.
//!   [`Case::diagnose`] takes the pod's log, and finds the failure's [`Cause`] in it.
//! - A [`Host`] holds each tenant's [`Strategy`], which turns a case into a [`Decision`].
//! - [`backoff`] says when the next pod may be created.
//!
//! ```
//! use retrial::{Action, Case, Config, Failure, Host, Source};
//!
//! # #[tokio::main] async fn main() -> Result<(), retrial::Error> {
//! let host = Host::new(Config::default())?;
//! let strategy = host.register("genomics", Source::Shipped("nf-core".into())).await?;
//!
//! let mut case = Case::new("align", Failure::from_exit(104));
//! assert_eq!(strategy.decide(case.clone()).await.decision.action, Action::Retry);
//!
//! // The policy overrules the strategy.
//! case.policy.max_retries = Some(0);
//! assert_eq!(strategy.decide(case).await.decision.action, Action::Terminate);
//! # Ok(()) }
//! ```

mod host;
mod pod;

pub use host::{Config, Error, Host, Reload, Ruling, Source, Strategy};
pub use pod::{ObservedPod, PodError, classify};
pub use retrial_core::{
    answer::{Action, Answer, Fault, FaultKind, Reply},
    backoff,
    case::{Case, PastFailure, Standing},
    cause::Cause,
    decision::{Decision, Next, Rule, Step},
    failure::{Class, Failure, Limit, Volume},
    policy::Policy,
    setup::{ChangeKind, Changes, Resources, Setup, Toleration},
    units::{Bytes, Cpus},
};
pub use retrial_kubernetes::observe::{PodRules, Verdict};
pub use retrial_sandbox::{Compiler, Limits, LoadError, Options as SandboxOptions, compile_helper};

/// Strategies in OCI registries, for [`Source::Oci`].
pub mod oci {
    pub use retrial_sandbox::oci::{Access, Credentials, Error, Reference, ReferenceError};
}
