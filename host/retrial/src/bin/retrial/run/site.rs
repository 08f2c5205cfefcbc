//! Chooses the backend, and finds out what stands in its way before any task starts.

use std::{collections::BTreeSet, num::NonZeroUsize, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use retrial_engine::{
    backend::Backend,
    journal::Place,
    local::Processes,
    plan::{Command, Group, Plan},
    record::Record,
    state::{self, State},
};
use retrial_kubernetes::{backend::Pods, cluster::Cluster};

use crate::{
    cluster::ClusterArgs,
    taskfile::{BackendKind, TaskFile},
    words,
};

pub(super) enum Site {
    Local,
    Kubernetes(Cluster),
}

impl Site {
    pub(super) async fn check(kind: Option<BackendKind>, flags: &ClusterArgs, file: &TaskFile) -> anyhow::Result<Self> {
        let names_a_cluster = flags.kubeconfig.is_some() || flags.context.is_some() || flags.namespace.is_some();
        match kind {
            Some(BackendKind::Kubernetes) => Ok(Self::Kubernetes(check_cluster(flags, file).await?)),
            // Running on the user's own machine what was meant for a cluster could do harm.
            None if names_a_cluster => {
                bail!("the flags name a cluster, but the default backend is local: add --backend kubernetes")
            }
            None if file.is_manifest => bail!(
                "a manifest's commands were written for a container: add --backend kubernetes, or --backend local \
                 to run them on this machine, with your own rights and files"
            ),
            _ => match &file.not_local {
                Some(obstacle) => Err(obstacle.clone().into()),
                None => check_local(&file.plan).map(|()| Self::Local),
            },
        }
    }

    pub(super) fn place(&self) -> Place {
        match self {
            Self::Local => Place::Local,
            Self::Kubernetes(cluster) => {
                Place::Kubernetes { server: cluster.server().to_owned(), namespace: cluster.namespace().to_owned() }
            }
        }
    }

    pub(super) fn default_parallel(&self) -> usize {
        match self {
            Self::Local => std::thread::available_parallelism().map_or(2, NonZeroUsize::get).max(2),
            Self::Kubernetes(_) => 100,
        }
    }

    /// Looking for a run's pods in another place would find none, and run their tasks twice.
    pub(super) fn check_resume(&self, record: &Record, flags: &ClusterArgs) -> anyhow::Result<()> {
        let Some(before @ Place::Kubernetes { namespace, .. }) = &record.place else { return Ok(()) };
        // A cluster's address can change. Naming the context says that it is the same one.
        let is_same_cluster =
            matches!(self, Self::Kubernetes(cluster) if cluster.namespace() == namespace && flags.context.is_some());
        if record.has_open_launch() && self.place() != *before && !is_same_cluster {
            bail!(
                "the run may still have pods {before}, and would now go on {}: resume it with \
                 --backend kubernetes --namespace {namespace} and the --context of that cluster",
                self.place()
            );
        }
        Ok(())
    }

    pub(super) fn into_backend(
        self,
        plan: &Plan,
        state: &State,
        creation_timeout: Duration,
    ) -> anyhow::Result<Arc<dyn Backend>> {
        Ok(match self {
            Self::Local => Arc::new(processes(plan, state)?),
            Self::Kubernetes(cluster) => {
                Arc::new(Pods::new(cluster, &state.record.run, state::logs_in(&state.folder), creation_timeout))
            }
        })
    }
}

async fn check_cluster(flags: &ClusterArgs, file: &TaskFile) -> anyhow::Result<Cluster> {
    if let Some((flag, own)) = flags.namespace.as_ref().zip(file.namespace.as_ref()).filter(|(flag, own)| flag != own) {
        bail!("--namespace is {flag}, but the file's is {own}: drop one of them");
    }
    let namespace = flags.namespace.clone().or(file.namespace.clone());
    let cluster = ClusterArgs { namespace, ..flags.clone() }.connect().await?;
    cluster.check(&file.plan).await?.iter().for_each(|warning| words::warn(warning));
    Ok(cluster)
}

fn check_local(plan: &Plan) -> anyhow::Result<()> {
    if let Some(group) = plan.groups.iter().find(|group| group.command == Command::Pod(Vec::new())) {
        bail!(
            "task `{}` runs its image's own command, which a local run cannot know: give it a `command`, or add --backend kubernetes",
            group.name
        );
    }
    let unhonoured = |group: &Group| {
        let resources = &group.setup.resources;
        let keys = [
            ("`image`", group.image.is_some()),
            ("`pod`", group.pod.is_some()),
            ("`cpus`", resources.cpus.is_some()),
            ("`disk`", resources.disk.is_some()),
        ];
        keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key))
    };
    let keys: BTreeSet<_> = plan.groups.iter().flat_map(|group| unhonoured(group)).collect();
    if !keys.is_empty() {
        let keys = Vec::from_iter(keys).join(", ");
        words::warn(&format!("a local run does not honour {keys}: tasks use this machine's programs and files"));
    }
    Ok(())
}

fn processes(plan: &Plan, state: &State) -> anyhow::Result<Processes> {
    let use_cgroups = match std::env::var("RETRIAL_MEMORY_LIMIT").as_deref() {
        Ok("watch") => false,
        Ok("" | "auto") | Err(_) => true,
        Ok(other) => bail!("RETRIAL_MEMORY_LIMIT is `{other}`: set it to `watch` or `auto`"),
    };
    let program = crate::own_program()?;
    let processes = Processes::new(vec![program, "supervise".into()], &plan.folder, &state.folder, use_cgroups)
        .with_context(|| format!("cannot use the state folder {}", state.folder.display()))?;
    if plan.groups.iter().any(|group| group.limits_memory) {
        words::say(&format!("Memory limits are enforced {}", processes.memory_enforcement()));
    }
    Ok(processes)
}
