//! The standard streams. Lines on standard error pass above the progress bar, and a closed pipe is no error.

use std::{
    io::{self, BufWriter, Write},
    sync::OnceLock,
};

use anyhow::Context;
use indicatif::ProgressBar;

static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Keeps all later output from garbling this bar.
pub(crate) fn make_room_for(bar: &ProgressBar) {
    BAR.get_or_init(|| bar.clone());
}

/// Writes a line to standard error.
pub(crate) fn say(line: &str) {
    let _ = Stderr.write_all(format!("{line}\n").as_bytes());
}

/// Standard error, for writers of whole lines.
pub(crate) struct Stderr;

impl Write for Stderr {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let write = || io::stderr().write_all(lines).map(|()| lines.len());
        BAR.get().map_or_else(write, |bar| bar.suspend(write))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes a result to standard output. A reader that has seen enough, such as `head`, ends it early.
pub(crate) fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes one line of JSON to standard output.
pub(crate) fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(|out| write_json(value, out))
}

pub(crate) fn write_json(value: &impl serde::Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
