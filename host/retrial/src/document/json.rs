//! Reads JSON, and several values in a row as `jq` and `kubectl --watch` print them.
//!
//! The YAML parser takes no such row and is several times slower, and serde_json gives no places.

use super::{
    Error, Node, Source,
    builder::{Builder, Collection},
};

pub(super) fn read(source: &Source) -> Result<Vec<Node>, Error> {
    let mut reader = Reader { source, bytes: source.text().as_bytes(), at: 0, builder: Builder::default() };
    while reader.peek().is_some() {
        reader.value()?;
    }
    Ok(reader.builder.finish())
}

struct Reader<'a> {
    source: &'a Source,
    bytes: &'a [u8],
    at: usize,
    builder: Builder,
}

impl Reader<'_> {
    /// Skips white space, the `//` comments that editors allow, and the byte-order marks of files that were joined.
    fn peek(&mut self) -> Option<u8> {
        while self.at < self.bytes.len() {
            match self.bytes[self.at] {
                b' ' | b'\n' | b'\t' => self.at += 1,
                b'/' if self.bytes[self.at..].starts_with(b"//") => {
                    self.at += self.bytes[self.at..].iter().take_while(|byte| **byte != b'\n').count();
                }
                0xef if self.bytes[self.at..].starts_with("\u{feff}".as_bytes()) => self.at += 3,
                byte => return Some(byte),
            }
        }
        None
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn missing(&self, what: &str) -> Error {
        self.source.place(self.at..self.at).error(match self.bytes.get(self.at) {
            None => format!("the JSON ends where {what} should follow: see whether the file was cut short"),
            Some(b'/') => "JSON has no such comment: begin each of its lines with `//`".to_owned(),
            Some(_) => format!("this is not valid JSON: put {what} here"),
        })
    }

    fn value(&mut self) -> Result<(), Error> {
        match self.peek() {
            Some(b'{') => self.collection(Collection::Map, b'}'),
            Some(b'[') => self.collection(Collection::List, b']'),
            Some(b'"') => self.string(),
            _ => self.word(),
        }
    }

    fn collection(&mut self, collection: Collection, closer: u8) -> Result<(), Error> {
        self.builder.open(collection, self.source.place(self.at..self.at + 1), 0)?;
        self.at += 1;
        while !self.take(closer) {
            if collection == Collection::Map {
                self.key()?;
            }
            self.value()?;
            if !self.take(b',') && self.peek() != Some(closer) {
                return Err(self.missing(&format!("`,` or `{}`", char::from(closer))));
            }
        }
        self.builder.close()
    }

    fn key(&mut self) -> Result<(), Error> {
        if self.peek() != Some(b'"') {
            return Err(self.missing("a key in double quotes"));
        }
        self.string()?;
        if self.take(b':') { Ok(()) } else { Err(self.missing("`:`")) }
    }

    fn string(&mut self) -> Result<(), Error> {
        let (start, mut escaped) = (self.at, false);
        self.at += 1;
        while self.at < self.bytes.len() {
            match self.bytes[self.at] {
                b'"' | b'\n' => break,
                b'\\' => (self.at, escaped) = (self.at + 2, true),
                _ => self.at += 1,
            }
        }
        if self.bytes.get(self.at) != Some(&b'"') {
            return Err(self.missing("the closing `\"`"));
        }
        self.at += 1;
        let place = self.source.place(start + 1..self.at - 1);
        let node = if escaped {
            let text: String = serde_json::from_slice(&self.bytes[start..self.at])
                .map_err(|_| place.error(r"this text has an escape that JSON lacks: write `\\` for a backslash"))?;
            Node::new_scalar(place, &text, false)
        } else {
            Node::new_scalar(place, &self.source.text()[start + 1..self.at - 1], false)
        };
        self.builder.scalar(node, 0)
    }

    fn word(&mut self) -> Result<(), Error> {
        let rest = &self.bytes[self.at..];
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let span = self.at..self.at + length;
        let word = &self.source.text()[span.clone()];
        if !matches!(word, "true" | "false" | "null") && word.parse::<f64>().is_err() {
            return Err(self.missing("a value"));
        }
        self.at = span.end;
        self.builder.scalar(Node::new_scalar(self.source.place(span), word, true), 0)
    }
}
