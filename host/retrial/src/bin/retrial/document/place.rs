//! Places in a file, and errors that show them.

use std::{fmt, ops::Range, sync::Arc};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use retrial_core::text::{printable, shortened};

/// How much of a line is shown on each side of a place. A file of JSON may be one line.
const CONTEXT_BYTES: usize = 60;

/// A message quotes the input, which may be of any length.
const MOST_MESSAGE_BYTES: usize = 1000;

pub(super) struct Text {
    pub(super) name: String,
    pub(super) text: String,
}

/// A stretch of a source. It prints as `file:line:column`.
#[derive(Clone)]
pub(crate) struct Place {
    source: Arc<Text>,
    start: u32,
    end: u32,
}

impl Place {
    pub(super) fn new(source: Arc<Text>, bytes: Range<usize>) -> Self {
        let offset = |at| source.text.floor_char_boundary(at) as u32;
        Self { start: offset(bytes.start), end: offset(bytes.end.max(bytes.start)), source }
    }

    /// An error that shows this place. The message says what is wrong, and the cure.
    pub(crate) fn error(&self, message: impl fmt::Display) -> Error {
        Error::new(message).at(self)
    }

    /// The line and the column, both from 1. This reads all the text before the place.
    pub(crate) fn position(&self) -> (usize, usize) {
        let before = &self.source.text[..self.start as usize];
        (before.matches('\n').count() + 1, self.line()[0].chars().count() + 1)
    }

    pub(super) fn text(&self) -> &str {
        &self.source.text[self.start as usize..self.end as usize]
    }

    /// The line on which the place begins: what comes before it, itself, and what follows.
    pub(super) fn line(&self) -> [&str; 3] {
        let (before, rest) = self.source.text.split_at(self.start as usize);
        let rest = rest.split_once('\n').map_or(rest, |(line, _)| line);
        let (within, after) = rest.split_at(self.text().len().min(rest.len()));
        [before.rsplit_once('\n').map_or(before, |(_, line)| line), within, after]
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}", self.source.name)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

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
