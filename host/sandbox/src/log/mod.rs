//! What a strategy logs and prints in one call, truncated and escaped for a terminal.

mod crash;

use std::{collections::VecDeque, mem};

use retrial_core::text::{printable, shortened};

const MOST_LINES: usize = 200;
/// Enough of standard error to reach back past the longest stack trace that Go prints.
const RECENT_LINES: usize = 256;
const CRASH_MESSAGE_SIZE: usize = 1536;

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Output,
    Error,
}

#[derive(Default)]
pub(crate) struct Log {
    lines: Vec<String>,
    room: usize,
    overflowed: bool,
    /// For each stream, the line that has not ended yet.
    unfinished: [Vec<u8>; 2],
    // These two are kept even when the log is full, since that is where the message of a crash goes.
    recent_errors: VecDeque<String>,
    last_message: String,
}

impl Log {
    pub(crate) fn new(room: usize) -> Self {
        Self { room, ..Self::default() }
    }

    /// Takes a message to the interface's `log`.
    pub(crate) fn write(&mut self, message: String) {
        for line in message.lines() {
            if !self.keep(line) {
                break;
            }
        }
        self.last_message = message;
    }

    /// Takes bytes that were printed. They may end anywhere, even within a character.
    pub(crate) fn print(&mut self, stream: Stream, bytes: &[u8]) {
        if self.overflowed && matches!(stream, Stream::Output) {
            return;
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = &mut self.unfinished[stream as usize];
            // A few bytes more than can be kept, so that `shortened` marks the line as cut.
            let wanted = self.room.max(CRASH_MESSAGE_SIZE).saturating_add(4).saturating_sub(line.len());
            line.extend_from_slice(&piece[..piece.len().min(wanted)]);
            if piece.ends_with(b"\n") {
                self.end_line(stream);
            }
        }
    }

    /// Ends the lines that the strategy left open.
    pub(crate) fn flush(&mut self) {
        for stream in [Stream::Output, Stream::Error] {
            if !self.unfinished[stream as usize].is_empty() {
                self.end_line(stream);
            }
        }
    }

    fn end_line(&mut self, stream: Stream) {
        let bytes = mem::take(&mut self.unfinished[stream as usize]);
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_end_matches(['\n', '\r']);
        self.keep(line);
        if matches!(stream, Stream::Error) && !line.trim().is_empty() {
            if self.recent_errors.len() == RECENT_LINES {
                self.recent_errors.pop_front();
            }
            self.recent_errors.push_back(shortened(line, CRASH_MESSAGE_SIZE).into_owned());
            self.last_message.clear();
        }
    }

    /// False once the log is full.
    fn keep(&mut self, line: &str) -> bool {
        self.overflowed |= self.room == 0 || self.lines.len() == MOST_LINES;
        if !self.overflowed {
            let line = shortened(line, self.room);
            let line = printable(&line);
            self.lines.push(shortened(&line, self.room).into_owned());
            self.room = self.room.saturating_sub(line.len());
        }
        !self.overflowed
    }

    /// What the strategy said last, in a message or on standard error, that may tell why it crashed.
    pub(crate) fn crash_message(&self) -> Option<String> {
        let words = match self.last_message.trim() {
            "" => crash::message_of(&self.recent_errors.iter().map(String::as_str).collect::<Vec<_>>())?,
            message => message.to_owned(),
        };
        Some(one_line(&shortened(&words, CRASH_MESSAGE_SIZE)))
    }

    pub(crate) fn into_lines(mut self) -> Vec<String> {
        if self.overflowed {
            self.lines.push("(the rest of the strategy's log was dropped)".to_owned());
        }
        self.lines
    }
}

/// A strategy's text as part of a fault's message.
pub(crate) fn one_line(text: &str) -> String {
    printable(&text.lines().map(str::trim).collect::<Vec<_>>().join(" ")).into_owned()
}
