//! Asks the server which rights the user lacks.

use futures::future::try_join_all;
use serde_json::json;

use super::{Cluster, Error, Retries, quoted};
use crate::request_error::RequestError;

/// Verbs on a resource, as in a rule of a Role.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the fields are those of a rule")]
pub struct Right {
    pub group: &'static str,
    pub resource: &'static str,
    pub verbs: &'static [&'static str],
    /// The one object that it is for, if not all.
    pub name: Option<&'static str>,
}

/// The right to use these verbs on all objects of a resource.
pub const fn right(group: &'static str, resource: &'static str, verbs: &'static [&'static str]) -> Right {
    Right { group, resource, verbs, name: None }
}

/// What no run can do without.
pub(super) const NEEDED: &[Right] =
    &[right("", "pods", &["create", "get", "list", "watch", "delete"]), right("", "pods/log", &["get"])];

/// What only helps to say why a pod waits.
pub(super) const HELPFUL: &[Right] = &[right("", "events", &["list"])];

/// A resource, and the verbs that are refused on it.
type Lack = (&'static str, Vec<&'static str>);

/// As `get, list pods, or get pods/log`.
pub fn describe(lacking: &[Lack]) -> String {
    let each: Vec<_> = lacking.iter().map(|(resource, verbs)| format!("{} {resource}", verbs.join(", "))).collect();
    each.join(", or ")
}

impl Cluster {
    /// Those of `rights` that the user lacks in one namespace, or in all.
    pub async fn lacking(&self, rights: &[Right], namespace: Option<&str>) -> Result<Vec<Lack>, RequestError> {
        let mut lacking = Vec::new();
        for right in rights {
            let allowed = try_join_all(right.verbs.iter().map(|verb| self.may(verb, right, namespace))).await?;
            let verbs: Vec<_> =
                right.verbs.iter().zip(allowed).filter(|(_, may)| !may).map(|(verb, _)| *verb).collect();
            if !verbs.is_empty() {
                lacking.push((right.resource, verbs));
            }
        }
        Ok(lacking)
    }

    /// The error that names those of `rights` that the user lacks, and the commands that grant them.
    pub(super) async fn rights_error(&self, rights: &[Right]) -> Result<Option<Error>, RequestError> {
        let lacking = self.lacking(rights, Some(self.namespace())).await?;
        if lacking.is_empty() {
            return Ok(None);
        }
        let (namespace, user) = (self.namespace(), self.user().await);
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
            missing: describe(&lacking),
            commands: commands.collect::<Vec<_>>().join("\n"),
        }))
    }

    async fn may(&self, verb: &str, right: &Right, namespace: Option<&str>) -> Result<bool, RequestError> {
        let (resource, subresource) = right.resource.split_once('/').unwrap_or((right.resource, ""));
        let review = json!({"spec": {"resourceAttributes": {
            "namespace": namespace, "group": right.group, "name": right.name,
            "resource": resource, "subresource": subresource, "verb": verb,
        }}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        Ok(Retries::briefly(|| self.post(path, &review)).await?["status"]["allowed"] == true)
    }

    /// The user's name as a word of a command, or a placeholder on a server too old to say.
    async fn user(&self) -> String {
        let review = self.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", &json!({})).await;
        quoted(review.unwrap_or_default()["status"]["userInfo"]["username"].as_str().unwrap_or("USER"))
    }
}
