//! Finds the pods that the arguments name. All are read before any is explained, so bad input prints no result.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use retrial_core::{case::Case, cause::SEARCHED, decision::Decision};
use retrial_kubernetes::{cluster::Cluster, explain::Snapshot, observe::Verdict};

use crate::{
    cluster::ClusterArgs,
    document::{self, Node, SourceFile},
    words,
};

const CURE: &str = "give what `kubectl get pods -o yaml` prints";

/// How to read the pods that a command is given.
#[derive(Debug, clap::Args)]
pub(crate) struct PodArgs {
    /// The task's container [default: kubectl's default container, else `main`, else the first]
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// The log of the one pod that failed, as `kubectl logs` prints it
    #[arg(long, value_name = "FILE")]
    pub(crate) log: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) cluster: ClusterArgs,
}

pub(crate) struct Input {
    pub(crate) pod: Snapshot,
    /// The end of the log of the container at fault.
    log: Option<String>,
}

impl Input {
    /// The pod's failure if it has one, with the decision on it if the controller has recorded one.
    pub(crate) fn failed(&self) -> Option<(Case, Option<Decision>)> {
        let (failure, decision) =
            match (retrial_controller::recorded_decision(&self.pod), self.pod.observation.verdict()) {
                (Some((failure, decision)), _) => (failure, Some(decision)),
                (None, Some(Verdict::Failed(failure))) => (failure.clone(), None),
                _ => return None,
            };
        let mut case = self.pod.case(failure);
        case.diagnose(self.log.as_deref());
        Some((case, decision))
    }
}

impl PodArgs {
    pub(crate) fn is_about_one_pod(&self) -> bool {
        self.container.is_some() || self.log.is_some()
    }

    pub(crate) async fn read(&self, sources: &[PathBuf]) -> anyhow::Result<Vec<Input>> {
        let container = self.container.as_deref();
        let (mut inputs, mut cluster) = (Vec::new(), None);
        for source in sources {
            let Some(name) = pod_name(source) else {
                inputs.extend(from_file(source, container)?.into_iter().map(|pod| Input { pod, log: None }));
                continue;
            };
            let cluster = match &cluster {
                Some(cluster) => cluster,
                None => cluster.insert(self.cluster.connect().await?),
            };
            inputs.push(from_cluster(cluster, name, container).await?);
        }
        if let Some(path) = &self.log {
            let log = end_of_log(path).with_context(|| format!("cannot read the log {}", path.display()))?;
            match &mut inputs.iter_mut().filter(|input| input.failed().is_some()).collect::<Vec<_>>()[..] {
                [] => words::warn("no pod has failed, so --log is not used"),
                [input] => input.log = Some(log),
                many => bail!("--log is the log of one pod, but {} have failed: give only that pod", many.len()),
            }
        }
        Ok(inputs)
    }
}

/// Reads no more of a large file than is searched. PowerShell's `>` saves a log as UTF-16.
pub(crate) fn end_of_log(path: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(2).read_to_end(&mut bytes)?;
    // An even count, so that a character of UTF-16 is not split. A pipe has no length, and is read whole.
    let skipped = file.metadata()?.len().saturating_sub(2 * SEARCHED as u64) & !1;
    if skipped > 0 {
        file.seek(SeekFrom::Start(skipped))?;
    }
    file.read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The NAME of `pod/NAME`, unless a file has that path.
fn pod_name(source: &Path) -> Option<&str> {
    source.to_str()?.strip_prefix("pod/").filter(|_| !source.is_file())
}

async fn from_cluster(cluster: &Cluster, name: &str, container: Option<&str>) -> anyhow::Result<Input> {
    let mut pod = Snapshot::of(&cluster.pod(name).await?, container)?;
    if let Some(uid) = pod.uid() {
        pod.hear(&cluster.events(uid).await);
    }
    let log = match pod.observation.verdict() {
        Some(Verdict::Failed(failure)) => {
            cluster.log_tail(name, failure.container.as_ref().unwrap_or(&pod.container)).await
        }
        _ => None,
    };
    Ok(Input { pod, log })
}

pub(crate) fn from_file(path: &Path, container: Option<&str>) -> anyhow::Result<Vec<Snapshot>> {
    let source = SourceFile::read(path)?;
    if source.text().trim_start().starts_with("Name: ") {
        bail!("{} is what `kubectl describe` prints, which is for people: {CURE}", source.name());
    }
    let documents = document::documents(&source)?;
    if documents.is_empty() {
        bail!("{} is empty: {CURE}", source.name());
    }
    // A watch wraps each object in an event.
    let unwrapped = |node: Node| node.get("type").and(node.get("object")).unwrap_or(&node).clone();
    let (pods, mut others): (Vec<_>, Vec<_>) =
        document::objects(&documents).into_iter().map(unwrapped).partition(is_pod);
    let mut events = HashMap::<_, Vec<_>>::new();
    for event in others.extract_if(.., |other| !pods.is_empty() && kind(other) == Some("Event")) {
        let about = event.at(&["involvedObject", "name"]).and_then(Node::as_text).map(str::to_owned);
        events.entry(about).or_default().push(event);
    }
    match (pods.is_empty(), others.first()) {
        (true, Some(other)) => return Err(not_a_pod(other).into()),
        (true, None) => words::warn(&format!("{} lists no pods", source.name())),
        (false, Some(_)) => {
            let kinds: BTreeSet<_> = others.iter().map(|other| kind(other).unwrap_or("text with no `kind`")).collect();
            let kinds = Vec::from_iter(kinds).join(", ");
            words::warn(&format!("{}: only pods are explained, and not {kinds}", source.name()));
        }
        (false, None) => {}
    }
    let with_events = |pod| {
        let mut pod = snapshot(pod, container)?;
        let own = events.remove(&pod.name).unwrap_or_default();
        pod.hear(&own.iter().map(Node::to_kubernetes_json).collect::<Vec<_>>());
        Ok(pod)
    };
    pods.iter().map(with_events).collect()
}

fn kind(object: &Node) -> Option<&str> {
    object.get("kind")?.as_text()
}

/// The items of a `PodList` have no `kind`.
fn is_pod(object: &Node) -> bool {
    kind(object)
        .map_or_else(|| object.get("spec").or(object.get("status")).is_some(), |kind| kind.eq_ignore_ascii_case("pod"))
}

fn not_a_pod(object: &Node) -> document::Error {
    let name = object.at(&["metadata", "name"]).and_then(Node::as_text).unwrap_or("NAME");
    object.get("kind").unwrap_or(object).error(match kind(object) {
        Some("Job") => {
            format!("this is a Job: explain job/{name}, or its pods from `kubectl get pods -l job-name={name} -o yaml`")
        }
        Some(kind) => format!("this is a {kind}, not a Pod: {CURE}"),
        None => format!("this is not a pod: {CURE}"),
    })
}

pub(crate) fn snapshot(pod: &Node, container: Option<&str>) -> Result<Snapshot, document::Error> {
    pod.check_size()?;
    Snapshot::of(&pod.to_kubernetes_json(), container).map_err(|error| {
        let place = error.path.iter().fold(pod, |node, step| {
            let item = || node.as_list()?.get(step.parse::<usize>().ok()?);
            node.get(step).or_else(item).unwrap_or(node)
        });
        place.error(error)
    })
}
