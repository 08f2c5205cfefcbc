//! Text that came from users, tasks or strategies, on its way into a message.

use std::borrow::Cow;

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    let word = fold(word);
    let close = candidates.into_iter().filter(|candidate| strsim::jaro_winkler(&word, &fold(candidate)) > 0.8);
    // Jaro-Winkler favours a shared prefix, and would pick `maxRetryDelay` for `maxRetry`. So edit distance decides.
    close.min_by_key(|candidate| strsim::damerau_levenshtein(&word, &fold(candidate)))
}

/// ``did you mean `memory`?``, if `word` is close to one of the candidates.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(word, candidates).map(|meant| format!("did you mean `{meant}`?"))
}

/// The name under which serde stores an enum's variant, so that messages and metrics use the same one.
pub(crate) fn variant_name(variant: &impl serde::Serialize) -> &'static str {
    serde_variant::to_variant_name(variant).expect("only variants of enums are named")
}

/// The text as one line, with control characters escaped so that a terminal does not act on them.
pub fn printable(text: &str) -> Cow<'_, str> {
    // The ranges are Unicode's line separators and bidirectional overrides, which `is_control` leaves out.
    let acts =
        |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if acts(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

/// The text as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "%+,-./:=@_".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The text's start, with `…` in place of whatever lies beyond `most` bytes.
pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(most)]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelling_finds_its_word_and_nonsense_finds_none() {
        let keys = ["maxRetryDelay", "maxRetries", "maxErrors", "memory"];
        assert_eq!(nearest("maxRetry", keys), Some("maxRetries"));
        assert_eq!(nearest("max_errors", keys), Some("maxErrors"));
        assert_eq!(nearest("colour", keys), None);
    }

    #[test]
    fn escapes_and_line_breaks_are_shown_and_not_obeyed() {
        assert_eq!(printable("a\x1b[2J\r\nb\u{202e}é"), "a\\u{1b}[2J\\r\\nb\\u{202e}é");
    }

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(shortened("aéb", 2), "a…");
    }
}
