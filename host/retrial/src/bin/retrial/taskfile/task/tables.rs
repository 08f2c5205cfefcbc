//! The keys of a task, and of the maps in it.

use retrial_core::{answer::Action, names};
use retrial_engine::plan::Command;
use retrial_sandbox::SHIPPED_NAMES;
use serde_json::{Value, json};

use super::Task;
use crate::{
    document::Node,
    taskfile::{
        Error, container,
        draft::Need,
        items::Items,
        keys::{Table, described, shaped},
        shapes, values,
    },
};

/// The keys that only a task has. Those that it shares with an ErrorStrategy are in the core's `HANDLING`.
pub(super) const TASK: Table<Task> = Table {
    of: "a task",
    keys: &[
        described("name", "Any text without brackets, unique in the file", |task, node| {
            values::task_name(node).map(|name| task.group().name = name)
        }),
        shaped("command", "A program and its arguments. No shell reads them", shapes::words, |task, node| {
            program(node).map(|command| task.group().command = command)
        }),
        described("script", "Runs under its `#!` line, else under `sh -eu`", |task, node| {
            script(node).map(|command| task.group().command = command)
        }),
        described("image", "The container's image. A local run does not use it", |task, node| {
            values::word(node).map(|image| task.group().image = Some(image))
        }),
        shaped("env", "Environment variables", shapes::pairs, |task, node| {
            values::pairs(node, names::check_variable).map(|env| task.group().env = env.into())
        }),
        shaped("labels", "Labels for the strategy and the pod", shapes::pairs, |task, node| {
            values::labels(node).map(|labels| task.group().labels = labels.into())
        }),
        shaped(
            "pod",
            "The `metadata` and `spec` that the pod is built on. The task's container is `main`",
            pod_shape,
            |_, node| container::check_patch(node),
        ),
        shaped("needs", "What must succeed first", needs_shape, |task, node| {
            values::each(node, need).map(|needs| task.draft.needs = needs)
        }),
        shaped(
            "each",
            "A task for each item of a list, or each row of a sample sheet",
            Items::each_shape,
            |task, node| Items::each(node).map(|items| task.items = Some(items)),
        ),
        shaped("count", "So many tasks, numbered from 0", shapes::whole, |task, node| {
            values::task_count(node).map(|count| task.items = Some(Items::Counted(count)))
        }),
        described("memory", "Request and limit, as `2 GB` or `512Mi * attempt`", |task, node| {
            task.amount("memory", node)
        }),
        described("cpus", "The request, as `2`, `500m` or `2 * attempt`", |task, node| task.amount("cpus", node)),
        described("disk", "Request and limit of local disk, as `10 GB`", |task, node| task.amount("disk", node)),
        described("time", "How long a launch may take, as `90m` or `1h * attempt`", |task, node| {
            task.amount("time", node)
        }),
        shaped(
            "strategy",
            "A component's path, an oci:// reference, a shipped strategy or an action",
            || shapes::suggesting(SHIPPED_NAMES.iter().copied().chain(Action::ALL.map(Action::name))),
            Task::strategy,
        ),
    ],
    foreign: &[
        (&["errorstrategy", "onerror", "onfailure", "retrystrategy"], "write `strategy`"),
        (&["retries", "retry", "backofflimit", "maxattempts", "attempts"], "write `maxRetries`"),
        (&["container", "docker"], "write `image`"),
        (&["run", "shell", "exec", "commands"], "write `script`"),
        (&["cmd", "args", "entrypoint"], "put the program and its arguments in `command`"),
        (&["environment", "variables", "vars"], "write `env`"),
        (&["depends", "dependson", "dependencies", "after", "requires"], "write `needs`"),
        (&["foreach", "items", "withitems", "matrix", "samples"], "write `each`"),
        (&["array", "completions", "replicas"], "write `count`"),
        (&["timeout", "walltime", "runtime", "deadline", "activedeadlineseconds"], "write `time`"),
        (&["threads", "cores"], "write `cpus`"),
        (&["mem", "memmb", "ram"], "write `memory`"),
        (&["storage", "ephemeralstorage"], "write `disk`"),
        (&["resources"], "write `memory`, `cpus`, `disk` and `time` as keys of the task"),
        (&["parameters"], "write `params`"),
        (&["maxforks", "parallel", "parallelism"], "use the flag `--parallel`"),
        (&["backoff", "backend", "failonignore", "namespace"], "it is for the whole run, so put it at the top level"),
        (&["spec", "metadata"], "put it under `pod`"),
        (&["volumes", "nodeselector", "tolerations", "affinity", "serviceaccountname"], "put it under `pod: {spec: }`"),
        (&["gpu", "gpus", "accelerator", "volumemounts", "workingdir"], "set it on the container `main` of `pod`"),
    ],
};

const NEED: Table<Need> = Table {
    of: "a need",
    keys: &[
        described("task", "A name, as `align`, `align[liver]` or `align[item]`", |need, node| {
            values::word(node).map(|task| need.task = task)
        }),
        shaped(
            "partial",
            "Whether to run even if some of those were ignored or skipped",
            shapes::flag,
            |need, node| values::flag(node).map(|flag| need.partial = flag),
        ),
    ],
    foreign: &[(&["name"], "write `task`")],
};

fn need(node: &Node) -> Result<Need, Error> {
    let mut need = Need { task: String::new(), partial: false, place: node.place().clone() };
    match node.as_map() {
        Some(_) => NEED.read(node, &mut need)?,
        None => need.task = values::word(node)?,
    }
    if need.task.is_empty() { Err(node.error("this need names no task: add `task`")) } else { Ok(need) }
}

fn needs_shape() -> Value {
    shapes::one_or_more(json!({"anyOf": [shapes::text(), shapes::object(NEED.properties(), &["task"])]}))
}

fn pod_shape() -> Value {
    let part = json!({"type": ["object", "null"]});
    let properties = json!({"metadata": part, "spec": part, "apiVersion": shapes::text(), "kind": shapes::text()});
    json!({"type": ["object", "null"], "properties": properties, "additionalProperties": false})
}

fn program(node: &Node) -> Result<Command, Error> {
    let Some(words) = node.as_list() else {
        return Err(node.error("`command` is a list of words, like `[echo, hello]`: for a shell line, write `script`"));
    };
    if words.first().is_none_or(|program| program.as_text() == Some("")) {
        return Err(node.error("this names no program: put one first, like `[echo, hello]`"));
    }
    words.iter().map(|word| values::text(word).map(str::to_owned)).collect::<Result<_, _>>().map(Command::Program)
}

fn script(node: &Node) -> Result<Command, Error> {
    if node.as_text().is_none() {
        return Err(node.error("`script` is text: write `script: |`, and its lines beneath"));
    }
    values::word(node)?;
    // A program that makes JSON from a script saved on Windows keeps its line ends, as escapes.
    Ok(Command::Script(values::text(node)?.replace("\r\n", "\n")))
}
