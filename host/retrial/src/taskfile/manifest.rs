//! Pods and Jobs, each of which becomes a task.

use retrial_core::text;
use retrial_kubernetes::observe::DEFAULT_CONTAINER_ANNOTATION;

use super::{
    Draft, Error, File, MOST_TASKS, Overrides, Warnings, container, exported, file, job, too_many_tasks, values,
};
use crate::document::{self, Node};

const PARTS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

pub(super) fn read(documents: &[Node], overrides: &Overrides, warnings: &mut Warnings) -> Result<File, Error> {
    let objects = document::objects(documents);
    if objects.is_empty() {
        return Err(documents[0].error("this list is empty: give a Pod or a Job"));
    }
    if let Some(object) = objects.get(MOST_TASKS) {
        return Err(too_many_tasks(object.place()));
    }
    // The API server leaves the kind out of the items of a `PodList`.
    let implied = documents[0].get("kind").and_then(Node::as_text).and_then(|kind| kind.strip_suffix("List"));
    let mut file = File::default();
    for object in &objects {
        file.drafts.push(task(object, implied.filter(|kind| !kind.is_empty()), overrides, warnings)?);
        let Some(node) = object.at(&["metadata", "namespace"]).filter(|node| node.as_text() != Some("")) else {
            continue;
        };
        let namespace = file::namespace(node)?;
        if let Some(first) = file.namespace.replace(namespace.clone()).filter(|first| *first != namespace) {
            return Err(node.error(format!("a run has one namespace, and `{first}` came first: run this separately")));
        }
    }
    Ok(file)
}

fn task(object: &Node, implied: Option<&str>, overrides: &Overrides, warnings: &mut Warnings) -> Result<Draft, Error> {
    let is_job = is_job(object, implied)?;
    refuse_strangers(object, &PARTS)?;
    let name = object.at(&["metadata", "name"]).or_else(|| object.at(&["metadata", "generateName"]));
    let name = name.ok_or_else(|| object.error("this has no `metadata.name` to name its task: give it one"))?;
    let mut draft = Draft::new(name.place());
    draft.group.name = values::task_name(name)?;
    if draft.group.name.len() > 1 && draft.group.name.ends_with('-') {
        draft.group.name.pop();
    }

    let template = if is_job { object.at(&["spec", "template"]) } else { Some(object) };
    let pod = template.ok_or_else(|| object.error("this Job has no `spec.template`: give it one"))?;
    refuse_strangers(pod, &PARTS)?;
    pod.get("metadata").map(Node::map).transpose()?;
    let own = own_container(pod, overrides.container.as_deref())?;
    let mut json = container::to_json(pod);
    exported::restore(&mut json, exported::is_exported(object), is_job);
    if is_job {
        job::apply(object, &mut json, &mut draft.group.policy, overrides, warnings)?;
    }
    if let Some(policy) = pod.at(&["spec", "restartPolicy"]).filter(|policy| policy.as_text() != Some("Never")) {
        warnings.at(policy.place(), "`restartPolicy` becomes `Never`, so that the strategy decides on each retry");
    }
    json["spec"]["restartPolicy"] = "Never".into();

    container::adopt(pod, Some(own), json, &mut draft.group)?;
    draft.group.container.clone_from(&overrides.container);
    draft.set_up(&Default::default(), warnings)?;
    Ok(draft)
}

/// Refuses whatever is neither a Job nor a Pod.
fn is_job(object: &Node, implied: Option<&str>) -> Result<bool, Error> {
    let node = object.get("kind");
    let Some(kind) = node.map(Node::text).transpose()?.or(implied) else {
        return Err(
            object.error("this has no `kind`: write `kind: Pod` or `kind: Job`, or give `tasks` a file of its own")
        );
    };
    let version = object.get("apiVersion").and_then(Node::as_text);
    let cure = match (kind.to_lowercase().as_str(), version) {
        ("pod", None | Some("v1")) => return Ok(false),
        ("job", None | Some("batch/v1")) => return Ok(true),
        ("pod" | "job", Some(version)) => {
            let cure = "retrial runs a Pod of `v1` or a Job of `batch/v1`";
            return Err(node.unwrap_or(object).error(format!("this is a {kind} of `{version}`: {cure}")));
        }
        ("cronjob", _) => {
            "make a Job of it with `kubectl create job NAME --from=cronjob/NAME --dry-run=client -o yaml`"
        }
        _ => "create it with `kubectl apply`, and leave only Pods and Jobs in this file",
    };
    Err(node.unwrap_or(object).error(format!("retrial runs a Pod or a Job, not a `{kind}`: {cure}")))
}

/// A key that slipped out of `spec` would otherwise be lost without a word.
fn refuse_strangers(object: &Node, known: &[&str]) -> Result<(), Error> {
    let Some(entry) = object.map()?.iter().find(|entry| !known.contains(&entry.name())) else { return Ok(()) };
    let nearest = text::nearest(entry.name(), known.iter().copied());
    let cure = nearest.map_or_else(|| "indent it under `spec`".to_owned(), |key| format!("did you mean `{key}`?"));
    Err(entry.key.error(format!("`{}` does not belong here: {cure}", entry.name())))
}

/// The container that the user names, else the pod's default one, else `main`, else the first.
fn own_container<'a>(pod: &'a Node, wanted: Option<&str>) -> Result<&'a Node, Error> {
    let containers = container::all(pod);
    let first = containers.first().ok_or_else(|| {
        pod.get("spec").unwrap_or(pod).error("this pod has nothing to run: list a container under `spec.containers`")
    })?;
    if let Some(wanted) = wanted {
        return container::named(pod, wanted).ok_or_else(|| {
            let names = containers.iter().filter_map(container::name).collect::<Vec<_>>().join(", ");
            first.error(format!("this pod has no container `{wanted}`: give `--container` one of {names}"))
        });
    }
    let default = pod.at(&["metadata", "annotations", DEFAULT_CONTAINER_ANNOTATION]).and_then(Node::as_text);
    Ok(default.into_iter().chain([container::MAIN]).find_map(|name| container::named(pod, name)).unwrap_or(first))
}
