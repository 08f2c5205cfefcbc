//! Reads `table.txt`, and finds the rows that match a line.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::{Cause, pattern::Pattern};

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(rows()));

/// What a row says of a line. `docs/reference/causes.md` describes each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    NoCause,
    Cause(Cause),
    After(Cause),
    Chain,
    GaveUp,
    Retry,
    Recovered,
    Bug,
    Wrapper,
    Warning,
    Info,
    Fault,
    Failed,
    Exception,
    Error,
}

impl Role {
    fn parse(name: &str) -> Self {
        let cause = |name| *Cause::ALL.iter().find(|cause| cause.name() == name).expect("the table names a role");
        match name {
            "none" => Self::NoCause,
            "chain" => Self::Chain,
            "gave-up" => Self::GaveUp,
            "retry" => Self::Retry,
            "recovered" => Self::Recovered,
            "bug" => Self::Bug,
            "wrapper" => Self::Wrapper,
            "warning" => Self::Warning,
            "info" => Self::Info,
            "fault" => Self::Fault,
            "failed" => Self::Failed,
            "exception" => Self::Exception,
            "error" => Self::Error,
            _ => name.strip_prefix("after ").map_or_else(|| Self::Cause(cause(name)), |name| Self::After(cause(name))),
        }
    }
}

pub(super) struct Row {
    /// `role: name`.
    pub(super) heading: &'static str,
    patterns: Vec<&'static str>,
}

pub(super) fn rows() -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for line in include_str!("table.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match rows.last_mut() {
            Some(row) if line.starts_with(' ') => row.patterns.extend(line.trim().split(" | ")),
            _ => rows.push(Row { heading: line, patterns: Vec::new() }),
        }
    }
    rows
}

/// A match of a row.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) row: usize,
    pub(super) role: Role,
    pub(super) at: usize,
}

/// The work that a search may still do, in bytes read. It bounds the time for a log of any shape.
pub(super) struct Budget(pub(super) usize);

impl Budget {
    pub(super) fn spend(&mut self, bytes: usize) -> Option<()> {
        self.0 = self.0.checked_sub(bytes)?;
        Some(())
    }
}

#[derive(Clone)]
pub(super) struct Table {
    keywords: AhoCorasick,
    patterns: Vec<(usize, Role, Pattern)>,
}

impl Table {
    fn new(rows: Vec<Row>) -> Self {
        let mut patterns = Vec::new();
        for (index, row) in rows.into_iter().enumerate() {
            let role = Role::parse(row.heading.split_once(':').expect("a row begins with `role: name`").0);
            patterns.extend(row.patterns.into_iter().map(|text| (index, role, Pattern::parse(text))));
        }
        let keywords = AhoCorasick::new(patterns.iter().map(|(.., pattern)| pattern.keyword));
        Self { keywords: keywords.expect("the table is far below the automaton's limits"), patterns }
    }

    #[cfg(test)]
    pub(super) fn without(&self, row: usize) -> Self {
        let mut table = self.clone();
        table.patterns.iter_mut().filter(|entry| entry.0 == row).for_each(|(.., pattern)| pattern.never_match());
        table
    }

    pub(super) fn keywords(&self) -> impl Iterator<Item = &'static str> {
        self.patterns.iter().map(|(.., pattern)| pattern.keyword)
    }

    /// The matches in a line that is in lower case, or nothing if the budget runs out.
    pub(super) fn hits(&self, line: &str, body: usize, budget: &mut Budget) -> Option<Vec<Hit>> {
        // Checking a pattern takes about as long as reading this many bytes.
        const CHECK: usize = 8;
        let mut hits = Vec::new();
        for found in self.keywords.find_overlapping_iter(line) {
            budget.spend(CHECK)?;
            let (row, role, pattern) = &self.patterns[found.pattern()];
            if pattern.matches(line.as_bytes(), body, found.start()) {
                hits.push(Hit { row: *row, role: *role, at: found.start() });
            }
        }
        Some(hits)
    }
}
