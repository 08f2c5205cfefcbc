//! Reads YAML, and so JSON. No other module names the library.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Span, Tag};

use super::{
    Error, Node, Place, SourceFile,
    builder::{self, Builder, Collection},
};

const NO_BREAK_SPACE: char = '\u{a0}';
const NO_BREAK_CURE: &str = "this line has no-break spaces, as text from a web page does: type plain spaces";

/// Reads a `part` of `text`, which is the source's text or a blanked copy with the same byte offsets.
pub(super) fn read(source: &SourceFile, text: &str, part: Range<usize>, builder: &mut Builder) -> Result<(), Error> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let (start, text) = (part.start, &text[part]);
    let place_of = |span: &Span| span.byte_range().map_or(start..start, |bytes| start + bytes.start..start + bytes.end);
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let by_character = || text.char_indices().nth(error.marker().index()).map(|(at, _)| at);
            explain(source, start + error.marker().byte_offset().or_else(by_character).unwrap_or(text.len()), &error)
        })?;
        let place = source.place(place_of(&span));
        if let Some(tag) = event.tag().filter(|tag| tag.core_suffix().is_none()) {
            let (tag, place) = (tag.original(), source.place(place_of(&span.tag_span().unwrap_or(span))));
            return Err(place.error(format!("`{tag}` is a YAML tag that has no meaning here: put text in quotes")));
        }
        let is_blanked = span.byte_range().and_then(|bytes| text.get(bytes)).is_some_and(|seen| seen != place.text());
        match event {
            Event::Scalar(_, ScalarStyle::DoubleQuoted, anchor, _) if is_blanked => {
                let text: String = serde_json::from_str(place.text()).map_err(|error| place.error(error))?;
                builder.scalar(Node::new_scalar(place, &text, false), anchor)?;
            }
            Event::Scalar(text, style, anchor, tag) => {
                builder.scalar(scalar(place, &text, style, tag.as_deref())?, anchor)?;
            }
            Event::SequenceStart(_, anchor, _) => builder.open(Collection::List, place, anchor)?,
            Event::MappingStart(_, anchor, _) => builder.open(Collection::Map, place, anchor)?,
            Event::SequenceEnd | Event::MappingEnd => builder.close()?,
            Event::Alias(anchor) => builder.alias(anchor, &place)?,
            _ => {}
        }
    }
    Ok(())
}

fn scalar(place: Place, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Node, Error> {
    let bare = style == ScalarStyle::Plain;
    let swallows_a_key = || {
        let line = place.line();
        line[0].trim_start_matches([' ', '-']).is_empty()
            && (text.starts_with(NO_BREAK_SPACE) || line[1].contains(":\u{a0}"))
    };
    if bare && text.contains(NO_BREAK_SPACE) && swallows_a_key() {
        return Err(place.error(NO_BREAK_CURE));
    }
    // The parser spells a missing value `~`.
    let text = if bare && text == "~" && place.text() != "~" { "" } else { text };
    let plain = tag.map_or(bare, |tag| tag.core_suffix() != Some("str"));
    Ok(Node::new_scalar(place, text, plain))
}

fn explain(source: &SourceFile, at: usize, error: &ScanError) -> Error {
    if source.text().starts_with("$ ") {
        return source.place(0..0).error("this line is a command, and not what it printed: take it out");
    }
    let place = source.place(at..at);
    let line = place.line().concat();
    let indentation = &line[..line.len() - line.trim_start().len()];
    let cure = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return place.error(builder::too_deep()),
        _ if line.contains(NO_BREAK_SPACE) => return place.error(NO_BREAK_CURE),
        _ if line.starts_with("```") => "take out the lines that fence a Markdown code block",
        _ if source.text().contains("{{") && source.text().contains("apiVersion:") => builder::TEMPLATE_CURE,
        _ if source.text().starts_with(['{', '[']) && !source.text().trim_end().ends_with(['}', ']']) => {
            "see whether the file was cut short"
        }
        _ if indentation.contains('\t') => "indent with spaces, not tabs",
        ErrorKind::TabNotAllowed | ErrorKind::TabInBlockIndentation | ErrorKind::TabInPlainScalar => {
            "indent with spaces, not tabs"
        }
        ErrorKind::UnknownAnchor => "set the anchor with `&` further up, or put text that begins with `*` in quotes",
        ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
            r"write `\\` for a backslash, or use single quotes"
        }
        ErrorKind::UnclosedQuotedScalar | ErrorKind::InvalidQuotedScalarIndent => "close the quotes",
        ErrorKind::InvalidTrailingDoubleQuotedScalar | ErrorKind::InvalidTrailingSingleQuotedScalar => {
            "put quotes around the whole value, or write it on its own line under `|`"
        }
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "line the key up with its neighbours, or put text with `: ` in it in quotes"
        }
        ErrorKind::ExpectedFlowSequenceSeparator
        | ErrorKind::ExpectedFlowMappingSeparator
        | ErrorKind::UnclosedFlowCollection { .. }
        | ErrorKind::MismatchedFlowCollectionEnd { .. } => {
            r#"close each bracket, and quote text that has brackets in it, as in `["align[item]"]`"#
        }
        _ => "check the indentation, and put text with `:`, `#` or brackets in quotes",
    };
    place.error(format!("this is not valid YAML ({}): {cure}", error.info()))
}
