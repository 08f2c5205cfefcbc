//! Finds the table in a sheet as spreadsheets and people save it: its delimiter, its header, its rows.

use std::collections::BTreeMap;

use super::Error;
use crate::document::{Place, Source};

/// In the order in which they win a tie, last first.
const DELIMITERS: [u8; 4] = *b"|,;\t";

/// How many rows the layout is judged by.
const SAMPLE: usize = 200;

/// A row with something in it.
pub(super) struct Row {
    /// Without the spaces around each.
    pub(super) cells: Vec<String>,
    pub(super) place: Place,
    /// Whether an empty row comes right before it.
    after_gap: bool,
}

impl Row {
    /// The number of cells up to the last that has something in it.
    pub(super) fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// The column of this name, in any letter case unless that leaves a choice.
    pub(super) fn column(&self, name: &str) -> Option<usize> {
        let fold = |text: &str| text.trim_start_matches('#').to_lowercase().replace([' ', '_', '-'], "");
        let exact = self.cells.iter().position(|cell| cell == name);
        exact.or_else(|| self.cells.iter().position(|cell| !cell.is_empty() && fold(cell) == fold(name)))
    }

    /// `#SampleID` may be a header and `#7` a sample, so it takes a space or a lone cell to make a comment.
    pub(super) fn is_comment(&self, columns: usize) -> bool {
        self.cells[0].starts_with("# ") || (self.cells[0].starts_with('#') && self.filled() == 1 && columns > 1)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// The header, whether anything stands above it, and the rows beneath it.
pub(super) fn find(
    source: &Source,
    key: Option<&str>,
) -> Result<(Row, bool, impl Iterator<Item = Result<Row, Error>>), Error> {
    let sample =
        |start, delimiter| rows(source, start, delimiter).map_while(Result::ok).take(SAMPLE).collect::<Vec<_>>();
    let (start, delimiter) = match source.text().as_bytes() {
        // Excel's own hint.
        [b's', b'e', b'p', b'=', delimiter, b'\n', ..] => (6, *delimiter),
        _ => {
            let fits =
                DELIMITERS.into_iter().filter_map(|delimiter| Some((fit(&sample(0, delimiter), key)?, delimiter)));
            // With one column, a tab is the least likely to stand in a cell.
            (0, fits.max_by_key(|(fit, _)| *fit).map_or(b'\t', |(_, delimiter)| delimiter))
        }
    };
    let above = header(&sample(start, delimiter), key)?;
    let mut rows = rows(source, start, delimiter).skip(above);
    let empty = || Error::new(format!("{} is empty: give it a header, and a row for each task", source.name()));
    Ok((rows.next().ok_or_else(empty)??, above > 0, rows))
}

/// How well a delimiter that gives these rows explains the sheet; none if it does not.
fn fit(rows: &[Row], key: Option<&str>) -> Option<(bool, usize, usize)> {
    let split: Vec<_> = rows.iter().filter(|row| row.cells.len() > 1).collect();
    let has_key = key.is_some_and(|key| split.iter().any(|row| row.column(key).is_some()));
    let (width, alike) = commonest(split.iter().map(|row| row.cells.len()));
    let is_last_split = rows.last().is_some_and(|row| row.cells.len() > 1);
    (has_key || 2 * split.len() > rows.len() || (alike > 1 && is_last_split)).then_some((has_key, alike, width))
}

/// The commonest number, the greatest of them in a tie, and how often it occurs.
fn commonest(numbers: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    numbers.for_each(|number| *counts.entry(number).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}

/// The index of the header. A title is narrower than the table.
fn header(rows: &[Row], key: Option<&str>) -> Result<usize, Error> {
    let columns = rows.iter().map(Row::filled).max().unwrap_or(0);
    let candidates = || rows.iter().enumerate().filter(|(_, row)| !row.is_comment(columns));
    let (usual, _) = commonest(candidates().map(|(_, row)| row.width()));
    let is_wide = |row: &Row| row.width() >= usual && row.filled() >= columns.min(2);
    let named = || candidates().filter(|(_, row)| key.is_some_and(|key| row.column(key).is_some()));
    if let Some((index, _)) = named().find(|(_, row)| is_wide(row)).or_else(|| named().next()) {
        return Ok(index);
    }
    let Some((index, header)) = candidates().find(|(_, row)| is_wide(row)) else { return Ok(0) };
    // A wrong guess would make a task of the header, or lose a row to it.
    let rival_above = candidates().take_while(|(above, _)| *above < index).last();
    let rival_above = rival_above.is_some_and(|(_, row)| row.filled() > 1 && !header.after_gap);
    let rival_below = rows.get(index + 1).is_some_and(|next| next.after_gap && next.width() >= header.width());
    let is_spaced_out = rows.iter().skip(index + 1).all(|row| row.after_gap);
    if key.is_none() && (rival_above || (rival_below && !is_spaced_out && columns <= 2)) {
        return Err(header.place.error("it is not clear whether this is the header: name one of its columns as `key`"));
    }
    Ok(index)
}

fn rows(source: &Source, start: usize, delimiter: u8) -> impl Iterator<Item = Result<Row, Error>> {
    let text = &source.text()[start..];
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let mut next = move || {
        let mut after_gap = false;
        loop {
            let from = reader.position().byte() as usize;
            let is_read = reader.read_record(&mut record);
            let to = reader.position().byte() as usize;
            let raw = text.get(from..to).unwrap_or_default();
            let line = raw.trim_start_matches('\n');
            let place = source.place(start + to - line.len()..start + to);
            if !is_read.map_err(|error| place.error(error))? {
                return Ok(None);
            }
            // The library reads to the next quote or the end, and says nothing.
            if line.trim_end().contains('\n') && !is_quoted_rightly(line, delimiter) {
                return Err(
                    place.error(r#"a quote in this row is not closed: close it, and write `""` for one inside"#)
                );
            }
            after_gap |= line.len() < raw.len();
            let row = Row { cells: record.iter().map(cell).collect(), place, after_gap };
            // The fence of a Markdown code block comes along when a sheet is copied from a page.
            if row.width() > 0 && !line.starts_with("```") {
                return Ok(Some(row));
            }
            after_gap = true;
        }
    };
    std::iter::from_fn(move || next().transpose())
}

/// Whether the quotes pair up, and each pair ends its cell.
fn is_quoted_rightly(line: &str, delimiter: u8) -> bool {
    let mut outside = line.split('"').skip(2).step_by(2).map(|text| text.trim_start_matches(' '));
    line.matches('"').count().is_multiple_of(2)
        && outside.all(|text| text.is_empty() || text.starts_with(['\n', char::from(delimiter)]))
}

/// The library takes no quote that follows a space, as in `a, "b"`, for one.
fn cell(text: &str) -> String {
    let trimmed = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let quoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|_| text.starts_with(' '));
    quoted.map_or_else(|| trimmed.to_owned(), |inner| inner.replace("\"\"", "\""))
}
