//! A regular expression to find in a log.

use std::str::FromStr;

use regex_lite::{Regex, RegexBuilder};

pub(crate) struct Pattern {
    regex: Regex,
    prefix: String,
}

impl Pattern {
    pub(crate) fn is_in(&self, log: &str) -> bool {
        // regex-lite takes hundreds of instructions a byte, so a plain search goes ahead of it.
        log.find(&self.prefix).is_some_and(|start| self.regex.is_match_at(log, start))
    }
}

impl FromStr for Pattern {
    type Err = String;

    /// As in grep, `^` and `$` match at each line.
    fn from_str(text: &str) -> Result<Self, String> {
        let regex = RegexBuilder::new(text).multi_line(true).crlf(true).build();
        let regex = regex.map_err(|error| format!("`{text}` is no regular expression: {error}"))?;
        Ok(Self { regex, prefix: plain_prefix(text) })
    }
}

/// Text with which every match begins. In doubt it is shorter, or empty.
fn plain_prefix(pattern: &str) -> String {
    let mut prefix = String::new();
    if may_have_outer_choice(pattern) {
        return prefix;
    }
    let mut chars = pattern.strip_prefix('^').unwrap_or(pattern).chars();
    while let Some(c) = chars.next() {
        let plain = match c {
            '\\' => chars.next().filter(|escaped| r"\.+*?()|[]{}^$".contains(*escaped)),
            _ => Some(c).filter(|c| !".+*?()|[{^$".contains(*c)),
        };
        // A repetition reaches back across a group of flags, as in `a(?i)*`.
        let repeated = ["?", "*", "+", "{", "(?"].iter().any(|next| chars.as_str().starts_with(next));
        match plain {
            Some(c) if !repeated => prefix.push(c),
            _ => break,
        }
    }
    prefix
}

/// Whether a `|` may stand outside all groups, so that a match need not begin as the pattern does.
fn may_have_outer_choice(pattern: &str) -> bool {
    let (mut depth, mut chars) = (0, pattern.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            '(' => depth += 1,
            ')' => depth -= 1,
            '|' if depth == 0 => return true,
            // In a class or a comment, parentheses are not groups.
            '[' | '#' => return chars.as_str().contains('|'),
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_patterns_have_a_prefix() {
        assert_eq!(plain_prefix(r"^java\.lang\.\w+Error"), "java.lang.");
        assert_eq!(plain_prefix("Connection (reset|refused)"), "Connection ");
        assert_eq!(plain_prefix("colou?r"), "colo");
    }

    #[test]
    fn the_prefix_never_changes_what_matches() {
        let parts = ["", "a", "é", "|", "(", ")", "?", "*", "+", "{0}", "[(]", r"\(", r"\b", "^", "(?i)"];
        let extend = |patterns: Vec<String>, _| -> Vec<String> {
            patterns.iter().flat_map(|start| parts.map(|part| format!("{start}{part}"))).collect()
        };
        for text in (0..4).fold(vec![String::new()], extend) {
            let Ok(pattern) = text.parse::<Pattern>() else { continue };
            for log in ["", "a", "A", "é", "(", "éa", "aa(", "xa\naé"] {
                assert_eq!(pattern.is_in(log), pattern.regex.is_match(log), "`{text}` in {log:?}");
            }
        }
    }
}
