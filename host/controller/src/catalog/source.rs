//! Fetches what an ErrorStrategy's source names, from its own namespace.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use retrial_engine::strategy::TenantSource;
use retrial_kubernetes::cluster::Retries;
use serde::de::DeserializeOwned;

use super::spec::Origin;
use crate::Context;

/// The keys of the two types of pull Secret. Nothing else of a Secret is read.
const PULL_KEYS: [&str; 2] = [".dockerconfigjson", ".dockercfg"];

/// None for the operator's strategy, which is loaded already.
pub(super) async fn fetch(context: &Context, namespace: &str, origin: &Origin) -> Result<Option<TenantSource>, String> {
    Ok(Some(match origin {
        Origin::Operator => return Ok(None),
        Origin::Action(action) => TenantSource::Action(*action),
        Origin::Shipped(name) => TenantSource::Shipped(name.to_lowercase()),
        Origin::ConfigMap { name, key } => {
            TenantSource::Bytes(component(get(context, namespace, "ConfigMap", name).await?, name, key)?)
        }
        Origin::Oci { reference, pull_secret } => {
            let docker_config = match pull_secret {
                Some(name) => Some(docker_config(get(context, namespace, "Secret", name).await?, name)?),
                None => None,
            };
            TenantSource::Oci {
                reference: reference.clone(),
                docker_config,
                registries: context.settings.registries.clone(),
            }
        }
    }))
}

async fn get<T: DeserializeOwned>(context: &Context, namespace: &str, kind: &str, name: &str) -> Result<T, String> {
    let path = format!("/api/v1/namespaces/{namespace}/{}s/{name}", kind.to_lowercase());
    Retries::briefly(|| context.cluster.get(&path)).await.map_err(|fault| match fault.code() {
        Some(404) => format!("there is no {kind} `{name}` in this namespace: create it"),
        _ => format!("cannot read the {kind} `{name}`: {fault}"),
    })
}

fn component(map: ConfigMap, name: &str, key: &str) -> Result<Vec<u8>, String> {
    let (mut binary, mut text) = (map.binary_data.unwrap_or_default(), map.data.unwrap_or_default());
    // kubectl files a component under `data` if it happens to be valid UTF-8.
    let found = binary.remove(key).map(|bytes| bytes.0).or_else(|| text.remove(key).map(String::into_bytes));
    found.ok_or_else(|| {
        let keys: Vec<_> = binary.into_keys().chain(text.into_keys()).collect();
        let known = if keys.is_empty() { "none".to_owned() } else { keys.join(", ") };
        format!("the ConfigMap `{name}` has no key `{key}` (it has {known}): add it, or name another")
    })
}

fn docker_config(secret: Secret, name: &str) -> Result<String, String> {
    let data = secret.data.unwrap_or_default();
    let found = PULL_KEYS.iter().find_map(|key| data.get(*key));
    found.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).ok_or_else(|| {
        format!("the Secret `{name}` is no pull Secret: make it with `kubectl create secret docker-registry`")
    })
}
