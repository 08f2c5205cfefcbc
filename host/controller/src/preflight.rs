//! Finds at the start what would leave Jobs sitting with no word of why.

use retrial_core::text::printable;
use retrial_kubernetes::{
    cluster::{
        self, Cluster, Retries,
        rights::{describe, right},
    },
    request_error::RequestError,
};
use serde_json::{Value, json};

use super::{MANAGED_BY, Settings, rights};

const INSTALL: &str = "`retrial controller manifests | kubectl apply --server-side -f -`";
/// The minor version of Kubernetes 1 that turned `managedBy` on. Older ones also refuse a status that we write.
const OLDEST: u32 = 32;

/// Why the controller cannot start. Each message names the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("the cluster has no CustomResourceDefinition errorstrategies.retrial.dev: install it with {INSTALL}")]
    NoDefinition,
    #[error(
        "the controller may not {0}. Grant that with {INSTALL}, and give both commands the same --namespace; \
         the Lease is in --install-namespace, and --lease-namespace must name it"
    )]
    Rights(String),
    #[error("the cluster ({0}) is too old for the controller: use Kubernetes 1.{OLDEST} or later")]
    TooOld(String),
    #[error(
        "the cluster ({0}) drops `spec.managedBy`, so its own controller would run every Job: turn on the feature gate \
         JobManagedBy in the API server and the controller manager"
    )]
    DropsManagedBy(String),
}

pub(super) async fn check(cluster: &Cluster, settings: &Settings) -> Result<(), Error> {
    let told = |error: RequestError| cluster.error(&error);
    match Retries::briefly(|| cluster.get::<Value>("/apis/retrial.dev/v1alpha1")).await {
        Err(error) if error.code() == Some(404) => return Err(Error::NoDefinition),
        found => found.map_err(told)?,
    };
    let lacking = lacking(cluster, settings).await.map_err(told)?;
    if !lacking.is_empty() {
        return Err(Error::Rights(lacking.join("; ")));
    }

    let version: Value = Retries::briefly(|| cluster.get("/version")).await.map_err(told)?;
    let release = printable(version["gitVersion"].as_str().unwrap_or("of unknown version")).into_owned();
    let namespace = settings.namespace.as_ref().unwrap_or(&settings.lease_namespace);
    if is_too_old(&version) {
        Err(Error::TooOld(release))
    } else if keeps_managed_by(cluster, namespace).await == Some(false) {
        Err(Error::DropsManagedBy(release))
    } else {
        Ok(())
    }
}

async fn lacking(cluster: &Cluster, settings: &Settings) -> Result<Vec<String>, RequestError> {
    let mut lacking = Vec::new();
    let home = Some(settings.lease_namespace.as_str());
    for (rights, namespace) in [(rights::SERVED, settings.namespace.as_deref()), (rights::ELECTION, home)] {
        let refused = cluster.lacking(rights, namespace).await?;
        let place = namespace.map_or("all namespaces".to_owned(), |name| format!("the namespace `{name}`"));
        lacking.extend((!refused.is_empty()).then(|| format!("{} in {place}", describe(&refused))));
    }
    Ok(lacking)
}

/// A dry run is the sure test, but takes the right to create Jobs, which the manifests do not grant.
async fn keeps_managed_by(cluster: &Cluster, namespace: &str) -> Option<bool> {
    cluster.lacking(&[right("batch", "jobs", &["create"])], Some(namespace)).await.ok().filter(Vec::is_empty)?;
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]});
    let job = json!({
        "metadata": {"generateName": "retrial-check-"},
        "spec": {"managedBy": MANAGED_BY, "template": {"spec": pod}},
    });
    let tried = cluster.post(&format!("/apis/batch/v1/namespaces/{namespace}/jobs?dryRun=All"), &job).await.ok()?;
    Some(tried["spec"]["managedBy"] == MANAGED_BY)
}

fn is_too_old(version: &Value) -> bool {
    // Vendors write `31+`.
    let minor = version["minor"].as_str().and_then(|minor| minor.trim_end_matches('+').parse::<u32>().ok());
    minor.is_some_and(|minor| minor < OLDEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_before_1_32_is_too_old() {
        let too_old = ["30", "31+", "32+", "35", ""].map(|minor| is_too_old(&json!({"minor": minor})));
        assert_eq!(too_old, [true, true, false, false, false]);
    }
}
