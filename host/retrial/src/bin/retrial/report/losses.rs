//! The time that a run lost to each reason.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use retrial_core::{failure::Class, units::duration};
use retrial_engine::record::{Period, Record};

use super::row::rows;
use crate::words;

pub(super) struct Loss {
    pub(super) reason: String,
    pub(super) class: Class,
    pub(super) launches: usize,
    /// The failed launches' whole lives, added up, though they may have overlapped.
    pub(super) time: Duration,
}

/// The greatest first.
pub(super) fn losses(record: &Record) -> Vec<Loss> {
    let mut by_reason = BTreeMap::new();
    for (failure, life) in rows(record).filter_map(|row| row.failure().zip(row.life())) {
        let (reason, class) = (words::reason(failure), failure.class);
        let loss = by_reason.entry((reason.clone(), class.name())).or_insert(Loss {
            reason,
            class,
            launches: 0,
            time: Duration::ZERO,
        });
        loss.launches += 1;
        loss.time += life.length();
    }
    let mut losses = Vec::from_iter(by_reason.into_values());
    losses.sort_by_key(|loss| Reverse(loss.time));
    losses
}

/// A sentence on Backoff and refused creates, if there were any.
pub(super) fn backoff(record: &Record) -> Option<String> {
    let time = duration::show(record.backoffs.iter().map(Period::length).sum());
    let periods = words::count(record.backoffs.len(), "period", "periods");
    (record.refused_creates > 0 || !record.backoffs.is_empty())
        .then(|| format!("In Backoff for {time}, in {periods}. Refused creates: {}.", record.refused_creates))
}
