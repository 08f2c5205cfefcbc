//! Reads YAML. No other module names the library.

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Span, Tag};

use super::{
    Error, Node, Place, Source,
    builder::{self, Builder, Collection},
};

const NO_BREAK_SPACE: char = '\u{a0}';
const NO_BREAK_CURE: &str = "this line has no-break spaces, as text from a web page does: type plain spaces";

pub(super) fn read(source: &Source) -> Result<Vec<Node>, Error> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut builder = Builder::default();
    for event in Parser::new_from_str_with_options(source.text(), options) {
        let (event, span) = event.map_err(|error| explain(source, &error))?;
        let place = place_of(source, &span);
        if let Some(tag) = event.tag().filter(|tag| tag.core_suffix().is_none()) {
            let (tag, place) = (tag.original(), place_of(source, &span.tag_span().unwrap_or(span)));
            return Err(place.error(format!("`{tag}` is a YAML tag that has no meaning here: put text in quotes")));
        }
        match event {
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
    Ok(builder.finish())
}

fn place_of(source: &Source, span: &Span) -> Place {
    source.place(span.byte_range().unwrap_or_default())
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

fn explain(source: &Source, error: &ScanError) -> Error {
    let marker = error.marker();
    let by_character = || source.text().char_indices().nth(marker.index()).map(|(at, _)| at);
    let at = marker.byte_offset().or_else(by_character).unwrap_or(source.text().len());
    let place = source.place(at..at);
    let line = place.line().concat();
    let indentation = &line[..line.len() - line.trim_start().len()];
    let cure = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return place.error(builder::too_deep()),
        _ if line.contains(NO_BREAK_SPACE) => return place.error(NO_BREAK_CURE),
        _ if line.starts_with("```") => "take out the lines that fence a Markdown code block",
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
