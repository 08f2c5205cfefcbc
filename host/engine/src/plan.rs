//! What a run is to do, as the engine and its backends need it.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use retrial_core::{
    graph::Graph,
    lesson::Declared,
    policy::Policy,
    settings::Timeouts,
    setup::Setup,
    units::{Bytes, quantity},
};
use serde_json::Value;

/// The tasks of one run.
#[derive(Debug)]
pub struct Plan {
    /// The groups, in the order in which `graph` was given them.
    pub groups: Vec<Arc<Group>>,
    /// What each task needs.
    pub graph: Graph,
    /// Whether a run with an ignored task fails at its end.
    pub fail_on_ignore: bool,
    /// Where local tasks run.
    pub folder: PathBuf,
}

impl Plan {
    /// Each task's group and its index in that, in the order of the graph.
    pub fn tasks(&self) -> impl Iterator<Item = (&Arc<Group>, usize)> {
        let groups = self.groups.iter().enumerate();
        groups.flat_map(|(number, group)| (0..self.graph.tasks_of(number).len()).map(move |index| (group, index)))
    }
}

/// Tasks that differ only in their item.
#[derive(Debug, Default)]
pub struct Group {
    /// The name that its tasks' names begin with.
    pub name: String,
    /// One for each task; none for a group of one, whose task has the group's name.
    pub items: Option<Vec<Item>>,
    /// What each task runs.
    pub command: Command,
    /// The container's image.
    pub image: Option<String>,
    /// Environment variables, to reach the task unchanged.
    pub env: Arc<BTreeMap<String, String>>,
    /// Labels for the strategy and the pod.
    pub labels: Arc<BTreeMap<String, String>>,
    /// The pod (`metadata` and `spec`) that the rest is written into.
    pub pod: Option<Value>,
    /// The task's container in `pod`; none leaves the choice to the classifier's rules.
    pub container: Option<String>,
    /// What the first launch is given, within the policy's ceilings.
    pub setup: Arc<Setup>,
    /// Whether its memory is a limit, and not a request alone.
    pub limits_memory: bool,
    /// Whether it is an Indexed Job, whose items are the indexes.
    pub is_indexed: bool,
    /// Where a local task runs, if not in the task file's folder.
    pub working_dir: Option<String>,
    /// The strategy, as the user named it.
    pub strategy: String,
    /// The strategy's parameters, as JSON text.
    pub params: Arc<str>,
    /// The host's rules.
    pub policy: Arc<Policy>,
    /// How long a pod that has not started is waited for.
    pub timeouts: Timeouts,
}

/// What sets one task of a group apart.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Item {
    /// As in `align[liver]`.
    pub name: String,
    /// The columns of its row in a sample sheet, as environment variables. They outrank the group's.
    pub variables: Vec<(Arc<str>, String)>,
}

/// What a task runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    /// A program and its arguments, to reach it unchanged.
    Program(Vec<String>),
    /// The text of a script.
    Script(String),
    /// Whatever the container in the group's `pod` says, read by Kubernetes' rules. A local run
    /// has no pod, and runs these words instead; they are empty if only the image knows them.
    Pod(Vec<String>),
}

impl Default for Command {
    fn default() -> Self {
        Self::Pod(Vec::new())
    }
}

impl Group {
    /// The item of the task at `index`.
    pub fn item(&self, index: usize) -> Option<&Item> {
        self.items.as_ref()?.get(index)
    }

    /// The name of the task at `index`.
    pub fn task_name(&self, index: usize) -> String {
        self.item(index).map_or_else(|| self.name.clone(), |item| format!("{}[{}]", self.name, item.name))
    }

    pub(crate) fn declared(&self) -> Declared {
        Declared::new(&self.setup, self.pod.as_ref().map(volume_limits).unwrap_or_default(), &self.policy)
    }
}

/// The `sizeLimit` of each emptyDir of a pod, by the volume's name.
pub fn volume_limits(pod: &Value) -> BTreeMap<String, Bytes> {
    let limit_of = |volume: &Value| {
        let written = &volume["emptyDir"]["sizeLimit"];
        let size = written.as_u64().or_else(|| quantity::whole(written.as_str()?)).filter(|size| *size > 0)?;
        Some((volume["name"].as_str()?.to_owned(), Bytes(size)))
    };
    pod["spec"]["volumes"].as_array().into_iter().flatten().filter_map(limit_of).collect()
}

/// The words that run `script` once it is saved at `path`.
///
/// The `#!` line is read here and not by the kernel, so the file need not be executable.
pub fn script_command(script: &str, path: &str) -> Vec<String> {
    // `command` keeps a shell that lacks pipefail from exiting over it.
    const STRICT: &str = r#"command set -o pipefail 2>/dev/null; set -eu; . "$0""#;
    let interpreter = script.lines().next().and_then(|line| line.strip_prefix("#!")).map(str::trim);
    let words = match interpreter.filter(|line| !line.is_empty()) {
        None => vec!["sh", "-c", STRICT, path],
        Some(line) => match line.split_once(char::is_whitespace) {
            Some((program, argument)) => vec![program, argument.trim_start(), path],
            None => vec![line, path],
        },
    };
    words.into_iter().map(str::to_owned).collect()
}
