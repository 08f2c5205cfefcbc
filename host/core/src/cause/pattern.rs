//! The table's patterns. They are not regular expressions, which take longer to compile than a diagnosis may take.

use memchr::memmem::Finder;

/// The most bytes that `*` stands for.
const GAP: usize = 240;

/// A pattern, split into the keyword that is searched for and what must surround it.
#[derive(Clone)]
pub(super) struct Pattern {
    pub(super) keyword: &'static str,
    start: Start,
    rest: Vec<Piece>,
}

#[derive(Clone)]
enum Start {
    Line,
    Word,
    InsideWord,
}

#[derive(Clone)]
enum Piece {
    Text(&'static str),
    /// `*`, and the text after it.
    Later(Box<Finder<'static>>),
    Spaces,
    Number,
    OneOf(&'static [&'static str]),
    LineEnd,
    WordEnd,
}

impl Pattern {
    pub(super) fn parse(text: &'static str) -> Self {
        let plain = |text: &'static str| text.split_at(text.find(['*', '{', '$']).unwrap_or(text.len()));
        let (start, body) = match text.split_at_checked(1) {
            Some(("^", body)) => (Start::Line, body),
            Some(("~", body)) => (Start::InsideWord, body),
            _ => (Start::Word, text),
        };
        let (keyword, mut left) = plain(body);
        assert!(!keyword.is_empty() && text == text.to_lowercase(), "{text:?} must begin with text, in lower case");
        let mut rest = Vec::new();
        while !left.is_empty() {
            let length = if left.starts_with('{') { left.find('}').map_or(1, |end| end + 1) } else { 1 };
            let (words, after) = plain(&left[length..]);
            let piece = match &left[..length] {
                "*" => Piece::Later(Box::new(Finder::new(words))),
                "$" => Piece::LineEnd,
                "{_}" => Piece::Spaces,
                "{n}" => Piece::Number,
                "{4xx}" => Piece::OneOf(&["400", "401", "403", "404"]),
                "{5xx}" => Piece::OneOf(&["429", "500", "502", "503", "504"]),
                other => panic!("{other:?} in {text:?} has no meaning"),
            };
            let has_words = matches!(piece, Piece::Later(_));
            rest.push(piece);
            rest.extend((!has_words).then_some(Piece::Text(words)));
            left = after;
        }
        if text.ends_with(|c: char| c.is_ascii_alphanumeric()) || text.ends_with("xx}") {
            rest.push(Piece::WordEnd);
        }
        Self { keyword, start, rest }
    }

    #[cfg(test)]
    pub(super) fn never_match(&mut self) {
        self.rest = vec![Piece::OneOf(&[])];
    }

    /// Whether the pattern matches, given that its keyword is at `at`. The line's own text begins at `body`.
    pub(super) fn matches(&self, line: &[u8], body: usize, at: usize) -> bool {
        let follows_word = at > 0 && is_word(line[at - 1]);
        let starts = match self.start {
            Start::Line => at == body,
            Start::Word => !follows_word || !is_word(line[at]),
            Start::InsideWord => follows_word,
        };
        starts && self.rest.iter().try_fold(&line[at + self.keyword.len()..], |text, piece| piece.skip(text)).is_some()
    }
}

impl Piece {
    /// What follows this piece, if the text begins with it.
    fn skip<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let some = |text: &'a [u8], wanted: fn(&u8) -> bool| {
            let count = text.iter().take(GAP).take_while(|byte| wanted(byte)).count();
            (count > 0).then(|| &text[count..])
        };
        let spaces = |text| some(text, u8::is_ascii_whitespace);
        match self {
            Self::Text(words) => text.strip_prefix(words.as_bytes()),
            Self::Later(words) => {
                let length = words.needle().len();
                words.find(&text[..text.len().min(GAP + length)]).map(|at| &text[at + length..])
            }
            Self::Spaces => spaces(text),
            Self::Number => some(spaces(text).unwrap_or(text), u8::is_ascii_digit).map(|t| spaces(t).unwrap_or(t)),
            Self::OneOf(choices) => choices.iter().find_map(|choice| text.strip_prefix(choice.as_bytes())),
            // A quote ends the line that a structured log holds in a field.
            Self::LineEnd => matches!(text, [] | [b'"'] | [b'"', b',' | b'}', ..]).then_some(text),
            Self::WordEnd => (!text.first().copied().is_some_and(is_word)).then_some(text),
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
