//! What is doubtful in a file, but no reason to refuse it.

use std::collections::HashSet;

use retrial_core::text::{printable, shortened};

use crate::document::Place;

const MOST_SHOWN: usize = 20;
const MOST_BYTES: usize = 1000;

/// Each message is kept once, since a doubtful default would repeat it for every task.
#[derive(Default)]
pub(super) struct Warnings {
    lines: Vec<String>,
    seen: HashSet<String>,
}

impl Warnings {
    pub(super) fn at(&mut self, place: &Place, message: impl Into<String>) {
        self.add(Some(place), message.into());
    }

    pub(super) fn extend(&mut self, messages: impl IntoIterator<Item = String>) {
        messages.into_iter().for_each(|message| self.add(None, message));
    }

    fn add(&mut self, place: Option<&Place>, message: String) {
        if self.seen.insert(message.clone()) && self.lines.len() < MOST_SHOWN {
            let line = place.map_or_else(String::new, |place| format!("{place}: ")) + &shortened(&message, MOST_BYTES);
            self.lines.push(printable(&line).into_owned());
        }
    }

    pub(super) fn into_lines(mut self) -> Vec<String> {
        if self.seen.len() > MOST_SHOWN {
            self.lines.push(format!("{} more warnings are not shown", self.seen.len() - MOST_SHOWN));
        }
        self.lines
    }
}
