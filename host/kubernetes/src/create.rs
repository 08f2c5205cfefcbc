//! Creates a pod, or adopts the one that an earlier request made.
//!
//! A pod's name is fixed in advance. So a create whose reply was lost can be repeated, and then meets its own pod.

use std::{sync::Mutex, time::Instant};

use k8s_openapi::api::core::v1::Pod;
use retrial_engine::backend::Refusal;
use serde_json::Value;

use crate::{
    cluster::Cluster,
    locked,
    refusal::{Sorted, Sorter},
    request_error::RequestError,
};

/// Creates the pods of one namespace.
pub struct Creator {
    cluster: Cluster,
    path: String,
    sorter: Mutex<Sorter>,
}

/// What came of a create.
pub enum Creation {
    /// This request made the pod.
    Created(Box<Pod>),
    /// An earlier request made the pod.
    Adopted(Box<Pod>),
    /// Someone else's pod has the name.
    NameTaken,
    /// A pod had the name, and was gone when we looked. If it was ours, it may have run.
    Gone,
    /// A pod has the name, but cannot be read.
    Unreadable(RequestError),
    /// The request was refused, or no reply came.
    Refused(Refusal, RequestError),
}

impl Creator {
    /// A creator whose pods may have fields that the server does not know, as a Job's template may.
    pub fn new(cluster: Cluster) -> Self {
        Self { path: cluster.path("pods"), cluster, sorter: Mutex::default() }
    }

    /// A creator that has the server refuse an unknown field, which in a task file is a typing mistake.
    pub fn strict(cluster: Cluster) -> Self {
        Self { path: cluster.path("pods?fieldValidation=Strict"), ..Self::new(cluster) }
    }

    /// Sends one create. If the name is in use, the pod that has it is adopted if `is_ours`.
    pub async fn create(&self, pod: &Value, is_ours: impl Fn(&Pod) -> bool) -> Creation {
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        let error = match self.cluster.post_as(&self.path, pod).await {
            Ok(pod) => return Creation::Created(pod),
            Err(error) => error,
        };
        tracing::debug!(pod = name, "create failed: {error:?}");
        let sorted = locked(&self.sorter).sort(&error, Instant::now());
        match sorted {
            Sorted::Exists => self.adopt(name, is_ours).await,
            Sorted::Refused(refusal) => Creation::Refused(refusal, error),
        }
    }

    /// Finds out whose pod has a name that a create found in use.
    pub(crate) async fn adopt(&self, name: &str, is_ours: impl Fn(&Pod) -> bool) -> Creation {
        match self.cluster.find_pod(name).await {
            Ok(Some(pod)) if is_ours(&pod) => Creation::Adopted(Box::new(pod)),
            Ok(Some(_)) => Creation::NameTaken,
            Ok(None) => Creation::Gone,
            Err(error) => Creation::Unreadable(error),
        }
    }
}
