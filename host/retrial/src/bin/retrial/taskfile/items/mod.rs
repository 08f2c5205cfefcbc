//! `each` and `count`: the items of a group.

pub(super) mod sheet;
mod table;

use std::{collections::HashMap, path::Path};

use retrial_engine::plan::Item;
use serde_json::{Value, json};

use super::{
    Error, MOST_TASKS, Warnings,
    keys::{Table, described},
    shapes, too_many_tasks, values,
};
use crate::document::{Node, Place, SourceFile};

/// Where a group's items come from.
pub(super) enum Items {
    Listed(Vec<Item>),
    Counted(usize),
    Sheet(Sheet),
}

pub(super) struct Sheet {
    place: Place,
    path: Option<String>,
    key: Option<String>,
}

const SHEET: Table<Sheet> = Table {
    of: "`each`",
    keys: &[
        described("csv", "The path of a sample sheet, with a task for each row", |sheet, node| {
            values::word(node).map(|path| sheet.path = Some(path))
        }),
        described("key", "The column that names the items", |sheet, node| {
            values::word(node).map(|key| sheet.key = Some(key))
        }),
    ],
    foreign: &[
        (&["tsv", "file", "path", "sheet"], "write `csv`, which reads tabs and semicolons too"),
        (&["column", "id", "name"], "write `key`"),
        (&["sep", "separator", "delimiter", "header"], "leave it out, as the sheet's layout is found by itself"),
    ],
};

impl Items {
    pub(super) fn each(node: &Node) -> Result<Self, Error> {
        if node.as_map().is_some() {
            let mut sheet = Sheet { place: node.get("csv").unwrap_or(node).place().clone(), path: None, key: None };
            return SHEET.read(node, &mut sheet).map(|()| Self::Sheet(sheet));
        }
        let nodes = node.as_list().filter(|nodes| !nodes.is_empty()).ok_or_else(|| {
            node.error("`each` needs items: write a list like `[liver, lung]`, or `{csv: samples.csv}`, or use `count`")
        })?;
        let mut names = Names::default();
        let item = |node: &Node| {
            if node.as_text().is_none() {
                return Err(node.error("an item is one name: for several values a task, use `each: {csv: FILE}`"));
            }
            let name = values::word(node)?;
            names.add(&name, node.place().clone(), "remove one")?;
            Ok(Item { name, variables: Vec::new() })
        };
        nodes.iter().map(item).collect::<Result<_, _>>().map(Self::Listed)
    }

    pub(super) fn each_shape() -> Value {
        json!({"anyOf": [shapes::words(), shapes::object(SHEET.properties(), &[])]})
    }

    pub(super) fn list(self, folder: &Path, warnings: &mut Warnings) -> Result<Vec<Item>, Error> {
        match self {
            Self::Listed(items) => Ok(items),
            Self::Counted(count) => {
                Ok((0..count).map(|index| Item { name: index.to_string(), variables: Vec::new() }).collect())
            }
            Self::Sheet(Sheet { place, path, key }) => {
                let path = path.ok_or_else(|| place.error("this names no sheet: add `csv` with its path"))?;
                let items = SourceFile::read(&folder.join(path))
                    .and_then(|source| sheet::items(&source, key.as_deref(), warnings));
                items.map_err(|error| error.at(&place))
            }
        }
    }
}

/// The names of a group's items so far.
#[derive(Default)]
struct Names(HashMap<String, Place>);

impl Names {
    /// Refuses a name that is there already, and one too many.
    fn add(&mut self, name: &str, place: Place, cure: &str) -> Result<(), Error> {
        if let Some(first) = self.0.get(name) {
            let (line, _) = first.position();
            return Err(place.error(format!("the item `{name}` is on line {line} too: {cure}")));
        }
        if self.0.len() == MOST_TASKS {
            return Err(too_many_tasks(&place));
        }
        self.0.insert(name.to_owned(), place);
        Ok(())
    }
}
