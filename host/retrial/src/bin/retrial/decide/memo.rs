//! A task's standing as text, for an engine whose workers share no folder, and the next pod that follows from it.

use std::process::ExitCode;

use retrial_core::case::Standing;
use retrial_engine::journal::Decided;
use retrial_kubernetes::{explain::Snapshot, pod};
use serde_json::json;

use super::request::Request;
use crate::{
    document::{Error, Node},
    terminal,
};

/// What the engine has kept of a task.
pub(super) enum Memo {
    /// The task has not failed before.
    Empty,
    Of(Box<Standing>),
}

impl Memo {
    pub(super) fn read(node: &Node) -> Result<Self, Error> {
        let damaged = |_| node.error(r#"this is no memo: give the `memo` of the task's last reply as it is, or """#);
        match node.text()? {
            "" => Ok(Self::Empty),
            text => serde_json::from_str(text).map(Self::Of).map_err(damaged),
        }
    }

    /// The memo for the next call. It is empty if the task is given up.
    pub(super) fn after(Decided { case, decision, .. }: &Decided) -> String {
        case.standing_after(decision).map(|standing| json!(standing).to_string()).unwrap_or_default()
    }

    /// Where the task stood at the launch that failed. `seen` is what the request alone shows.
    pub(super) fn standing(&self, seen: Standing, failed: Option<&Snapshot>) -> Standing {
        let mut standing = match self {
            Self::Empty => Standing::new(seen.setup.clone()),
            Self::Of(kept) => Standing::clone(kept),
        };
        if let (Self::Empty, Some(failed)) = (self, failed) {
            // The first pod is the manifest as the cluster admitted it. Any limit of its may be a LimitRange's default,
            // which `next_pod` will not find in the manifest.
            let admitted = pod::as_admitted(&json!({}), Some(&failed.container), Default::default(), failed.pod());
            standing.setup.defaults = admitted.defaults;
        }
        standing.setup.resources = seen.setup.resources.or(&standing.setup.resources);
        standing
    }
}

/// `--next-pod`: prints the request's manifest with the changes in its memo.
pub(super) fn next_pod(request: Request) -> anyhow::Result<ExitCode> {
    let (Some(manifest), Some(memo)) = (request.pod.filter(|pod| pod.as_map().is_some()), request.memo) else {
        anyhow::bail!("--next-pod needs a pod's manifest as `pod`, and the `memo` of the task's last reply");
    };
    manifest.check_size()?;
    let mut next = manifest.to_kubernetes_json();
    if let Memo::Of(standing) = memo {
        let in_place = |error: pod::Error| manifest.error(error.to_string());
        pod::apply(&mut next, request.container.as_deref(), &standing.setup).map_err(in_place)?;
    }
    terminal::print_json(&next)?;
    Ok(ExitCode::SUCCESS)
}
