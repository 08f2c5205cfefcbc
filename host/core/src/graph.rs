//! Which tasks wait for which. A need of a whole group is one edge, however large both groups are.

use std::{collections::HashMap, ops::Range};

use crate::{names::split_task, text};

/// A task's place in the run: groups in order, and each group's items in order.
pub type TaskId = usize;

/// A group as the graph sees it. Names of groups, and of a group's items, are distinct.
#[derive(Debug, Clone)]
pub struct Outline<'a> {
    /// The group's name.
    pub name: &'a str,
    /// Its items; none for a group of one.
    pub items: Option<Vec<&'a str>>,
    /// What each of its tasks waits for.
    pub needs: Vec<Need<'a>>,
}

/// One entry of `needs`.
#[derive(Debug, Clone, Copy)]
pub struct Need<'a> {
    /// `index` for a whole group, `align[liver]` for one task, `align[item]` for the task with the same item.
    pub task: &'a str,
    /// Whether to run even if what is needed was ignored or skipped.
    pub partial: bool,
}

/// A need that cannot be met.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The index of the group that has the need.
    pub group: usize,
    /// The index of the need among that group's.
    pub need: usize,
    /// What is wrong, and the cure.
    pub message: String,
}

/// Tasks that wait for something.
#[derive(Debug, Clone)]
pub(crate) struct Waiters {
    pub(crate) tasks: Range<TaskId>,
    pub(crate) partial: bool,
}

/// The needs of a run, checked to be free of cycles.
#[derive(Debug, Clone, Default)]
pub struct Graph {
    groups: Vec<Range<TaskId>>,
    pub(crate) after_group: Vec<Vec<Waiters>>,
    pub(crate) after_task: HashMap<TaskId, Vec<Waiters>>,
}

impl Graph {
    /// Resolves each need to tasks.
    pub fn new(outlines: &[Outline<'_>]) -> Result<Self, Error> {
        let mut graph = Self { after_group: vec![Vec::new(); outlines.len()], ..Self::default() };
        for outline in outlines {
            let start = graph.task_count();
            graph.groups.push(start..start + outline.items.as_ref().map_or(1, Vec::len));
        }
        let names = Names::of(outlines);
        let mut edges = vec![Vec::new(); outlines.len()];
        for (group, outline) in outlines.iter().enumerate() {
            for (index, need) in outline.needs.iter().enumerate() {
                let needed = graph.connect(&names, group, *need);
                edges[group].push(needed.map_err(|message| Error { group, need: index, message })?);
            }
        }
        find_cycle(outlines, &edges).map_or(Ok(graph), Err)
    }

    /// Adds one need of `group`, and returns the group that it names.
    fn connect(&mut self, names: &Names<'_>, group: usize, Need { task, partial }: Need<'_>) -> Result<usize, String> {
        let (name, item) = split_task(task);
        let needed = names.group(name)?;
        let all = self.tasks_of(group);
        let mut after = |item: &str, tasks: Range<TaskId>| {
            let task = self.groups[needed].start + names.item(needed, item)?;
            self.after_task.entry(task).or_default().push(Waiters { tasks, partial });
            Ok::<_, String>(())
        };
        match (item, &names.outlines[group].items) {
            (None, _) => self.after_group[needed].push(Waiters { tasks: all, partial }),
            (Some("item"), Some(items)) => {
                items.iter().zip(all).try_for_each(|(item, task)| after(item, task..task + 1))?
            }
            (Some("item"), None) => {
                return Err(format!(
                    "`{task}` means the task with the same item, but this one has none: write `{name}`, or add `each`"
                ));
            }
            (Some(item), _) => after(item, all)?,
        }
        Ok(needed)
    }

    /// How many tasks there are.
    pub fn task_count(&self) -> usize {
        self.groups.last().map_or(0, |tasks| tasks.end)
    }

    /// How many groups there are.
    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// The tasks of a group.
    pub fn tasks_of(&self, group: usize) -> Range<TaskId> {
        self.groups[group].clone()
    }

    /// For each group, the groups that it needs whole.
    pub fn whole_needs(&self) -> Vec<Vec<usize>> {
        let mut needs = vec![Vec::new(); self.group_count()];
        for (needed, waiters) in self.after_group.iter().enumerate() {
            waiters.iter().for_each(|waiters| needs[self.place_of(waiters.tasks.start).0].push(needed));
        }
        needs
    }

    /// Marks each task whose result is out of date, as make would: it needs, directly or not, a task that
    /// `is_due` to run, or one that was launched after it. `launched` gives the order of launches, and 0 for none.
    pub fn outdated(&self, is_due: impl Fn(TaskId) -> bool, launched: impl Fn(TaskId) -> u64) -> Vec<bool> {
        let newest =
            |tasks: Range<TaskId>| tasks.map(|task| if is_due(task) { u64::MAX } else { launched(task) }).max();
        let of_groups = self.after_group.iter().zip(self.groups.iter().cloned());
        let of_tasks = self.after_task.iter().map(|(&task, waiters)| (waiters, task..task + 1));
        let mut found = Vec::new();
        for (waiters, needed) in of_groups.chain(of_tasks).filter(|(waiters, _)| !waiters.is_empty()) {
            let newest = newest(needed).unwrap_or(0);
            let waiting = waiters.iter().flat_map(|waiters| waiters.tasks.clone());
            found.extend(waiting.filter(|&task| (1..newest).contains(&launched(task))));
        }
        let (mut outdated, mut has_spread) = (vec![false; self.task_count()], vec![false; self.group_count()]);
        while let Some(task) = found.pop() {
            if !std::mem::replace(&mut outdated[task], true) {
                let group = self.place_of(task).0;
                let of_group = (!std::mem::replace(&mut has_spread[group], true)).then(|| &self.after_group[group]);
                let waiters = of_group.into_iter().chain(self.after_task.get(&task)).flatten();
                found.extend(waiters.flat_map(|waiters| waiters.tasks.clone()));
            }
        }
        outdated
    }

    /// A task's group, and its index in that group.
    pub fn place_of(&self, task: TaskId) -> (usize, usize) {
        let group = self.groups.partition_point(|tasks| tasks.end <= task);
        (group, task - self.groups[group].start)
    }
}

struct Names<'a> {
    outlines: &'a [Outline<'a>],
    groups: HashMap<&'a str, usize>,
    items: Vec<std::cell::OnceCell<HashMap<&'a str, usize>>>,
}

