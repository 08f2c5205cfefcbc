//! One change to a text.

use std::ops::Range;

use fastrand::Rng;

#[rustfmt::skip]
const ODDITIES: &[&str] = &[
    "", " ", "\n", "\r\n", "\t", "\0", "é", "\u{feff}", "\u{a0}", "\u{1b}[2J", "null", "~", "[]", "{}", "[", "]", "{", "}", "[[x]]",
    "\"", "'", "\\", "\"\\0\"", ",", ";", ":", ": ", "- ", "#", "//", "---\n", "&a ", "*a", "<<: ", "!!str ", "|\n", "$(", "$$",
    "*", " * attempt", ".", "-", "+", "e", "0", "1", "-1", "007", "4294967295", "9223372036854775807",
    "99999999999999999999", "1e400", "1e-38", "0.0000000000000000000000000000001", "Ei", "Pi", "m", "w", "sep=", "main",
];

pub(crate) fn mutate(random: &mut Rng, text: &mut Vec<u8>, donor: &[u8]) {
    let place = stretch(random, text);
    let new = match random.u8(..8) {
        0 => vec![random.u8(..)],
        1 => text[place.clone()].repeat(2),
        2 | 3 => donor[stretch(random, donor)].to_vec(),
        _ => ODDITIES[random.usize(..ODDITIES.len())].into(),
    };
    text.splice(place, new);
}

/// A point, a byte, a word, or the rest of a line.
fn stretch(random: &mut Rng, text: &[u8]) -> Range<usize> {
    let at = random.usize(..=text.len());
    let until = |ends: fn(&u8) -> bool| text[at..].iter().position(ends).map_or(text.len(), |length| at + length);
    let is_gap = |byte: &u8| !byte.is_ascii_alphanumeric();
    match random.u8(..4) {
        0 => at..at,
        1 => at..text.len().min(at + 1),
        2 => text[..at].iter().rposition(is_gap).map_or(0, |gap| gap + 1)..until(is_gap),
        _ => at..until(|byte| *byte == b'\n'),
    }
}
