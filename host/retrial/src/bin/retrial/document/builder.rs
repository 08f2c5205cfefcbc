//! Builds trees from what a reader finds, and holds them to the limits.

use std::collections::{HashMap, HashSet};

use super::{Entry, Error, Node, Place};

/// Trees are walked and dropped by recursion, so this bounds the stack.
const MOST_DEPTH: usize = 100;
/// Counted with each alias expanded. It allows 100,000 tasks of 20 keys, or 10,000 pods.
const MOST_VALUES: u64 = 5_000_000;
const MOST_TEXT: u64 = 256 << 20;
pub(super) const TEMPLATE_CURE: &str = "fill in a template's `{{ }}` beforehand, as `helm template` does";

/// The number of an anchor; 0 for none.
pub(super) type Anchor = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Collection {
    List,
    Map,
}

/// What a node amounts to with every alias in it written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    values: u64,
    bytes: u64,
    depth: usize,
}

impl Extent {
    fn include(&mut self, part: Self) {
        self.values += part.values;
        self.bytes += part.bytes;
        self.depth = self.depth.max(part.depth + 1);
    }
}

struct Open {
    collection: Collection,
    place: Place,
    anchor: Anchor,
    extent: Extent,
    /// In a map, keys and values by turns.
    children: Vec<Node>,
}

#[derive(Default)]
pub(super) struct Builder {
    documents: Vec<Node>,
    open: Vec<Open>,
    anchors: HashMap<Anchor, (Node, Extent)>,
    whole: Extent,
}

impl Builder {
    pub(super) fn scalar(&mut self, node: Node, anchor: Anchor) -> Result<(), Error> {
        let bytes = node.as_text().map_or(0, str::len) as u64;
        let extent = Extent { values: 1, bytes, depth: 0 };
        self.count(extent, node.place())?;
        self.add(node, extent, anchor);
        Ok(())
    }

    pub(super) fn open(&mut self, collection: Collection, place: Place, anchor: Anchor) -> Result<(), Error> {
        self.check_depth(1, &place)?;
        let extent = Extent { values: 1, bytes: 0, depth: 1 };
        self.count(extent, &place)?;
        self.open.push(Open { collection, place, anchor, extent, children: Vec::new() });
        Ok(())
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        let Some(Open { collection, place, anchor, extent, children }) = self.open.pop() else { return Ok(()) };
        let node = match collection {
            Collection::List => Node::new_list(place, children),
            Collection::Map => Node::new_map(place, entries(children, self.is_within_an_object())?),
        };
        self.add(node, extent, anchor);
        Ok(())
    }

    pub(super) fn alias(&mut self, anchor: Anchor, place: &Place) -> Result<(), Error> {
        let Some((node, extent)) = self.anchors.get(&anchor).cloned() else {
            return Err(place.error("this alias stands inside its own anchor, and would never end: take it out"));
        };
        self.check_depth(extent.depth, place)?;
        self.count(extent, place)?;
        self.add(node, extent, 0);
        Ok(())
    }

    pub(super) fn finish(self) -> Vec<Node> {
        self.documents
    }

    fn check_depth(&self, more: usize, place: &Place) -> Result<(), Error> {
        if self.open.len() + more > MOST_DEPTH { Err(place.error(too_deep())) } else { Ok(()) }
    }

    fn count(&mut self, extent: Extent, place: &Place) -> Result<(), Error> {
        self.whole.include(extent);
        if self.whole.values > MOST_VALUES || self.whole.bytes > MOST_TEXT {
            let most = format!("{MOST_VALUES} values or {} MiB of text", MOST_TEXT >> 20);
            return Err(
                place.error(format!("the file, with what the aliases stand for, has more than {most}: split it"))
            );
        }
        Ok(())
    }

    /// Whether the document has said that it is a Kubernetes object, and we are below its top.
    fn is_within_an_object(&self) -> bool {
        let keys =
            self.open.first().filter(|top| top.collection == Collection::Map).map(|top| top.children.iter().step_by(2));
        keys.is_some_and(|keys| keys.take(5).any(|key| matches!(key.as_text(), Some("apiVersion" | "kind"))))
    }

    fn add(&mut self, node: Node, extent: Extent, anchor: Anchor) {
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.extent.include(extent);
                parent.children.push(node);
            }
            None if node.is_null() => {}
            None => self.documents.push(node),
        }
    }
}

pub(super) fn too_deep() -> String {
    format!("lists and maps are nested more than {MOST_DEPTH} deep: flatten them")
}

/// Pairs keys with values. A map's own keys outrank merged ones, and earlier merged maps later ones.
fn entries(children: Vec<Node>, last_wins: bool) -> Result<Vec<Entry>, Error> {
    let (mut entries, mut merges) = (Vec::with_capacity(children.len() / 2), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        if key.as_text().is_none() {
            return Err(key.error(format!("a list or a map cannot be a key: put text in quotes, and {TEMPLATE_CURE}")));
        }
        if key.as_plain() == Some("<<") { merges.push(value) } else { entries.push(Entry { key, value }) }
    }
    if last_wins {
        // Helm's charts repeat labels, and kubectl takes the last.
        let mut seen = HashSet::new();
        entries = entries.into_iter().rev().filter(|entry| seen.insert(entry.name().to_owned())).collect();
        entries.reverse();
    }
    refuse_duplicates(&entries)?;
    if merges.is_empty() {
        return Ok(entries);
    }
    let mut taken: HashSet<&str> = entries.iter().map(Entry::name).collect();
    let mut merged = Vec::new();
    for map in merges.iter().flat_map(|merge| merge.as_list().unwrap_or(std::slice::from_ref(merge))) {
        let more = map.as_map().ok_or_else(|| map.error("`<<` merges only maps: give it the alias of a map"))?;
        merged.extend(more.iter().filter(|entry| taken.insert(entry.name())).cloned());
    }
    entries.extend(merged);
    Ok(entries)
}

fn refuse_duplicates(entries: &[Entry]) -> Result<(), Error> {
    let mut keys: Vec<(&str, usize)> = entries.iter().map(Entry::name).zip(0..).collect();
    keys.sort_unstable();
    let Some(pair) = keys.windows(2).filter(|pair| pair[0].0 == pair[1].0).min_by_key(|pair| pair[1].1) else {
        return Ok(());
    };
    let (first, second) = (&entries[pair[0].1], &entries[pair[1].1]);
    let (name, (line, _)) = (first.name(), first.key.place().position());
    let cure = "remove one, or begin a new item with `- ` or a new document with `---`";
    Err(second.key.error(format!("`{name}` is given twice, first on line {line}: {cure}")))
}
