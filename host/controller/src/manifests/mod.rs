//! The YAML that installs the controller.

pub(crate) mod crd;
pub mod policy;

use serde_json::{Value, json};

use super::{
    NAME,
    rights::{EDIT, ELECTION, LESSONS, Right, SERVED, VIEW},
};

/// Where the controller of a whole cluster runs, unless the operator says otherwise.
pub const HOME: &str = "retrial-system";
/// Where the Deployment's pods keep the audit log.
pub const AUDIT_DIR: &str = "/var/log/retrial/audit";
const DEPLOYMENT: &str = include_str!("deployment.yaml");
const LABEL: &str = "app.kubernetes.io/name: retrial";

/// What to install.
#[derive(Debug, Clone)]
pub struct Install {
    /// The one namespace that is served; none for all.
    pub served: Option<String>,
    /// Where the Deployment and its Lease are.
    pub home: String,
    /// The image, whose entry point is `retrial`.
    pub image: String,
    /// The PersistentVolumeClaim that keeps the audit log; none for the pod's own disk.
    pub audit_claim: Option<String>,
    /// The API version of the admission policy; none to leave the policy out.
    pub policy_version: Option<String>,
    /// Further flags of `retrial controller`.
    pub flags: Vec<String>,
}

impl Install {
    /// The documents, in an order in which they can be applied, and also deleted.
    pub fn yaml(&self) -> String {
        let served = self.served.as_deref();
        let mut documents = Vec::from(
            [crd::definition(), crd::lessons()]
                .map(|definition| serde_saphyr::to_string(&definition).expect("any JSON can be written as YAML")),
        );
        // `kubectl delete` goes in this order too, and no Job may be handed to a controller that has gone.
        documents.extend(self.policy_version.iter().map(|version| policy::yaml(self, version)));
        // Only our own namespace is printed, so that `kubectl delete` of this output removes no user's namespace.
        if self.home == HOME && served != Some(HOME) {
            let labels = format!("{{{LABEL}, pod-security.kubernetes.io/enforce: restricted}}");
            documents.push(format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {HOME}\n  labels: {labels}\n"));
        }
        documents.extend(self.grant(NAME, served, &[SERVED, LESSONS].concat()));
        documents.extend(self.grant(&format!("{NAME}-election"), Some(&self.home), ELECTION));
        documents.push(self.tenants_role("view", VIEW));
        documents.push(self.tenants_role("edit", EDIT));
        documents.push(self.deployment());
        documents.join("---\n")
    }

    /// A role and its binding, in one namespace or all.
    fn grant(&self, name: &str, namespace: Option<&str>, rights: &[Right]) -> [String; 2] {
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let binding = format!(
            "roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: {kind}, name: {name}}}\n\
             subjects:\n  - {{kind: ServiceAccount, name: {NAME}, namespace: {}}}\n",
            json!(self.home)
        );
        // A cluster-wide binding is named after its home, so that the installs of shards do not overwrite it.
        let binding_name = if namespace.is_some() { name.to_owned() } else { format!("{name}-{}", self.home) };
        [
            heading(kind, name, namespace, LABEL) + &rules(rights),
            heading(&format!("{kind}Binding"), &binding_name, namespace, LABEL) + &binding,
        ]
    }

    /// Adds to Kubernetes' own role of this name. `edit` includes `view`, and `admin` both.
    fn tenants_role(&self, role: &str, rights: &[Right]) -> String {
        // Each install has its own, so that removing one leaves the others theirs.
        let name = format!("retrial-{role}{}", self.served.as_ref().map(|name| format!("-{name}")).unwrap_or_default());
        let labels = format!("{LABEL}, rbac.authorization.k8s.io/aggregate-to-{role}: \"true\"");
        heading("ClusterRole", &name, None, &labels) + &rules(rights)
    }

    fn deployment(&self) -> String {
        let mut args = vec!["controller".to_owned(), format!("--lease-namespace={}", self.home)];
        args.extend(self.served.iter().map(|namespace| format!("--namespace={namespace}")));
        args.push(format!("--audit-dir={AUDIT_DIR}"));
        // The kubelet would read `$(NAME)` as a variable, and `$$` as `$`.
        args.extend(self.flags.iter().map(|flag| flag.replace('$', "$$")));
        let audit = match &self.audit_claim {
            Some(claim) => format!("persistentVolumeClaim: {{claimName: {}}}", json!(claim)),
            None => "emptyDir: {}".to_owned(),
        };
        // Values are quoted as JSON, so YAML reads them as text.
        let blanks = [
            ("$NAMESPACE", json!(self.home).to_string()),
            ("$IMAGE", json!(self.image).to_string()),
            ("$ARGS", list(&args)),
            ("$AUDIT", audit),
        ];
        filled(DEPLOYMENT, &blanks)
    }
}

/// Only one placeholder is replaced in each line, so a value that looks like another placeholder is left alone.
fn filled(template: &str, blanks: &[(&str, String)]) -> String {
    let fill = |line: &str| match blanks.iter().find(|(blank, _)| line.contains(blank)) {
        Some((blank, value)) => line.replace(blank, value),
        None => line.to_owned(),
    };
    template.split_inclusive('\n').map(fill).collect()
}

fn heading(kind: &str, name: &str, namespace: Option<&str>, labels: &str) -> String {
    let namespace = namespace.map(|namespace| format!("  namespace: {}\n", json!(namespace))).unwrap_or_default();
    format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: {kind}\nmetadata:\n  name: {name}\n{namespace}  labels: {{{labels}}}\n"
    )
}

