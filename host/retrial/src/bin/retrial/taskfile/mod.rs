//! Reads a task file, or manifests of Pods and Jobs, into the plan of a run.
//!
//! Knows nothing of how tasks run, and loads no strategy.

mod budget;
mod container;
mod draft;
mod exported;
mod file;
mod items;
mod job;
pub(crate) mod keys;
mod local;
mod manifest;
mod merge;
mod overrides;
pub(crate) mod settings;
pub(crate) mod shapes;
mod task;
#[cfg(test)]
mod tests;
pub(crate) mod values;
mod warnings;

use std::{
    collections::HashMap,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
};

pub(crate) use file::schema;
pub(crate) use overrides::{Overrides, anchored, params};
use retrial_core::{
    backoff,
    graph::{Graph, Need, Outline},
};
use retrial_engine::plan::Plan;

use self::{draft::Draft, file::File, warnings::Warnings};
pub(crate) use crate::document::Error;
use crate::document::{self, Node, Place, SourceFile};

const MOST_TASKS: usize = 1_000_000;

/// Where tasks run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum BackendKind {
    /// Processes on this machine
    Local,
    /// Pods on a cluster
    Kubernetes,
}

/// All that a file says of a run.
#[derive(Debug)]
pub(crate) struct TaskFile {
    /// The tasks.
    pub(crate) plan: Plan,
    /// The backend that the file names.
    pub(crate) backend: Option<BackendKind>,
    /// When to slow down.
    pub(crate) backoff: backoff::Config,
    /// The namespace that the file names.
    pub(crate) namespace: Option<String>,
    /// What the user should hear of before the run, one printable line each.
    pub(crate) warnings: Vec<String>,
    /// Whether it holds Kubernetes objects, whose commands were not written for this machine.
    pub(crate) is_manifest: bool,
    /// Why a local run could not do what the file says.
    pub(crate) not_local: Option<Error>,
    /// How many tasks may run at once, unless a flag says.
    pub(crate) parallel: RangeInclusive<usize>,
    /// For each group, where the file names its strategy.
    strategies: Vec<Option<Place>>,
}

impl TaskFile {
    /// An error that shows where the file names this group's strategy, unless a flag named it.
    pub(crate) fn strategy_error(&self, group: usize, message: &str) -> Error {
        match self.strategies.get(group) {
            Some(Some(place)) => place.error(message),
            _ => Error::new(message),
        }
    }
}

/// Reads a file, or standard input if the path is `-`.
pub(crate) fn read(path: &Path, overrides: &Overrides) -> Result<TaskFile, Error> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    from_source(&SourceFile::read(path)?, absolute(folder)?, overrides)
}

fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path).map_err(|error| Error::new(format!("cannot find {}: {error}", path.display())))
}

fn from_source(source: &SourceFile, folder: PathBuf, overrides: &Overrides) -> Result<TaskFile, Error> {
    let mut warnings = Warnings::default();
    let documents = document::documents(source)?;
    let mut file = match &documents[..] {
        [] => return Err(Error::new(format!("{} is empty: write a list of `tasks` in it", source.name()))),
        [first, ..] if first.entry("tasks").is_none() && documents.iter().any(is_manifest) => {
            manifest::read(&documents, overrides, &mut warnings)?
        }
        [_] if overrides.container.as_deref().is_some_and(|name| name != container::MAIN) => {
            return Err(Error::new("`--container` is for manifests, and a task file's container is `main`: drop it"));
        }
        [only] => file::read(only, &folder, &mut warnings)?,
        [_, second, ..] => {
            return Err(second.error("a task file is one document: move this into the first, or to another file"));
        }
    };
    drop(documents);
    overrides.apply(&mut file.drafts, &mut warnings)?;
    assemble(file, folder, warnings)
}

fn is_manifest(document: &Node) -> bool {
    let first = document.as_list().and_then(<[Node]>::first).unwrap_or(document);
    first.entry("tasks").is_none() && ["kind", "apiVersion", "spec"].iter().any(|key| first.entry(key).is_some())
}

fn assemble(file: File, folder: PathBuf, warnings: Warnings) -> Result<TaskFile, Error> {
    let File { drafts, backend, backoff, namespace, fail_on_ignore, is_manifest, least_parallel, most_parallel } = file;
    refuse_duplicates(&drafts)?;
    let outlines: Vec<_> = drafts.iter().map(outline).collect();
    let graph =
        Graph::new(&outlines).map_err(|error| drafts[error.group].needs[error.need].place.error(error.message))?;
    drop(outlines);
    let not_local = drafts.iter().find_map(|draft| draft.not_local.clone());
    let parallel = most_parallel.map_or(least_parallel..=usize::MAX, |most| most..=most);
    let (groups, strategies) = drafts.into_iter().map(|draft| (Arc::from(draft.group), draft.strategy)).unzip();
    let plan = Plan { groups, graph, fail_on_ignore, folder };
    Ok(TaskFile {
        plan,
        backend,
        backoff,
        namespace,
        warnings: warnings.into_lines(),
        is_manifest,
        not_local,
        parallel,
        strategies,
    })
}

fn refuse_duplicates(drafts: &[Draft]) -> Result<(), Error> {
    let mut places = HashMap::with_capacity(drafts.len());
    for Draft { group, place, .. } in drafts {
        if let Some(first) = places.insert(&group.name, place) {
            let (name, (line, _)) = (&group.name, first.position());
            return Err(place.error(format!("a task on line {line} is named `{name}` too: rename one of them")));
        }
    }
    Ok(())
}

fn outline(draft: &Draft) -> Outline<'_> {
    Outline {
        name: &draft.group.name,
        items: draft.group.items.as_ref().map(|items| items.iter().map(|item| item.name.as_str()).collect()),
        needs: draft.needs.iter().map(|need| Need { task: &need.task, partial: need.partial }).collect(),
    }
}

fn too_many_tasks(place: &Place) -> Error {
    place.error(format!("a run can have at most {MOST_TASKS} tasks: split it, or give each task several items"))
}
