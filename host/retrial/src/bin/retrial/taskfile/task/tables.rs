//! The keys of a task, and of the maps in it.

use retrial_core::{names, setup::Resources};
use retrial_engine::plan::Command;

use super::Task;
use crate::{
    document::Node,
    taskfile::{
        Error, container,
        draft::Need,
        items::Items,
        keys::{Field, Table, described, shaped},
        schema,
        values::{self, Resource},
    },
};

pub(in crate::taskfile) const TASK: Table<Task> = Table {
    of: "a task",
    keys: &[
        described(
            "name",
            "Any text without brackets, unique in the file",
            Field::Other(|task, node| values::task_name(node).map(|name| task.group().name = name)),
        ),
        shaped(
            "command",
            "A program and its arguments. No shell reads them",
            schema::words,
            Field::Other(|task, node| program(node).map(|command| task.group().command = command)),
        ),
        described(
            "script",
            "Runs under its `#!` line, else under `sh -eu`",
            Field::Other(|task, node| script(node).map(|command| task.group().command = command)),
        ),
        described(
            "image",
            "The container's image. A local run does not use it",
            Field::Other(|task, node| values::word(node).map(|image| task.group().image = Some(image))),
        ),
        shaped(
            "env",
            "Environment variables",
            schema::pairs,
            Field::Other(|task, node| {
                values::pairs(node, names::check_variable).map(|env| task.group().env = env.into())
            }),
        ),
        shaped("labels", "Labels for the strategy and the pod", schema::pairs, Field::Other(Task::labels)),
        shaped(
            "pod",
            "The `metadata` and `spec` that the pod is built on. The task's container is `main`",
            schema::pod,
            Field::Other(|_, node| container::check_patch(node)),
        ),
        shaped("needs", "What must succeed first", schema::needs, Field::Other(Task::needs)),
        shaped(
            "each",
            "A task for each item of a list, or each row of a sample sheet",
            schema::each,
            Field::Other(|task, node| Items::each(node).map(|items| task.items = Some(items))),
        ),
        shaped(
            "count",
            "So many tasks, numbered from 0",
            schema::whole,
            Field::Other(|task, node| Items::count(node).map(|items| task.items = Some(items))),
        ),
        described(
            "memory",
            "Request and limit, as `2 GB` or `512Mi * attempt`",
            Field::Other(|task, node| task.amount(Resource::Memory, node)),
        ),
        described(
            "cpus",
            "The request, as `2`, `500m` or `2 * attempt`",
            Field::Other(|task, node| task.amount(Resource::Cpus, node)),
        ),
        described(
            "disk",
            "Request and limit of local disk, as `10 GB`",
            Field::Other(|task, node| task.amount(Resource::Disk, node)),
        ),
        described(
            "time",
            "How long a launch may take, as `90m` or `1h * attempt`",
            Field::Other(|task, node| task.amount(Resource::Time, node)),
        ),
        shaped(
            "resourceLimits",
            "Ceilings on resources, whoever asks for them",
            schema::limits,
            Field::Other(Task::resource_limits),
        ),
        shaped(
            "strategy",
            "A component's path, an oci:// reference, a shipped strategy or an action",
            schema::strategy,
            Field::Other(Task::strategy),
        ),
        shaped("params", "Any data, handed to the strategy as JSON", schema::anything, Field::Other(Task::params)),
        shaped(
            "retryOn",
            "Termination reasons to retry, whatever the strategy answers",
            schema::reasons,
            Field::Other(Task::retry_on),
        ),
        described(
            "maxRetries",
            "Retries of one task for failures of its own",
            Field::Whole(|task, count| task.draft.policy().max_retries = Some(count)),
        ),
        described(
            "maxErrors",
            "Failures of their own that this entry's tasks may have between them",
            Field::Whole(|task, count| task.draft.policy().max_errors = Some(count)),
        ),
        described(
            "maxAborts",
            "Launches of one task that the platform may abort outside its budgets",
            Field::Whole(|task, count| task.draft.policy().max_aborts = count),
        ),
        described(
            "retryDelay",
            "The wait before the first retry, which doubles with each attempt",
            Field::Wait(|task, wait| task.draft.policy().retry_delay = wait),
        ),
        described(
            "maxRetryDelay",
            "The longest wait before a retry, whoever asks for it",
            Field::Wait(|task, wait| task.draft.policy().max_retry_delay = wait),
        ),
        described(
            "onExhausted",
            "What follows when a budget refuses a retry",
            Field::Action(|task, action| task.draft.policy().on_exhausted = action),
        ),
        described(
            "onFault",
            "The action that stands in for a strategy that faults",
            Field::Action(|task, action| task.draft.policy().on_fault = action),
        ),
        described(
            "maxSubmitAwait",
            "How long a pod may wait for a node",
            Field::Period(|task, period| task.group().max_submit_await = Some(period)),
        ),
        described(
            "startTimeout",
            "How long a pod that has a node may take to start",
            Field::Period(|task, period| task.group().start_timeout = period),
        ),
        described(
            "grace",
            "How long a cause that might be mended, such as a missing Secret, is waited out",
            Field::Wait(|task, wait| task.group().grace = wait),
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

pub(in crate::taskfile) const NEED: Table<Need> = Table {
    of: "a need",
    keys: &[
        described(
            "task",
            "A name, as `align`, `align[liver]` or `align[item]`",
            Field::Other(|need, node| values::word(node).map(|task| need.task = task)),
        ),
        described(
            "partial",
            "Whether to run even if some of those were ignored or skipped",
            Field::Flag(|need, flag| need.partial = flag),
        ),
    ],
    foreign: &[(&["name"], "write `task`")],
};

pub(crate) const LIMITS: Table<Resources> = Table {
    of: "`resourceLimits`",
    keys: &[
        described(
            "memory",
            "The most memory",
            Field::Other(|limits, node| Resource::Memory.read(node, node.text()?, limits)),
        ),
        described(
            "cpus",
            "The most cpus",
            Field::Other(|limits, node| Resource::Cpus.read(node, node.text()?, limits)),
        ),
        described(
            "disk",
            "The most local disk",
            Field::Other(|limits, node| Resource::Disk.read(node, node.text()?, limits)),
        ),
        described(
            "time",
            "The longest time limit",
            Field::Other(|limits, node| Resource::Time.read(node, node.text()?, limits)),
        ),
    ],
    foreign: &[
        (&["ephemeralstorage", "storage"], "write `disk`"),
        (&["gpu", "gpus", "accelerator"], "use its name in Kubernetes, like `nvidia.com/gpu`"),
    ],
};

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