fn rules(rights: &[Right]) -> String {
    let rule = |Right { group, resource, verbs, name }: &Right| {
        let name = name.map(|name| format!(", resourceNames: [{name}]")).unwrap_or_default();
        format!("  - {{apiGroups: [\"{group}\"], resources: [{resource}]{name}, verbs: [{}]}}\n", verbs.join(", "))
    };
    format!("rules:\n{}", rights.iter().map(rule).collect::<String>())
}

fn list(words: &[String]) -> String {
    format!("[{}]", words.iter().map(|word| Value::from(word.as_str()).to_string()).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn objects(served: Option<&str>, home: &str, flags: &[&str]) -> Vec<Value> {
        let flags = flags.iter().map(|&flag| flag.to_owned()).collect();
        let (served, policy_version) = (served.map(Into::into), Some("v1".into()));
        let install =
            Install { served, home: home.into(), image: "i".into(), audit_claim: None, policy_version, flags };
        serde_saphyr::from_multiple(&install.yaml()).unwrap()
    }

    fn count(objects: &[Value], kind: &str) -> usize {
        objects.iter().filter(|object| object["kind"] == kind).count()
    }

    #[test]
    fn one_namespaces_install_binds_nothing_beyond_it_and_does_not_own_it() {
        let (one, all) = (objects(Some("lab"), "lab", &[]), objects(None, HOME, &[]));
        assert_eq!(["ClusterRoleBinding", "RoleBinding", "Namespace"].map(|kind| count(&one, kind)), [0, 2, 0]);
        assert_eq!(["ClusterRoleBinding", "RoleBinding", "Namespace"].map(|kind| count(&all, kind)), [1, 1, 1]);
    }

    #[test]
    fn each_install_has_its_own_policy_for_only_the_namespaces_that_it_serves() {
        let policy = |served, home| {
            let [binding, policy] = [2, 3].map(|at| objects(served, home, &[]).swap_remove(at));
            assert_eq!(binding["spec"]["policyName"], policy["metadata"]["name"]);
            json!([policy["metadata"]["name"], policy["spec"]["matchConstraints"]["namespaceSelector"]["matchLabels"]])
        };
        assert_eq!(policy(None, "retrial-2"), json!(["retrial-controller-retrial-2", {"retrial.dev/managed": "true"}]));
        let only = json!({"retrial.dev/managed": "true", "kubernetes.io/metadata.name": "123"});
        assert_eq!(policy(Some("123"), "ops"), json!(["retrial-controller-ops", only]));
    }

    #[test]
    fn the_annotations_lead_prometheus_to_the_pods_port() {
        let pod = objects(None, HOME, &[]).pop().unwrap()["spec"]["template"].take();
        let port = pod["spec"]["containers"][0]["ports"][0]["containerPort"].to_string();
        let expected =
            json!({"prometheus.io/scrape": "true", "prometheus.io/port": port, "prometheus.io/path": "/metrics"});
        assert_eq!(pod["metadata"]["annotations"], expected);
    }

    #[test]
    fn the_definition_is_printed_as_it_is_built() {
        assert_eq!(objects(None, HOME, &[])[0], crd::definition());
    }

    #[test]
    fn names_and_flags_stay_text() {
        let deployment = objects(Some("123"), "123", &["--default-params={a: \"$IMAGE\"}\nb"]).pop().unwrap();
        assert_eq!(deployment["metadata"]["namespace"], "123");
        let args = &deployment["spec"]["template"]["spec"]["containers"][0]["args"];
        assert_eq!(args[4], "--default-params={a: \"$$IMAGE\"}\nb");
    }
}
