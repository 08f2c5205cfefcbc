//! The report for a terminal.

use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str};
use retrial_core::{text::printable, units::duration};
use retrial_engine::{
    record::Record,
    view::{self, SizesView},
};

use super::{
    losses::{self, losses},
    row::{HEADINGS, Row, rows},
};
use crate::words;

pub(super) fn write(record: &Record, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}\n", printable(&format!("{}: {}", record.file, words::result(record))))?;
    let cells = |row: Row<'_>| row.cells().into_iter().chain([row.note().unwrap_or_default().to_owned()]).collect();
    columns(&[&HEADINGS[..], &["Note"]].concat(), rows(record).map(cells), out)?;

    let losses = losses(record);
    if !losses.is_empty() {
        writeln!(out)?;
        let cells = losses.iter().map(|loss| {
            vec![loss.reason.clone(), loss.class.name().into(), loss.launches.to_string(), duration::show(loss.time)]
        });
        columns(&["Reason", "Class", "Launches", "Time lost"], cells, out)?;
    }
    let sizes = view::sizes(record);
    if !sizes.is_empty() {
        writeln!(out)?;
        sizes.iter().flat_map(SizesView::lines).try_for_each(|line| writeln!(out, "{}", printable(&line)))?;
    }
    losses::backoff(record).map_or(Ok(()), |sentence| writeln!(out, "\n{sentence}"))
}

/// Writes aligned columns, and leaves out those that are empty in every row.
pub(crate) fn columns(
    headings: &[&str],
    rows: impl Iterator<Item = Vec<String>> + Clone,
    out: &mut dyn Write,
) -> io::Result<()> {
    let shown = |row: Vec<String>| row.iter().map(|cell| printable(cell).replace('\t', " ")).collect::<Vec<_>>();
    let mut widths = vec![0; headings.len()];
    for row in rows.clone().map(shown) {
        widths.iter_mut().zip(&row).for_each(|(width, cell)| *width = measure_text_width(cell).max(*width));
    }
    for row in [headings.iter().map(|heading| heading.to_uppercase()).collect()].into_iter().chain(rows.map(shown)) {
        let cells = row.iter().zip(&widths).zip(headings).filter(|((_, width), _)| **width > 0);
        let cells: Vec<_> = cells
            .map(|((cell, width), heading)| pad_str(cell, heading.len().max(*width), Alignment::Left, None))
            .collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}
