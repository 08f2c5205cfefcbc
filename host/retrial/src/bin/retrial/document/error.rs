//! Bad input, shown where it stands.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use retrial_core::text::{printable, shortened};

use super::Place;

/// How much of a line is shown on each side of a place. A file of JSON may be one line.
const CONTEXT_BYTES: usize = 60;

/// A message quotes the input, which may be of any length.
const MOST_MESSAGE_BYTES: usize = 1000;

/// What is wrong with an input, and the cure.
///
/// It prints as `file:line:column: message` with the line beneath, in a form that is safe for a terminal.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) struct Error {
    message: String,
    place: Option<Place>,
}

impl Error {
    /// An error that has no place.
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { message: printable(&shortened(&message.to_string(), MOST_MESSAGE_BYTES)).into_owned(), place: None }
    }

    /// The error, with this place unless it has one.
    #[must_use]
    pub(crate) fn at(self, place: &Place) -> Self {
        Self { place: self.place.or_else(|| Some(place.clone())), ..self }
    }

    /// The message alone.
    #[cfg(test)]
    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    /// The line and the column, both from 1.
    #[cfg(test)]
    pub(crate) fn position(&self) -> Option<(usize, usize)> {
        self.place.as_ref().map(Place::position)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{}: {}\n{}", printable(&place.to_string()), self.message, excerpt(place)),
            None => f.write_str(&self.message),
        }
    }
}

fn excerpt(place: &Place) -> String {
    let [before, within, after] = place.line();
    let cut = before.ceil_char_boundary(before.len().saturating_sub(CONTEXT_BYTES));
    let mut line = format!("{}{}", if cut > 0 { "…" } else { "" }, printable(&before[cut..]));
    let start = line.len();
    line += &printable(&shortened(within, CONTEXT_BYTES));
    let mark = AnnotationKind::Primary.span(start..line.len());
    line += &printable(&shortened(after, CONTEXT_BYTES));
    line.push(' ');
    let snippet = Snippet::source(&line).line_start(place.position().0).annotation(mark);
    Renderer::plain().term_width(1000).render(&[Group::with_level(Level::ERROR).element(snippet)])
}
