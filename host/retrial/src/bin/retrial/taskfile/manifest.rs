//! Pods, Jobs and CronJobs, each of which becomes a task or a group of them.

use std::collections::{BTreeSet, HashMap};

use retrial_core::text;
use retrial_kubernetes::observe::DEFAULT_CONTAINER_ANNOTATION;

use super::{Draft, Error, File, Overrides, Warnings, budget::Budget, container, exported, file, job, local, values};
use crate::document::{self, Node};

const PARTS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Pod,
    Job,
    CronJob,
}

pub(super) fn read(documents: &[Node], overrides: &Overrides, warnings: &mut Warnings) -> Result<File, Error> {
    // The API server leaves the kind out of the items of a `PodList`.
    let implied = documents[0].get("kind").and_then(Node::as_text).and_then(|kind| kind.strip_suffix("List"));
    let (objects, mut budget) = (document::objects(documents), Budget::default());
    let (mut file, mut others, mut generated) =
        (File { is_manifest: true, ..File::default() }, Vec::new(), HashMap::new());
    for object in &objects {
        let Some(kind) = kind_of(object, implied.filter(|kind| !kind.is_empty()))? else {
            others.push(object);
            continue;
        };
        object.check_size()?;
        let mut draft = task(object, kind, overrides, &mut file, warnings)?;
        if object.at(&["metadata", "name"]).is_none() {
            let count: &mut u32 = generated.entry(draft.group.name.clone()).or_default();
            *count += 1;
            draft.group.name.extend((*count > 1).then(|| format!("-{count}")));
        }
        budget.spend(&draft, Some(object))?;
        file.drafts.push(draft);
        let Some(node) = object.at(&["metadata", "namespace"]).filter(|node| node.as_text() != Some("")) else {
            continue;
        };
        let namespace = file::namespace(node)?;
        if let Some(first) = file.namespace.replace(namespace.clone()).filter(|first| *first != namespace) {
            return Err(node.error(format!("a run has one namespace, and `{first}` came first: run this separately")));
        }
    }
    pass_over(&others, &file, &documents[0], warnings)?;
    Ok(file)
}

fn pass_over(others: &[&Node], file: &File, first_document: &Node, warnings: &mut Warnings) -> Result<(), Error> {
    let kind = |object: &&Node| {
        object.get("kind").and_then(Node::as_text).map_or("text with no `kind`".into(), |it| format!("`{it}`"))
    };
    let kinds = Vec::from_iter(others.iter().map(kind).collect::<BTreeSet<String>>()).join(", ");
    let Some(first) = others.first() else {
        let is_empty = file.drafts.is_empty();
        return if is_empty { Err(first_document.error("this list is empty: give a Pod or a Job")) } else { Ok(()) };
    };
    let place = first.get("kind").unwrap_or(first).place();
    if file.drafts.is_empty() {
        let cure = "create that with `kubectl apply`";
        return Err(place.error(format!("retrial runs a Pod, a Job or a CronJob, and not {kinds}: {cure}")));
    }
    warnings.at(place, format!("retrial passes over {kinds}: create what the pods need of that with `kubectl apply`"));
    Ok(())
}

fn task(
    object: &Node,
    kind: Kind,
    overrides: &Overrides,
    file: &mut File,
    warnings: &mut Warnings,
) -> Result<Draft, Error> {
    refuse_unknown_keys(object, &PARTS)?;
    let name = object.at(&["metadata", "name"]).or_else(|| object.at(&["metadata", "generateName"]));
    let name = name.ok_or_else(|| object.error("this has no `metadata.name` to name its task: give it one"))?;
    let mut draft = Draft::new(name.place());
    draft.group.name = values::task_name(name)?;
    if draft.group.name.len() > 1 && draft.group.name.ends_with('-') {
        draft.group.name.pop();
    }

    let no_job = || object.error("this CronJob has no `spec.jobTemplate`: give it one");
    let job = match kind {
        Kind::Pod => None,
        Kind::Job => Some(object),
        Kind::CronJob => Some(object.at(&["spec", "jobTemplate"]).ok_or_else(no_job)?),
    };
    if let Some(schedule) = object.at(&["spec", "schedule"]).filter(|_| kind == Kind::CronJob) {
        warnings.at(schedule.place(), "`schedule` has no effect: the CronJob's Job runs once, now");
    }
    let template = job.map_or(Some(object), |job| job.at(&["spec", "template"]));
    let pod = template.ok_or_else(|| object.error("this Job has no `spec.template`: give it one"))?;
    refuse_unknown_keys(pod, &PARTS)?;
    pod.get("metadata").map(Node::map).transpose()?;
    let own = own_container(pod, overrides.container.as_deref())?;
    let mut json = container::to_json(pod);
    exported::restore(&mut json, exported::is_exported(object), job.is_some());
    if let Some(job) = job {
        job::apply(job, &mut json, &mut draft.group, file, overrides, warnings)?;
    }
    if let Some(policy) = pod.at(&["spec", "restartPolicy"]).filter(|policy| policy.as_text() != Some("Never")) {
        warnings.at(policy.place(), "`restartPolicy` becomes `Never`, so that the strategy decides on each retry");
    }
    json["spec"]["restartPolicy"] = "Never".into();

    container::adopt(pod, Some(own), json, &mut draft.group)?;
    draft.group.container.clone_from(&overrides.container);
    draft.not_local =
        local::obstacle(pod, container::name(own).unwrap_or_default(), &mut draft.group, overrides.container.is_none());
    draft.set_up(&Default::default(), Some(pod), warnings)?;
    Ok(draft)
}

/// None for what runs no pod to its end, such as a ConfigMap, or the lines that Helm prints above its output.
fn kind_of(object: &Node, implied: Option<&str>) -> Result<Option<Kind>, Error> {
    let node = object.get("kind");
    let Some(kind) = node.map(Node::text).transpose()?.or(implied) else {
        if PARTS.iter().chain(&["tasks"]).all(|key| object.entry(key).is_none()) {
            return Ok(None);
        }
        let cure = "write `kind: Pod` or `kind: Job`, or give `tasks` a file of its own";
        return Err(object.error(format!("this has no `kind`: {cure}")));
    };
    match (kind.to_lowercase().as_str(), object.get("apiVersion").and_then(Node::as_text)) {
        ("pod", None | Some("v1")) => Ok(Some(Kind::Pod)),
        ("job", None | Some("batch/v1")) => Ok(Some(Kind::Job)),
        ("cronjob", None | Some("batch/v1" | "batch/v1beta1")) => Ok(Some(Kind::CronJob)),
        ("pod" | "job" | "cronjob", Some(version)) => {
            let cure = "retrial runs a Pod of `v1`, or a Job or a CronJob of `batch/v1`";
            Err(node.unwrap_or(object).error(format!("this is a {kind} of `{version}`: {cure}")))
        }
        _ => Ok(None),
    }
}

/// Refuses unknown keys, since one that is wrongly indented outside `spec` would be silently ignored.
fn refuse_unknown_keys(object: &Node, known: &[&str]) -> Result<(), Error> {
    let Some(entry) = object.map()?.iter().find(|entry| !known.contains(&entry.name())) else { return Ok(()) };
    let cure = text::did_you_mean(entry.name(), known.iter().copied()).unwrap_or("indent it under `spec`".to_owned());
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