impl<'a> Names<'a> {
    fn of(outlines: &'a [Outline<'a>]) -> Self {
        let groups = outlines.iter().map(|outline| outline.name).zip(0..).collect();
        Self { outlines, groups, items: vec![std::cell::OnceCell::new(); outlines.len()] }
    }

    fn group(&self, name: &str) -> Result<usize, String> {
        self.groups.get(name).copied().ok_or_else(|| {
            let hint = text::did_you_mean(name, self.outlines.iter().map(|outline| outline.name));
            let cure = hint.unwrap_or("name a task of this file".to_owned());
            format!("no task is named `{name}`: {cure}")
        })
    }

    fn item(&self, group: usize, item: &str) -> Result<usize, String> {
        let Outline { name, items, .. } = &self.outlines[group];
        let items = self.items[group].get_or_init(|| items.iter().flatten().copied().zip(0..).collect());
        let missing = || {
            format!("there is no task `{name}[{item}]`: add `{item}` to the items of `{name}`, or need all of `{name}`")
        };
        items.get(item).copied().ok_or_else(missing)
    }
}

/// Walks depth first without recursion, since a chain of needs can be as long as the file.
fn find_cycle(outlines: &[Outline<'_>], edges: &[Vec<usize>]) -> Option<Error> {
    let mut next_edge = vec![0; edges.len()];
    let mut on_path = vec![false; edges.len()];
    for root in 0..edges.len() {
        let mut path = vec![root];
        while let Some(&group) = path.last() {
            let need = next_edge[group];
            on_path[group] = need < edges[group].len();
            let Some(&needed) = edges[group].get(need) else {
                path.pop();
                continue;
            };
            if on_path[needed] {
                let cycle = path.iter().skip_while(|&&step| step != needed).chain([&needed]);
                let cycle = cycle.map(|&step| outlines[step].name).collect::<Vec<_>>().join(" needs ");
                return Some(Error {
                    group,
                    need,
                    message: format!("the needs form a cycle ({cycle}): remove one of them"),
                });
            }
            next_edge[group] += 1;
            path.push(needed);
        }
    }
    None
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// Reads groups written as `sort=liver,lung align[item] index?`, where `?` marks a partial need.
    pub(crate) fn graph(groups: &[&str]) -> Result<Graph, Error> {
        let outlines = groups.iter().map(|group| {
            let mut words = group.split(' ');
            let head = words.next().unwrap();
            let (name, items) = head.split_once('=').map_or((head, None), |(name, items)| (name, Some(items)));
            let needs = words.map(|need| Need { task: need.trim_end_matches('?'), partial: need.ends_with('?') });
            Outline { name, items: items.map(|items| items.split_terminator(',').collect()), needs: needs.collect() }
        });
        Graph::new(&outlines.collect::<Vec<_>>())
    }

    #[test]
    fn a_need_that_cannot_be_met_is_refused_with_its_place() {
        for (groups, place, says) in [
            (&["index", "align indx"][..], (1, 0), "did you mean `index`?"),
            (&["a=x", "b=x,y a a[item]"], (1, 1), "no task `a[y]`"),
            (&["a=x", "b a[item]"], (1, 0), "this one has none"),
            (&["z a", "a b", "b c", "c a"], (3, 0), "(a needs b needs c needs a)"),
            (&["a a"], (0, 0), "(a needs a)"),
        ] {
            let error = graph(groups).unwrap_err();
            assert_eq!((error.group, error.need), place);
            assert!(error.message.contains(says), "{error}");
        }
    }

    #[test]
    fn a_diamond_is_no_cycle() {
        assert_eq!(graph(&["d b c", "b a", "c a", "a"]).unwrap().task_count(), 4);
    }
}
