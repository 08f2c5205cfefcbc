//! Failures added up by namespace, owner and reason.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    time::Duration,
};

use jiff::Timestamp;
use retrial_core::units::duration;
use serde::Serialize;

use super::{PodRecord, Reason};
use crate::{report::columns, words};

/// With its headings and totals, a table of this many rows fits on one screen.
const ONE_SCREEN: usize = 18;

/// The headings of [`Group::cells`].
pub(super) const HEADINGS: [&str; 7] =
    ["Namespace", "Owner", "Reason", "Failures", "Time lost", "GiB-hours", "Under retrial"];

#[derive(Default)]
pub(crate) struct Summary(BTreeMap<(String, String, String), Box<Group>>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Group {
    namespace: String,
    owner: String,
    #[serde(flatten)]
    reason: Reason,
    failures: usize,
    #[serde(rename = "timeLostMs", with = "duration::as_millis")]
    time: Duration,
    #[serde(rename = "gibHours")]
    memory_hours: f64,
    last_at: Option<Timestamp>,
    /// Each decision in words, and how many failures have it.
    decisions: Vec<Tally>,
}

#[derive(Serialize)]
struct Tally {
    decision: String,
    failures: usize,
}

impl Summary {
    /// Counts the pod, if it failed.
    pub(crate) fn add(&mut self, record: &PodRecord) {
        let PodRecord { namespace, owner, reason: Some(reason), .. } = record else { return };
        let group = self.0.entry((namespace.clone(), owner.clone(), reason.words.clone())).or_insert_with(|| {
            let (namespace, owner, reason) = (namespace.clone(), owner.clone(), reason.clone());
            let (failures, time, memory_hours, last_at, decisions) = Default::default();
            Box::new(Group { namespace, owner, reason, failures, time, memory_hours, last_at, decisions })
        });
        group.failures += 1;
        group.time = group.time.saturating_add(record.run_time.unwrap_or_default());
        group.memory_hours += record.memory_hours();
        group.last_at = group.last_at.max(record.ended_at);
        let decision = record.decision.clone().unwrap_or_default();
        match group.decisions.iter_mut().find(|tally| tally.decision == decision) {
            Some(tally) => tally.failures += 1,
            None => group.decisions.push(Tally { decision, failures: 1 }),
        }
    }

    /// Those that lost the most time first, and then those with the most failures.
    pub(crate) fn groups(&self) -> Vec<&Group> {
        let mut groups = Vec::from_iter(self.0.values().map(Box::as_ref));
        groups.sort_by_key(|group| Reverse((group.time, group.failures)));
        groups
    }

    pub(crate) fn failures(&self) -> usize {
        self.0.values().map(|group| group.failures).sum()
    }

    /// As `3 failures, which lost 2h and 16.00 GiB-hours`.
    pub(crate) fn cost(&self) -> String {
        let time =
            duration::show(self.0.values().map(|group| group.time).fold(Duration::ZERO, Duration::saturating_add));
        let memory_hours = self.0.values().fold(0.0, |sum, group| sum + group.memory_hours);
        format!(
            "{}, which lost {time} and {memory_hours:.2} GiB-hours",
            words::count(self.failures(), "failure", "failures")
        )
    }

    pub(crate) fn totals(&self) -> String {
        let owners: BTreeSet<_> = self.0.keys().map(|(namespace, owner, _)| (namespace, owner)).collect();
        match owners.len() {
            0 => "No pod has failed.".to_owned(),
            owners => format!("{}: {}.", words::count(owners, "owner", "owners"), self.cost()),
        }
    }

    /// Shows the worst rows, and says how many more there are.
    pub(crate) fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        let groups = self.groups();
        if !groups.is_empty() {
            columns(&HEADINGS, groups.iter().take(ONE_SCREEN).map(|group| group.cells()), out)?;
            writeln!(out)?;
        }
        if groups.len() > ONE_SCREEN {
            writeln!(out, "Rows not shown: {}. --json and --output FILE.html have all.", groups.len() - ONE_SCREEN)?;
        }
        writeln!(out, "{}", self.totals())
    }

    pub(crate) fn write_tsv(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "namespace\towner\treason\tfailures\ttimeLostMs\tgibHours\tdecision")?;
        self.groups().into_iter().try_for_each(|group| {
            let mut cells = group.cells();
            (cells[4], cells[5]) = (duration::millis(group.time).to_string(), group.memory_hours.to_string());
            writeln!(out, "{}", cells.iter().map(|text| crate::report::tsv_cell(text)).collect::<Vec<_>>().join("\t"))
        })
    }
}

impl Group {
    /// The row for people, with the commonest decision. The text is not yet escaped for any medium.
    pub(super) fn cells(&self) -> Vec<String> {
        let commonest = self.decisions.iter().max_by_key(|tally| (tally.failures, &tally.decision));
        let decision = commonest.map(|Tally { decision, failures }| match self.decisions.len() {
            1 => decision.clone(),
            _ => format!("{decision} ({failures} of {})", self.failures),
        });
        vec![
            self.namespace.clone(),
            self.owner.clone(),
            self.reason.words.clone(),
            self.failures.to_string(),
            duration::show(self.time),
            format!("{:.2}", self.memory_hours),
            decision.unwrap_or_default(),
        ]
    }
}
