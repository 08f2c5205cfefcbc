//! Lets all loads of the same bytes share one outcome.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::{Duration, Instant},
};

use crate::{
    error::LoadError,
    strategy::{Loaded, Strategy},
};

/// A refusal expires, since a compile can also fail because the machine was short of memory or time.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);
const MOST_REFUSALS: usize = 1024;

#[derive(Default)]
pub(crate) struct Outcomes(Mutex<HashMap<String, Arc<Mutex<Outcome>>>>);

#[derive(Default)]
enum Outcome {
    #[default]
    Unknown,
    Loaded(Weak<Loaded>),
    Refused(LoadError, Instant),
}

impl Outcomes {
    /// Calls `load` unless the outcome is known. Loads of this digest wait for it, and those of others do not.
    pub(crate) fn get_or_load(
        &self,
        digest: &str,
        load: impl FnOnce() -> Result<Strategy, LoadError>,
    ) -> Result<Strategy, LoadError> {
        let slot = self.slot(digest);
        let mut outcome = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = outcome.known() {
            return known;
        }
        let result = load();
        *outcome = match &result {
            Ok(strategy) => Outcome::Loaded(Arc::downgrade(&strategy.0)),
            Err(LoadError::Host(_)) => Outcome::Unknown,
            Err(error) => Outcome::Refused(error.clone(), Instant::now()),
        };
        result
    }

    fn slot(&self, digest: &str) -> Arc<Mutex<Outcome>> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !slots.contains_key(digest) {
            forget_stale(&mut slots);
        }
        slots.entry(digest.to_owned()).or_default().clone()
    }
}

impl Outcome {
    fn known(&self) -> Option<Result<Strategy, LoadError>> {
        match self {
            Self::Unknown => None,
            Self::Loaded(strategy) => strategy.upgrade().map(Strategy).map(Ok),
            Self::Refused(error, at) => (at.elapsed() < REMEMBERED_FOR).then(|| Err(error.clone())),
        }
    }
}

fn forget_stale(slots: &mut HashMap<String, Arc<Mutex<Outcome>>>) {
    let mut refusals = Vec::new();
    // A slot with another reference is in use by a load, and must stay.
    slots.retain(|digest, slot| match Arc::get_mut(slot).map(Mutex::get_mut) {
        None => true,
        Some(Ok(Outcome::Loaded(strategy))) => strategy.strong_count() > 0,
        Some(Ok(Outcome::Refused(_, at))) => {
            refusals.push((*at, digest.clone()));
            true
        }
        Some(_) => false,
    });
    refusals.sort();
    for (_, digest) in refusals.iter().rev().skip(MOST_REFUSALS) {
        slots.remove(digest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_refusals_are_remembered() {
        let outcomes = Outcomes::default();
        let is_tried = |number: usize| {
            let mut tried = false;
            let refuse = || {
                tried = true;
                Err(LoadError::NotWasm)
            };
            assert!(outcomes.get_or_load(&format!("{number:05}"), refuse).is_err());
            tried
        };
        assert!((0..MOST_REFUSALS + 2).all(is_tried));
        assert!(!is_tried(2));
        assert!(is_tried(0));
    }
}
