//! Who is asked about a failure.

use std::sync::Arc;

use futures::future::BoxFuture;
use retrial_core::{
    answer::{Action, FaultKind, Reply},
    case::Case,
    failure::Failure,
};

/// An error strategy, ready to be asked.
pub trait Strategy: Send + Sync {
    /// Answers one failure. It must not block, and reports its own faults in the reply.
    fn ask(&self, case: Arc<Case>) -> BoxFuture<'static, Reply>;
}

/// An action is the strategy that always gives that answer.
impl Strategy for Action {
    fn ask(&self, _: Arc<Case>) -> BoxFuture<'static, Reply> {
        Box::pin(std::future::ready(Reply::from(*self)))
    }
}

/// Loads the strategies of tenants, and has their decisions take turns.
pub trait Strategies: Send + Sync {
    /// The error names the cure, and is worded to follow the strategy's name and a colon.
    fn load(&self, tenant: &str, source: TenantSource) -> BoxFuture<'static, Result<Loaded, String>>;
}

/// What a tenant may name as a strategy. None of it reaches the host's files or credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum TenantSource {
    /// The strategy that always gives this answer.
    Action(Action),
    /// One that ships with retrial, by its name.
    Shipped(String),
    /// A component.
    Bytes(Vec<u8>),
    /// A component in a registry.
    Oci {
        /// Where it is.
        reference: String,
        /// The JSON of the tenant's pull Secret.
        docker_config: Option<String>,
        /// The only hosts that may be contacted.
        registries: Vec<String>,
    },
}

/// One version of a strategy.
pub struct Loaded {
    /// Who to ask.
    pub strategy: Arc<dyn Strategy>,
    /// Its component, as `sha256:…`; none for a plain action.
    pub digest: Option<String>,
}

/// Why a shipped strategy refuses these parameters, found by trying them on a made-up failure.
/// Shipped strategies return an error only for bad parameters. A user's strategy may have other reasons.
pub async fn objection_to_params(shipped: &dyn Strategy, params: &Arc<str>) -> Option<String> {
    let mut case = Case::new("check", Failure::from_exit(1));
    case.params = params.clone();
    let fault = shipped.ask(Arc::new(case)).await.answer.err()?;
    (fault.kind == FaultKind::Error).then_some(fault.message)
}
