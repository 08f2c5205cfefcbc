//! Holds the strategies of many tenants, and shares one sandbox fairly among them.

use std::{num::NonZero, sync::Arc, thread};

use retrial_sandbox::{Options, Sandbox};

mod permits;
mod queue;
mod source;
mod strategy;
mod tenants;
#[cfg(test)]
mod tests;
mod workers;

use permits::Permits;
pub use source::Source;
pub use strategy::{Reload, Ruling, Strategy};
use workers::Workers;

/// How a [`Host`] runs strategies.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// The limits of each call, where components are compiled, and where compiled code is kept.
    pub sandbox: Options,
    /// How many decisions run at once. By default twice the cores, from 8 to 128.
    pub decisions: usize,
    /// How many of those may be one tenant's. By default half the cores, so that a strategy which spins leaves the rest free.
    pub decisions_per_tenant: usize,
    /// How many components are compiled at once, by default 2. A tenant compiles one at a time.
    pub compiles: usize,
    /// How many strategies may be registered at once, by default 4,096.
    pub strategies: usize,
    /// How many of those may be one tenant's, by default 32.
    pub strategies_per_tenant: usize,
}

impl Default for Config {
    fn default() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            sandbox: Options::default(),
            decisions: cores.clamp(4, 64) * 2,
            decisions_per_tenant: (cores / 2).clamp(1, 32),
            compiles: 2,
            strategies: 4096,
            strategies_per_tenant: 32,
        }
    }
}

/// Why a strategy cannot be used, and what to do. Each message is worded to follow the strategy's name and a colon.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The sandbox cannot be set up on this machine.
    #[error(transparent)]
    Sandbox(#[from] retrial_sandbox::Error),
    /// The file or the bytes do not load.
    #[error(transparent)]
    Load(#[from] retrial_sandbox::LoadError),
    /// The registry did not give the component.
    #[error(transparent)]
    Registry(#[from] retrial_sandbox::oci::Error),
    /// The file cannot be watched.
    #[error(transparent)]
    Watch(#[from] retrial_sandbox::watch::Error),
    /// No shipped strategy has the name.
    #[error("it is not one of those that ship with retrial: name one of {}", retrial_sandbox::SHIPPED_NAMES.join(", "))]
    NotShipped,
    /// The tenant has as many strategies as it may.
    #[error("its tenant already has the {0} strategies that one may have: remove another first")]
    TenantIsFull(usize),
    /// The host has as many strategies as it may.
    #[error("the host already has the {0} strategies that it may have: remove another, or raise the limit")]
    HostIsFull(usize),
    /// No thread could be started for the work, or its thread panicked.
    #[error("the host could not do the work: {0}")]
    Lost(String),
}

/// Loads strategies and runs their decisions, on threads of its own and never on the async runtime's.
///
/// A process needs only one. Clones share it.
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    sandbox: Sandbox,
    deciders: Workers,
    compilers: Workers,
    permits: Permits,
}

impl Host {
    /// A host with no strategies.
    pub fn new(config: Config) -> Result<Self, Error> {
        // Wasm runs on the calling thread's stack, so each thread needs the strategy's limit on top of its own.
        let stack = usize::try_from(config.sandbox.limits.stack.0).unwrap_or(usize::MAX).saturating_add(8 << 20);
        Ok(Self(Arc::new(Shared {
            deciders: Workers::new("retrial-decide", config.decisions, config.decisions_per_tenant, stack),
            compilers: Workers::new("retrial-compile", config.compiles, 1, stack),
            permits: Permits::new(config.strategies, config.strategies_per_tenant),
            sandbox: Sandbox::with(config.sandbox)?,
        })))
    }

    /// Loads a strategy for a tenant, which is any name that you choose. It stays registered, and counts
    /// against the bounds, until the last clone of the result is dropped.
    pub async fn register(&self, tenant: &str, source: Source) -> Result<Strategy, Error> {
        Strategy::load(self.clone(), self.0.permits.take(tenant)?, source).await
    }

    #[doc(hidden)]
    pub fn sandbox(&self) -> &Sandbox {
        &self.0.sandbox
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").field("sandbox", &self.0.sandbox).finish_non_exhaustive()
    }
}
