//! Finds the table in a sheet as spreadsheets and people save it: its delimiter, its header, its rows.

use super::Error;
use crate::document::{Place, SourceFile};

/// In a tie, the later one wins.
const DELIMITERS: [u8; 4] = *b"|,;\t";
/// The delimiter of a sheet with one column: NUL, which no decoded text has.
const ONE_COLUMN: u8 = 0;
/// How many lines may stand above the header, and how many beneath it are looked at.
const SAMPLE: usize = 200;
const MOST_COLUMNS: usize = 16_384;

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

/// The header, and the rows beneath it. With a `key` the header is the first line that has it, and else the first line.
pub(super) fn find(
    source: &SourceFile,
    key: Option<&str>,
) -> Result<(Row, impl Iterator<Item = Result<Row, Error>>), Error> {
    let (hint, text) = match source.text().as_bytes() {
        // Excel names the delimiter in a first line such as `sep=;`.
        [b's', b'e', b'p', b'=', delimiter, b'\n', ..] if delimiter.is_ascii() => {
            (Some(*delimiter), &source.text()[6..])
        }
        _ => (None, source.text()),
    };
    let is_text = |line: &str| {
        !line.trim_matches([' ', '\t', '\n', ',', ';']).is_empty()
            && !line.starts_with("# ")
            && !line.starts_with("```")
    };
    let lines = text.split_inclusive('\n').take(SAMPLE).filter(|line| is_text(line));
    let layouts: Vec<_> = lines
        .map(|line| {
            (line.as_ptr().addr() - source.text().as_ptr().addr(), hint.unwrap_or_else(|| commonest_delimiter(line)))
        })
        .collect();
    let columns_with_key = |&(start, delimiter): &(usize, u8)| {
        let header = rows(source, start, delimiter).next()?.ok()?;
        header.column(key?).map(|_| header.filled())
    };
    // A line with two cells or more is preferred, since a title may consist of the key alone.
    let with_key = |fewest| layouts.iter().find(|layout| columns_with_key(layout) >= Some(fewest));
    let empty = || Error::new(format!("{} is empty: give it a header, and a row for each task", source.name()));
    let &(start, delimiter) = with_key(2).or_else(|| with_key(1)).or(layouts.first()).ok_or_else(empty)?;

    let header = rows(source, start, delimiter).next().ok_or_else(empty)??;
    let beneath = || rows(source, start, delimiter).skip(1);
    let sample: Vec<_> =
        beneath().map_while(Result::ok).filter(|row| !row.is_comment(header.width())).take(SAMPLE).collect();
    if key.is_none() && may_be_a_title(&header, &sample) {
        return Err(header.place.error("it is not clear whether this is the header: name one of its columns as `key`"));
    }
    Ok((header, beneath()))
}

fn commonest_delimiter(line: &str) -> u8 {
    let count = |delimiter| line.split('"').step_by(2).flat_map(str::bytes).filter(|byte| *byte == delimiter).count();
    DELIMITERS.into_iter().filter(|&it| count(it) > 0).max_by_key(|&it| count(it)).unwrap_or(ONE_COLUMN)
}

/// Whether the first line looks like a title. If a title were taken as the header, the real header would become a task.
fn may_be_a_title(header: &Row, rows: &[Row]) -> bool {
    let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return false };
    // `|` is not tried, since names often contain it and no spreadsheet uses it as a delimiter.
    let parts =
        |delimiter| header.cells.len() == 1 && rows.iter().rev().take(2).all(|row| row.cells[0].contains(delimiter));
    let has_delimiter = |row: &Row| row.cells[0].contains([',', ';', '\t']);
    // A heading that spans several columns is saved in the first of them.
    let mut headed = header.cells.iter().zip(&first.cells).skip_while(|(heading, _)| heading.is_empty());
    let spans = headed.any(|(heading, cell)| heading.is_empty() && !cell.is_empty());
    let is_set_apart = header.filled() <= 2 && first.after_gap && !rows.iter().all(|row| row.after_gap);
    [',', ';', '\t'].into_iter().any(parts)
        || spans
        || is_set_apart
        || rows.iter().take(2).any(|row| row.width() > header.width())
        || (header.width() > 1 && first.cells.len() == 1 && (last.cells.len() == 1 || has_delimiter(first)))
}

fn rows(source: &SourceFile, start: usize, delimiter: u8) -> impl Iterator<Item = Result<Row, Error>> {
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
            // The csv crate reports no error for an unclosed quote: it reads on to the next quote or the end.
            if line.trim_end().contains('\n') && !is_quoted_rightly(line, delimiter) {
                return Err(
                    place.error(r#"a quote in this row is not closed: close it, and write `""` for one inside"#)
                );
            }
            if record.len() > MOST_COLUMNS {
                return Err(
                    place.error(format!("this row has more than {MOST_COLUMNS} cells: take out those not needed"))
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

/// Trims a cell and removes its quotes, which the csv crate keeps if they follow a space, as in `a, "b"`.
fn cell(text: &str) -> String {
    let trimmed = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let quoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|_| text.starts_with(' '));
    quoted.map_or_else(|| trimmed.to_owned(), |inner| inner.replace("\"\"", "\""))
}
