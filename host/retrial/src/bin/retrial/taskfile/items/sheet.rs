//! A sample sheet: an item for each row, with its columns as variables.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use retrial_core::{names, text};
use retrial_engine::plan::Item;

use super::{
    Error, Names, Warnings,
    table::{self, Row},
};
use crate::document::SourceFile;

/// Variables that a task can hardly run without.
const VITAL: [&str; 3] = ["PATH", "HOME", "IFS"];

const MOST_CELLS: usize = 4_000_000;

/// What spreadsheets call the row beneath a table. It is only warned of, since a sample may have such a name.
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// `key` is the column that names the items; without it, the first does.
pub(in crate::taskfile) fn items(
    source: &SourceFile,
    key: Option<&str>,
    warnings: &mut Warnings,
) -> Result<Vec<Item>, Error> {
    let (header, rows) = table::find(source, key)?;
    let naming = key_column(&header, key)?;
    let mut variables = variables(&header, warnings)?;
    if let Some(key) = key {
        add_spellings(&mut variables, naming, &variable(key, naming));
    }
    let (heading, mut names, mut items) = (&header.cells[naming], Names::default(), Vec::new());
    let cure = format!("make `{heading}` differ in each row, or name another column as `key`");
    for row in rows {
        let row = row?;
        // Sheets that were joined repeat their header.
        if row.is_comment(header.width()) || (header.width() > 1 && row.cells == header.cells) {
            continue;
        }
        if row.width() > header.width() {
            let (cells, columns) = (row.width(), header.width());
            let cure = "name the column, or put quotes around a cell that has the delimiter in it";
            return Err(row.place.error(format!("this row has {cells} cells, and the header {columns}: {cure}")));
        }
        let cell = |column: usize| row.cells.get(column).cloned().unwrap_or_default();
        let name = cell(naming);
        if name.is_empty() {
            return Err(row.place.error(format!("this row has no `{heading}` to name its task: fill it in")));
        }
        if row.cells.len() < header.width() {
            warnings.at(&row.place, "this row has fewer cells than the header, so its last variables are empty");
        }
        if TOTALS.iter().any(|total| name.trim_end_matches(':').eq_ignore_ascii_case(total)) {
            warnings.at(&row.place, format!("`{name}` becomes a task like any other row: remove it if it is a sum"));
        }
        if (items.len() + 1) * variables.len() > MOST_CELLS {
            return Err(row.place.error(format!("the sheet has more than {MOST_CELLS} cells: split it")));
        }
        names.add(&name, row.place.clone(), &cure)?;
        let variables = variables.iter().map(|(column, variable)| (variable.clone(), cell(*column))).collect();
        items.push(Item { name, variables });
    }
    if items.is_empty() {
        return Err(header.place.error("there is no row beneath this header: add one for each task"));
    }
    Ok(items)
}

fn key_column(header: &Row, key: Option<&str>) -> Result<usize, Error> {
    let headings = || header.cells.iter().map(String::as_str).filter(|heading| !heading.is_empty());
    let Some(key) = key else { return Ok(header.cells.iter().position(|cell| !cell.is_empty()).unwrap_or(0)) };
    header.column(key).ok_or_else(|| {
        let cure = text::did_you_mean(key, headings())
            .unwrap_or_else(|| format!("give `key` one of {}", headings().collect::<Vec<_>>().join(", ")));
        header.place.error(format!("there is no column `{key}`: {cure}"))
    })
}

/// A sheet that spells its key otherwise than the task file does was likely saved in another letter
/// case throughout, and the script will expect the task file's. So both spellings are set.
fn add_spellings(variables: &mut Vec<(usize, Arc<str>)>, key_column: usize, key: &str) {
    let mut taken: HashSet<_> = variables.iter().map(|(_, name)| name.to_string()).collect();
    if taken.contains(key) {
        return;
    }
    for (column, name) in variables.clone() {
        let respelt = match key {
            _ if column == key_column => key.to_owned(),
            _ if key == key.to_lowercase() => name.to_lowercase(),
            _ if key == key.to_uppercase() => name.to_uppercase(),
            _ => continue,
        };
        let is_allowed = names::check_variable(&respelt, "").is_ok() && !VITAL.contains(&respelt.as_str());
        if is_allowed && taken.insert(respelt.clone()) {
            variables.push((column, respelt.into()));
        }
    }
}

/// Each column that has a heading, and the name of its variable.
fn variables(header: &Row, warnings: &mut Warnings) -> Result<Vec<(usize, Arc<str>)>, Error> {
    let (mut variables, mut headings) = (Vec::new(), HashMap::new());
    for (column, heading) in header.cells.iter().enumerate().filter(|(_, heading)| !heading.is_empty()) {
        let name = variable(heading, column);
        names::check_variable(&name, "").map_err(|problem| header.place.error(problem))?;
        if let Some(other) = headings.insert(name.clone(), heading) {
            return Err(header.place.error(format!("`{other}` and `{heading}` would both be `${name}`: rename one")));
        }
        if VITAL.contains(&name.as_str()) {
            warnings.at(&header.place, format!("the column `{heading}` replaces each task's `${name}`: rename it"));
        } else if name != *heading {
            warnings.at(&header.place, format!("the column `{heading}` is the variable `${name}`"));
        }
        variables.push((column, name.into()));
    }
    Ok(variables)
}

/// A name that a shell can expand: `Read 1 (path)` becomes `Read_1_path`.
fn variable(heading: &str, column: usize) -> String {
    let words = heading.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join("_") {
        name if name.is_empty() => format!("column_{}", column + 1),
        name if name.starts_with(|c: char| c.is_ascii_digit()) => format!("_{name}"),
        name => name,
    }
}
