//! Lets the controller load its tenants' strategies through the host.

use std::sync::Arc;

use futures::future::BoxFuture;
use retrial_engine::strategy::{self, Loaded, Strategies};
use retrial_sandbox::oci::{Access, Credentials, ReferenceError};

use super::{Host, Source};

#[doc(hidden)]
impl Strategies for Host {
    fn load(&self, tenant: &str, source: strategy::TenantSource) -> BoxFuture<'static, Result<Loaded, String>> {
        let (host, tenant) = (self.clone(), tenant.to_owned());
        Box::pin(async move {
            let source = confined(source).map_err(|error| error.to_string())?;
            let strategy = host.register(&tenant, source).await.map_err(|error| error.to_string())?;
            Ok(Loaded { digest: strategy.digest(), strategy: Arc::new(strategy) })
        })
    }
}

/// A pull gets the tenant's credentials or none, never this process's own.
fn confined(source: strategy::TenantSource) -> Result<Source, ReferenceError> {
    Ok(match source {
        strategy::TenantSource::Action(action) => Source::Action(action),
        strategy::TenantSource::Shipped(name) => Source::Shipped(name),
        strategy::TenantSource::Bytes(bytes) => Source::Bytes(bytes),
        strategy::TenantSource::Oci { reference, docker_config, registries } => {
            let credentials = docker_config.map_or(Credentials::Anonymous, Credentials::DockerConfig);
            // Images are written with no scheme throughout Kubernetes.
            let scheme = if reference.contains("://") { "" } else { "oci://" };
            let mut access = Access::default();
            (access.credentials, access.registries) = (credentials, Some(registries));
            Source::Oci(format!("{scheme}{reference}").parse()?, access)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_with_no_pull_secret_gets_no_credentials_and_no_registry_by_default() {
        let named = strategy::TenantSource::Oci {
            reference: "registry.example/lab/triage:1".into(),
            docker_config: None,
            registries: Vec::new(),
        };
        let Ok(Source::Oci(_, access)) = confined(named) else { panic!("it is a reference") };
        assert_eq!((access.credentials, access.registries), (Credentials::Anonymous, Some(Vec::new())));
    }
}
