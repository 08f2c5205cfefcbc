//! The MutatingAdmissionPolicy that gives the new Jobs of labelled namespaces to the controller.

use retrial_kubernetes::{
    cluster::{Cluster, Retries},
    request_error::RequestError,
};
use serde_json::{Value, json};

use super::{Install, filled};
use crate::NAME;

/// A namespace hands over its new Jobs while this label is `true`.
pub const MANAGED_LABEL: &str = "retrial.dev/managed";
/// The versions of the policy's API, best first. The policy reads the same in each.
pub const VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];
const POLICY: &str = include_str!("policy.yaml");

/// The best version in which the cluster serves MutatingAdmissionPolicy, if it does.
pub async fn served_version(cluster: &Cluster) -> Result<Option<&'static str>, RequestError> {
    for version in VERSIONS {
        let path = format!("/apis/admissionregistration.k8s.io/{version}");
        let served: Value = match Retries::briefly(|| cluster.get(&path)).await {
            Err(error) if error.code() == Some(404) => continue,
            served => served?,
        };
        // Every cluster serves `v1`, for webhooks.
        if served["resources"].as_array().into_iter().flatten().any(|it| it["name"] == "mutatingadmissionpolicies") {
            return Ok(Some(version));
        }
    }
    Ok(None)
}

/// The binding, and then the policy.
pub(super) fn yaml(install: &Install, version: &str) -> String {
    let mut namespaces = json!({MANAGED_LABEL: "true"});
    if let Some(served) = &install.served {
        namespaces["kubernetes.io/metadata.name"] = json!(served);
    }
    // Both are cluster-wide, so each install names its own after its home.
    let name = format!("{NAME}-{}", install.home);
    filled(POLICY, &[("$VERSION", version.to_owned()), ("$NAME", name), ("$LABELS", namespaces.to_string())])
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::batch::v1 as batch;
    use serde::de::{DeserializeOwned, Deserializer, Error, Visitor, value};

    use super::*;

    /// Fails with the names of the fields of the struct that is read from it.
    struct FieldNames;

    impl<'de> Deserializer<'de> for FieldNames {
        type Error = value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(Error::custom("no struct"))
        }

        fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &[&str], _: V) -> Result<V::Value, Self::Error> {
            Err(Error::custom(fields.join("','")))
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    fn fields<T: DeserializeOwned>() -> String {
        format!("['{}']", T::deserialize(FieldNames).err().unwrap())
    }

    #[test]
    fn the_policy_knows_the_same_fields_as_the_controller() {
        let policy: String = POLICY.split_whitespace().collect();
        for list in [
            fields::<batch::JobSpec>(),
            fields::<batch::PodFailurePolicy>(),
            fields::<batch::PodFailurePolicyRule>(),
            fields::<batch::PodFailurePolicyOnExitCodesRequirement>(),
            fields::<batch::PodFailurePolicyOnPodConditionsPattern>(),
            fields::<batch::SuccessPolicy>(),
            fields::<batch::SuccessPolicyRule>(),
        ] {
            assert!(policy.contains(&list), "policy.yaml should list {list}");
        }
    }
}
