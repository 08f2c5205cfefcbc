//! The top level of a task file.

use std::path::Path;

use clap::ValueEnum;
use retrial_core::{backoff::Config, names};

use super::{
    BackendKind, Draft, Error, MOST_TASKS, Warnings,
    budget::Budget,
    keys::{Field, Table, described, shaped},
    schema, task, too_many_tasks, values,
};
use crate::document::{Entry, Node};

/// What a file says.
#[derive(Default)]
pub(super) struct File {
    pub(super) drafts: Vec<Draft>,
    pub(super) backend: Option<BackendKind>,
    pub(super) backoff: Config,
    pub(super) namespace: Option<String>,
    pub(super) fail_on_ignore: bool,
    pub(super) is_manifest: bool,
    /// How many tasks its Jobs need at once, and how many they allow.
    pub(super) least_parallel: usize,
    pub(super) most_parallel: Option<usize>,
}

pub(super) const FILE: Table<File> = Table {
    of: "a task file",
    keys: &[
        shaped("tasks", "The tasks", schema::tasks, Field::Other(|_, tasks| check_tasks(tasks))),
        shaped(
            "defaults",
            "Any key of a task but `name`, for all tasks",
            schema::defaults,
            Field::Other(|_, defaults| task::check_defaults(defaults)),
        ),
        shaped(
            "backoff",
            "When to slow down because pods fail to start",
            schema::backoff,
            Field::Other(|file, node| backoff(node).map(|config| file.backoff = config)),
        ),
        described(
            "failOnIgnore",
            "Whether the run fails at its end if a task was ignored",
            Field::Flag(|file, flag| file.fail_on_ignore = flag),
        ),
        shaped(
            "backend",
            "Where tasks run. The flag wins",
            schema::backend,
            Field::Other(|file, node| backend(node).map(|kind| file.backend = Some(kind))),
        ),
        described(
            "namespace",
            "Where pods are created. A flag must name the same",
            Field::Other(|file, node| namespace(node).map(|name| file.namespace = Some(name))),
        ),
    ],
    foreign: &[
        (&["jobs", "steps", "processes", "rules"], "list the work under `tasks`"),
        (&["process", "common"], "put what all tasks share under `defaults`"),
        (&["executor"], "write `backend`"),
        (&["parallel", "parallelism", "maxforks", "queuesize"], "use the flag `--parallel`"),
    ],
};

pub(super) const BACKOFF: Table<Config> = Table {
    of: "`backoff`",
    keys: &[
        described("enabled", "Whether to slow down at all", Field::Flag(|config, flag| config.enabled = flag)),
        described(
            "threshold",
            "Backoff begins when the start-up failures within the window exceed this",
            Field::Whole(|config, count| config.threshold = count),
        ),
        described(
            "window",
            "How long a start-up failure counts",
            Field::Period(|config, period| config.window = period),
        ),
        described(
            "initialDelay",
            "The wait before the first request, which doubles with each",
            Field::Period(|config, period| config.initial_delay = period),
        ),
        described("maxDelay", "The longest wait", Field::Period(|config, period| config.max_delay = period)),
        described(
            "creationTimeout",
            "How long an accepted pod may take to appear",
            Field::Period(|config, period| config.creation_timeout = period),
        ),
        described(
            "jitter",
            "Each wait is shortened by a random share of up to this, from 0 to 1",
            Field::Other(|config, node| jitter(node).map(|share| config.jitter = share)),
        ),
    ],
    foreign: &[],
};

pub(super) fn read(top: &Node, folder: &Path, warnings: &mut Warnings) -> Result<File, Error> {
    let entries = top.as_map().ok_or_else(|| {
        top.error("this is neither a task file nor a manifest: write `tasks:`, and a list of tasks beneath it")
    })?;
    let mut file = File::default();
    for entry in entries.iter().filter(|entry| !is_free(entry)) {
        if task::TASK.names().any(|name| name == entry.name()) {
            let cure = "indent it under one of the `tasks`, or under `defaults`";
            return Err(entry.key.error(format!("`{}` is a key of a task: {cure}", entry.name())));
        }
        FILE.read_entry(entry, &mut file)?;
    }
    let tasks = top.get("tasks").ok_or_else(|| no_tasks(top))?;
    let defaults = top.get("defaults");
    let mut budget = Budget::default();
    for entry in tasks.list()? {
        let mut draft = task::read(entry, defaults, folder, &mut budget, warnings)?;
        file.drafts.last().inspect(|previous| draft.share_with(previous));
        file.drafts.push(draft);
    }
    Ok(file)
}

/// Whether the key is there for anchors or for an editor.
fn is_free(entry: &Entry) -> bool {
    entry.name().starts_with("x-") || entry.name().starts_with('.') || entry.name() == "$schema"
}

fn check_tasks(tasks: &Node) -> Result<(), Error> {
    match tasks.as_list().map(<[Node]>::len) {
        None => Err(tasks.error("`tasks` is a list: begin each task with `- name:`")),
        Some(0) => Err(no_tasks(tasks)),
        Some(count) if count > MOST_TASKS => Err(too_many_tasks(tasks.place())),
        Some(_) => Ok(()),
    }
}

fn no_tasks(node: &Node) -> Error {
    node.error("there are no tasks: list them under `tasks`, each with a `name` and a `script`")
}

fn backend(node: &Node) -> Result<BackendKind, Error> {
    values::parsed(node, |name| {
        BackendKind::from_str(name, true).map_err(|_| format!("`{name}` is no backend: write `local` or `kubernetes`"))
    })
}

pub(super) fn namespace(node: &Node) -> Result<String, Error> {
    let name = values::word(node)?;
    if !names::is_namespace(&name) {
        return Err(node.error(format!("`{name}` cannot name a namespace: use small letters, digits and `-`")));
    }
    Ok(name)
}

pub(crate) fn backoff(node: &Node) -> Result<Config, Error> {
    let mut config = Config::default();
    if node.as_text().is_some() {
        return Err(node.error("`backoff` is a map: write `{enabled: false}`, or `{threshold: 5, window: 1m}`"));
    }
    BACKOFF.read(node, &mut config)?;
    // A default gives way to what the user wrote.
    match (node.get("initialDelay"), node.get("maxDelay")) {
        _ if config.initial_delay <= config.max_delay => {}
        (Some(_), Some(most)) => return Err(most.error("`maxDelay` is less than `initialDelay`: raise it")),
        (Some(_), None) => config.max_delay = config.initial_delay,
        (None, _) => config.initial_delay = config.max_delay,
    }
    Ok(config)
}

fn jitter(node: &Node) -> Result<f64, Error> {
    values::parsed(node, |text| {
        let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
        share.ok_or_else(|| format!("`{text}` is no share of a delay: write a number from 0 to 1, like `0.2`"))
    })
}
