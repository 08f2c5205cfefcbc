//! What a pod asks for that a process on this machine cannot be given.

use retrial_engine::plan::{Command, Group};

use super::{Error, container};
use crate::document::Node;

/// The first part of the pod that a local run cannot honour and must not ignore. Also sets the group's working folder.
///
/// For a task with a command of its own, only an init container counts.
/// With `are_peers` the pod's other containers must succeed too.
pub(super) fn obstacle(pod: &Node, own: &str, group: &mut Group, are_peers: bool) -> Option<Error> {
    let refuse = |node: &Node, what: &str, cure: &str| {
        Some(node.error(format!("a local run cannot {what}: use `--backend kubernetes`, or {cure}")))
    };
    let is_the_pods = matches!(group.command, Command::Pod(_));
    let is_step = |init: &&Node| is_the_pods || init.get("restartPolicy").is_none();
    if let Some(init) = pod.at(&["spec", "initContainers"]).and_then(Node::as_list).into_iter().flatten().find(is_step)
    {
        return refuse(init, "run an init container", "make it a task that this one `needs`");
    }
    if let Some(other) =
        container::all(pod).iter().find(|it| are_peers && container::name(it).unwrap_or_default() != own)
    {
        return refuse(other, "run a second container", "name the one to run with `--container`");
    }
    let main = container::all(pod).iter().find(|it| is_the_pods && container::name(it).unwrap_or_default() == own)?;
    group.working_dir = main.get("workingDir").and_then(Node::as_text).filter(|it| !it.is_empty()).map(str::to_owned);
    let list = |key| main.get(key).and_then(Node::as_list).into_iter().flatten();
    let is_unknown = |variable: &&Node| container::name(variable).is_none_or(|name| !group.env.contains_key(name));
    if let Some(variable) = list("env").find(is_unknown).or(list("envFrom").next()) {
        return refuse(variable, "get a variable from the cluster", "give it a plain `value`");
    }
    let is_token =
        |mount: &&Node| container::name(mount).is_some_and(|name| name.starts_with(super::exported::TOKEN_VOLUME));
    let mount = list("volumeMounts").chain(list("volumeDevices")).find(|mount| !is_token(mount))?;
    refuse(mount, "mount a volume, and the command would work on this machine's files", "take the mount out")
}
