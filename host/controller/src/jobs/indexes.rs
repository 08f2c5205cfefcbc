//! Sets of completion indexes, written as in a Job's status: `1,3-5`.

use std::{collections::BTreeMap, fmt};

/// Runs that do not touch, as first and last index.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Indexes(BTreeMap<u32, u32>);

impl Indexes {
    /// The indexes below `completions`. What cannot be read is left out.
    pub(super) fn parse(text: Option<&str>, completions: u32) -> Self {
        let mut indexes = Self::default();
        for run in text.unwrap_or_default().split(',') {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            if let (Ok(first), Ok(last)) = (first.parse::<u32>(), last.parse::<u32>())
                && first <= last
                && first < completions
            {
                indexes.add_run(first, last.min(completions - 1));
            }
        }
        indexes
    }

    pub(super) fn insert(&mut self, index: u32) {
        self.add_run(index, index);
    }

    fn add_run(&mut self, mut first: u32, mut last: u32) {
        while let Some((&from, &to)) = self.0.range(..=last.saturating_add(1)).next_back()
            && to.saturating_add(1) >= first
        {
            self.0.remove(&from);
            (first, last) = (first.min(from), last.max(to));
        }
        self.0.insert(first, last);
    }

    pub(super) fn contains(&self, index: u32) -> bool {
        self.0.range(..=index).next_back().is_some_and(|(_, &last)| index <= last)
    }

    pub(super) fn len(&self) -> u32 {
        self.0.iter().map(|(first, last)| last - first + 1).sum()
    }

    /// How many indexes are in both sets.
    pub(super) fn shared_with(&self, other: &Self) -> u32 {
        self.len() - (self.union(other).len() - other.len())
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        let mut all = self.clone();
        other.0.iter().for_each(|(&first, &last)| all.add_run(first, last));
        all
    }

    /// The indexes below `completions` that are not in the set, rising.
    pub(super) fn missing(&self, completions: u32) -> impl Iterator<Item = u32> {
        let starts = [0].into_iter().chain(self.0.values().map(|last| last.saturating_add(1)));
        starts.zip(self.0.keys().copied().chain([completions])).flat_map(|(start, end)| start..end)
    }
}

/// As the built-in controller writes it, which gives a run of two as `1,2`.
impl fmt::Display for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, (first, last)) in self.0.iter().enumerate() {
            write!(f, "{}{first}", if place == 0 { "" } else { "," })?;
            match last - first {
                0 => {}
                1 => write!(f, ",{last}")?,
                _ => write!(f, "-{last}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_joined_cut_at_the_completions_and_written_as_kubernetes_does() {
        let mut indexes = Indexes::parse(Some("0,1,4,6-7,x,9-8,11-4000000000,99"), 13);
        indexes.insert(5);
        assert_eq!((indexes.to_string().as_str(), indexes.len()), ("0,1,4-7,11,12", 8));
        assert_eq!(indexes.missing(14).collect::<Vec<_>>(), [2, 3, 8, 9, 10, 13]);
        assert_eq!(indexes.shared_with(&Indexes::parse(Some("1-5"), 13)), 3);
        assert!(indexes.contains(7) && !indexes.contains(8));
        assert_eq!(Indexes::parse(Some("0-3"), 0), Indexes::default());
    }
}
