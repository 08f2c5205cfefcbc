//! The top level of a task file.

use std::path::Path;

use clap::ValueEnum;
use retrial_core::{backoff::Config, names, settings::BACKOFF};
use serde_json::{Value, json};

use super::{
    BackendKind, Draft, Error, MOST_TASKS, Warnings,
    budget::Budget,
    keys::{Table, described, shaped},
    settings, shapes, task, too_many_tasks, values,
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

const FILE: Table<File> = Table {
    of: "a task file",
    keys: &[
        shaped("tasks", "The tasks", tasks_shape, |_, tasks| check_tasks(tasks)),
        shaped("defaults", "Any key of a task but `name`, for all tasks", defaults_shape, |_, defaults| {
            task::check_defaults(defaults)
        }),
        shaped("backoff", "When to slow down because pods fail to start", backoff_shape, |file, node| {
            settings::backoff(node).map(|config| file.backoff = config)
        }),
        shaped("failOnIgnore", "Whether the run fails at its end if a task was ignored", shapes::flag, |file, node| {
            values::flag(node).map(|flag| file.fail_on_ignore = flag)
        }),
        shaped("backend", "Where tasks run. The flag wins", backend_shape, |file, node| {
            backend(node).map(|kind| file.backend = Some(kind))
        }),
        described("namespace", "Where pods are created. A flag must name the same", |file, node| {
            namespace(node).map(|name| file.namespace = Some(name))
        }),
    ],
    foreign: &[
        (&["jobs", "steps", "processes", "rules"], "list the work under `tasks`"),
        (&["process", "common"], "put what all tasks share under `defaults`"),
        (&["executor"], "write `backend`"),
        (&["parallel", "parallelism", "maxforks", "queuesize"], "use the flag `--parallel`"),
    ],
};

pub(super) fn read(top: &Node, folder: &Path, warnings: &mut Warnings) -> Result<File, Error> {
    let entries = top.as_map().ok_or_else(|| {
        top.error("this is neither a task file nor a manifest: write `tasks:`, and a list of tasks beneath it")
    })?;
    let mut file = File::default();
    for entry in entries.iter().filter(|entry| !is_free(entry)) {
        if task::keys().any(|name| name == entry.name()) {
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

/// The JSON Schema of a task file, in draft 7, which all editors know. Only the reader checks units, names and needs.
pub(crate) fn schema() -> Value {
    let mut schema = shapes::object(FILE.properties(), &["tasks"]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("retrial task file");
    schema["type"] = json!("object");
    schema["patternProperties"] = json!({r"^(x-|\.|\$schema$)": {}});
    schema["definitions"] = json!({"task": task::shape()});
    schema
}

fn tasks_shape() -> Value {
    json!({"type": "array", "minItems": 1, "items": {"allOf": [{"$ref": "#/definitions/task"}], "required": ["name"]}})
}

fn defaults_shape() -> Value {
    json!({"allOf": [{"$ref": "#/definitions/task"}], "properties": {"name": false}})
}

fn backoff_shape() -> Value {
    shapes::object(BACKOFF.iter().map(settings::property), &[])
}

fn backend_shape() -> Value {
    json!({"enum": ["local", "kubernetes", null]})
}
