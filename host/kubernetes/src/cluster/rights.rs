//! Asks the server whether the user may do all that a run does.

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{Cluster, Error, Retries, quoted};
use crate::fault::Fault;

/// Verbs on a resource.
pub(super) struct Right {
    resource: &'static str,
    verbs: &'static [&'static str],
}

/// What no run can do without.
pub(super) const NEEDED: &[Right] = &[
    Right { resource: "pods", verbs: &["create", "get", "list", "watch", "delete"] },
    Right { resource: "pods/log", verbs: &["get"] },
];

/// What only helps to say why a pod waits.
pub(super) const HELPFUL: &[Right] = &[Right { resource: "events", verbs: &["list"] }];

impl Cluster {
    /// The error that names those of `rights` that the user lacks, if any.
    pub(super) async fn lacking(&self, rights: &[Right]) -> Result<Option<Error>, Fault> {
        let mut lacking = Vec::new();
        for right in rights {
            let allowed = try_join_all(right.verbs.iter().map(|verb| self.may(verb, right.resource))).await?;
            let verbs: Vec<_> =
                right.verbs.iter().zip(allowed).filter(|(_, may)| !may).map(|(verb, _)| *verb).collect();
            if !verbs.is_empty() {
                lacking.push((right.resource, verbs));
            }
        }
        if lacking.is_empty() {
            return Ok(None);
        }
        let (namespace, user) = (self.namespace(), self.user().await);
        let missing = lacking.iter().map(|(resource, verbs)| format!("{} {resource}", verbs.join(", ")));
        let commands = lacking.iter().map(|(resource, verbs)| {
            let role = format!("retrial-{}", resource.replace('/', "-"));
            format!(
                "  kubectl -n {namespace} create role {role} --verb={} --resource={resource}\n  \
                 kubectl -n {namespace} create rolebinding {role} --role={role} --user={user}",
                verbs.join(",")
            )
        });
        Ok(Some(Error::Rights {
            namespace: namespace.into(),
            missing: missing.collect::<Vec<_>>().join(", or "),
            commands: commands.collect::<Vec<_>>().join("\n"),
        }))
    }

    async fn may(&self, verb: &str, resource: &str) -> Result<bool, Fault> {
        self.may_in(json!({"namespace": self.namespace()}), verb, resource).await
    }

    /// `asked` has the namespace, group and name, as far as they are meant.
    pub async fn may_in(&self, mut asked: Value, verb: &str, resource: &str) -> Result<bool, Fault> {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        (asked["verb"], asked["resource"], asked["subresource"]) = (verb.into(), resource.into(), subresource.into());
        let review = json!({"spec": {"resourceAttributes": asked}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        Ok(Retries::briefly(|| self.post(path, &review)).await?["status"]["allowed"] == true)
    }

    /// The user's name as a word of a command, or a placeholder on a server too old to say.
    async fn user(&self) -> String {
        let review = self.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({})).await;
        quoted(review.unwrap_or_default()["status"]["userInfo"]["username"].as_str().unwrap_or("USER"))
    }
}
