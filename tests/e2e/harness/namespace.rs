//! A namespace of a test's own, on the cluster that `RETRIAL_TEST_KUBECONFIG` names.

use std::{
    env, iter,
    ops::Deref,
    path,
    sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use serde_json::{Value, json};

use super::{Running, Scratch, wait_until};

/// Tests share the node, except those that fill it.
static NODE: RwLock<()> = RwLock::new(());

/// The administrator's kubeconfig of the cluster under test.
pub(crate) fn cluster_kubeconfig() -> path::PathBuf {
    let source = env::var_os("RETRIAL_TEST_KUBECONFIG").filter(|path| !path.is_empty());
    path::absolute(source.expect("use tests/run, or set RETRIAL_TEST_KUBECONFIG")).unwrap()
}

/// A scratch folder whose runs go to a new namespace. The namespace is deleted with it.
pub(crate) struct Namespace {
    pub(crate) name: String,
    scratch: Scratch,
    _shared: Option<RwLockReadGuard<'static, ()>>,
    _alone: Option<RwLockWriteGuard<'static, ()>>,
}

impl Namespace {
    /// A namespace for a test that can run beside others.
    pub(crate) fn new() -> Self {
        Self::create(Some(NODE.read().unwrap_or_else(PoisonError::into_inner)), None)
    }

    /// A namespace for a test that needs the node to itself.
    pub(crate) fn alone() -> Self {
        Self::create(None, Some(NODE.write().unwrap_or_else(PoisonError::into_inner)))
    }

    /// One more for a test that has one already. It takes no lock, since asking twice could deadlock.
    pub(crate) fn beside(_first: &Self) -> Self {
        Self::create(None, None)
    }

    fn create(shared: Option<RwLockReadGuard<'static, ()>>, alone: Option<RwLockWriteGuard<'static, ()>>) -> Self {
        let name = format!("retrial-test-{}", iter::repeat_with(fastrand::lowercase).take(8).collect::<String>());
        let scratch = Scratch::with_backend(Some("kubernetes"));

        let view = scratch.try_kubectl(&["config", "view", "--flatten", "--minify", "--output=json"]);
        let mut config = view.env("KUBECONFIG", cluster_kubeconfig()).finish().exits(0).json();
        config["contexts"][0]["context"]["namespace"] = json!(name);
        scratch.write("kubeconfig", config.to_string());

        scratch.kubectl(&["create", "namespace", &name]);
        let namespace = Self { name, scratch, _shared: shared, _alone: alone };
        wait_until("the namespace's service account", || namespace.find("serviceaccount/default").is_some());
        namespace
    }

    /// Changes the kubeconfig, which has one cluster, user and context, and saves it as the file `name`.
    pub(crate) fn kubeconfig_with(&self, name: &str, change: impl FnOnce(&mut Value)) -> path::PathBuf {
        let mut config = serde_json::from_str(&self.read("kubeconfig")).unwrap();
        change(&mut config);
        self.write(name, config.to_string())
    }

    /// Creates an object.
    #[track_caller]
    pub(crate) fn create_object(&self, object: Value) {
        self.try_kubectl(&["create", "--filename=-"]).finish_with_input(object.to_string()).exits(0);
    }

    /// The object `KIND/NAME`, if it exists.
    #[track_caller]
    pub(crate) fn find(&self, object: &str) -> Option<Value> {
        let found = self.kubectl(&["get", object, "--ignore-not-found", "--output=json"]);
        (!found.trim().is_empty()).then(|| serde_json::from_str(&found).unwrap())
    }

    /// All pods of the namespace.
    #[track_caller]
    pub(crate) fn pods(&self) -> Vec<Value> {
        self.list(&["pods"])
    }

    /// The objects that `kubectl get` lists with these arguments.
    #[track_caller]
    pub(crate) fn list(&self, args: &[&str]) -> Vec<Value> {
        let list = self.try_kubectl(&["get", "--output=json"]).args(args).finish().exits(0).json();
        list["items"].as_array().unwrap().clone()
    }

    /// Waits, while `run` goes on, until the pod of this name no longer exists.
    #[track_caller]
    pub(crate) fn wait_until_gone(&self, run: &mut Running, pod: &str) {
        run.wait_for("the pod to go", |_| self.find(&format!("pod/{pod}")).is_none().then_some(()));
    }

    /// Sets the quota `places`, and waits until it has counted the pods that there are.
    #[track_caller]
    pub(crate) fn limit_pods(&self, pods: u32) {
        self.set_quota(&format!("pods={pods}"));
    }

    /// A quota of no pods could never admit one, so this one is taken by `pod/holder`, which no node wants.
    #[track_caller]
    pub(crate) fn fill_quota(&self) {
        let nowhere = r#"--overrides={"spec": {"nodeSelector": {"retrial.dev/no-such-node": "true"}}}"#;
        self.kubectl(&["run", "holder", "--image=busybox:1.36", nowhere]);
        self.limit_pods(1);
        wait_until("the quota to be full", || self.places_taken() == "1");
    }

    fn places_taken(&self) -> Value {
        self.find("quota/places").unwrap()["status"]["used"]["pods"].take()
    }

    /// Evicts a pod as `kubectl drain` does.
    #[track_caller]
    pub(crate) fn evict(&self, pod: &str) {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", self.name);
        self.try_kubectl(&["create", "--raw", &path, "--filename=-"]).finish_with_input(eviction.to_string()).exits(0);
    }
}

impl Deref for Namespace {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // The pods go first and are waited for, so that the next test finds the node empty.
        self.try_kubectl(&["delete", "pods", "--all", "--grace-period=1", "--timeout=60s"]).finish();
        self.try_kubectl(&["delete", "namespace", &self.name, "--wait=false"]).finish();
    }
}
