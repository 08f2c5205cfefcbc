//! The connection to one namespace of one cluster.

mod check;
mod config;
mod context;
mod log;
mod pace;
mod request;
pub mod rights;
#[cfg(test)]
mod tests;

use std::{
    num::NonZero,
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
};

use kube::Client;
use retrial_core::{names::is_subdomain, text::printable};
use serde_json::Value;

pub(crate) use self::log::{LogStream, TAIL_TIME, Tail};
use self::pace::Pace;
pub use self::request::{Retries, within};
use crate::request_error::RequestError;

/// Which cluster and namespace to use. What is left out is found as kubectl finds it.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The kubeconfig, in place of `KUBECONFIG` and `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// The context, in place of the current one.
    pub context: Option<String>,
    /// The namespace, in place of the context's.
    pub namespace: Option<String>,
}

/// Why the cluster cannot be used. Each message names the place and the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("there is no kubeconfig at {0}: name one with --kubeconfig or KUBECONFIG")]
    NoKubeconfig(String),
    #[error("cannot use the kubeconfig {place}: {why}. Mend it, or name another with --kubeconfig")]
    Kubeconfig { place: String, why: String },
    #[error("the kubeconfig {place} has no context `{name}`: choose one with --context ({known})")]
    UnknownContext { place: String, name: String, known: String },
    #[error("the kubeconfig {place} has no current context: choose one with --context ({known})")]
    NoContext { place: String, known: String },
    #[error("`{name}` cannot name a {kind}: use small letters, digits and `-`")]
    BadName { kind: &'static str, name: String },
    #[error("cannot reach the cluster at {server}: {why}. Check that it is up, or choose another with --context")]
    Unreachable { server: String, why: String },
    #[error("cannot trust the cluster at {server}: {why}. Mend `certificate-authority` in the kubeconfig")]
    Certificate { server: String, why: String },
    #[error("the credential plugin `{plugin}` failed: {why}. Check that it is installed, and log in again")]
    Plugin { plugin: String, why: String },
    #[error("the credentials for the cluster at {server} do not work: {why}. Log in again, or renew the kubeconfig")]
    Credentials { server: String, why: String },
    #[error("the cluster has no namespace `{0}`: choose one with --namespace, or run `kubectl create namespace {0}`")]
    NoNamespace(String),
    #[error("the namespace `{0}` is being deleted: choose another with --namespace")]
    NamespaceTerminating(String),
    #[error("in the namespace `{namespace}` you may not {missing}. An administrator can grant that:\n{commands}")]
    Rights { namespace: String, missing: String, commands: String },
    #[error("task `{task}`: {why}")]
    Task { task: String, why: crate::pod::Error },
    #[error("task `{task}`: the cluster refuses its pod: {why}. Mend that field; `kubectl explain pod` describes each")]
    InvalidPod { task: String, why: String },
    #[error("there is no pod `{name}` in the namespace `{namespace}`: check the name, or choose another --namespace")]
    NoPod { name: String, namespace: String },
    #[error("the cluster at {server} says: {why}")]
    Refused { server: String, why: String },
}

/// A client for one namespace. Clones share their connections.
#[derive(Clone)]
pub struct Cluster {
    connection: Arc<Connection>,
    namespace: Arc<str>,
    pace: Arc<Pace>,
}

struct Connection {
    options: Options,
    server: String,
    client: RwLock<Client>,
    /// When the credentials were last read again.
    renewed: tokio::sync::Mutex<Option<tokio::time::Instant>>,
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cluster").field("server", &self.server()).field("namespace", &self.namespace()).finish()
    }
}

impl Cluster {
    /// Reads the configuration. The server is not asked anything yet.
    pub async fn connect(mut options: Options) -> Result<Self, Error> {
        let found = config::find(&options).await?;
        let namespace = options.namespace.clone().filter(|name| !name.is_empty());
        let namespace = namespace.unwrap_or_else(|| found.client.default_namespace().to_owned());
        check_name("namespace", &namespace)?;
        // Renewing the credentials must not follow the user's `kubectl config use-context`.
        options.context = found.context;
        Ok(Self::new(options, found.server, found.client, &namespace))
    }

    fn new(options: Options, server: String, client: Client, namespace: &str) -> Self {
        let connection = Connection { options, server, client: client.into(), renewed: None.into() };
        Self { connection: connection.into(), namespace: namespace.into(), pace: Pace::new(None).into() }
    }

    /// A client that sends at most so many requests a second. Its clones share that rate.
    pub fn paced(&self, per_second: Option<NonZero<u32>>) -> Self {
        Self { pace: Pace::new(per_second).into(), ..self.clone() }
    }

    /// A client for another namespace, on the same connections.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    /// The namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The API server's address.
    pub fn server(&self) -> &str {
        &self.connection.server
    }

    /// The pod of this name, as the server gives it.
    pub async fn pod(&self, name: &str) -> Result<Value, Error> {
        check_name("pod", name)?;
        let path = self.pod_path(name);
        Retries::briefly(|| self.get(&path)).await.map_err(|error| match error.code() {
            Some(404) => Error::NoPod { name: name.into(), namespace: self.namespace().into() },
            _ => self.error(&error),
        })
    }

    /// The Events of the pod with this UID, as far as they can be read.
    pub async fn events(&self, uid: &str) -> Vec<Value> {
        let path = self.events_path(uid);
        let mut list: Value = Retries::briefly(|| self.get(&path)).await.unwrap_or_default();
        serde_json::from_value(list["items"].take()).unwrap_or_default()
    }

    pub(crate) fn events_path(&self, uid: &str) -> String {
        self.path(&format!("events?fieldSelector=involvedObject.uid={uid}"))
    }

    /// kube's own client, for a single request that keeps to the pace.
    pub async fn client_in_turn(&self) -> Client {
        self.pace.wait().await;
        self.client()
    }

    /// kube's own client, which knows nothing of the pace.
    pub fn client(&self) -> Client {
        self.connection.client.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A kubectl command that speaks to the same cluster and namespace.
    pub(crate) fn kubectl(&self) -> String {
        let Options { kubeconfig, context, .. } = &self.connection.options;
        let kubeconfig = kubeconfig.as_ref().map(|path| format!(" --kubeconfig {}", quoted(&path.to_string_lossy())));
        let context = context.as_ref().map(|name| format!(" --context {}", quoted(name)));
        format!("kubectl{}{} -n {}", kubeconfig.unwrap_or_default(), context.unwrap_or_default(), self.namespace())
    }

    /// The error in words for people, which names the cluster and the cure.
    pub fn error(&self, error: &RequestError) -> Error {
        let (server, why) = (self.server().to_owned(), printable(&error.to_string()).into_owned());
        match error {
            RequestError::Unreachable(_) if why.contains("peer certificate") => Error::Certificate { server, why },
            RequestError::Unreachable(_) | RequestError::NoReply(_) => Error::Unreachable { server, why },
            RequestError::Rejected(rejection) if rejection.code != 401 => Error::Refused { server, why },
            RequestError::Rejected(_) | RequestError::NoCredentials(_) => Error::Credentials { server, why },
        }
    }
}

/// Names go into paths of requests, so anything but a valid name is refused.
fn check_name(kind: &'static str, name: &str) -> Result<(), Error> {
    if is_subdomain(name) { Ok(()) } else { Err(Error::BadName { kind, name: printable(name).into_owned() }) }
}

/// The text as one word of a shell command.
fn quoted(text: &str) -> String {
    retrial_core::text::shell_word(&printable(text))
}
