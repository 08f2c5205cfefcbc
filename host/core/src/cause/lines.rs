//! Splits a log into lines from its end, and leaves out stack frames and echoed code.

use std::borrow::Cow;

use super::SEARCHED;

/// Of a longer line, only so many bytes at each end are read.
const LINE_END: usize = 16 << 10;
/// A dump of `SEARCHED` bytes has fewer lines than this. It bounds the time for a log of tiny lines.
const MOST_LINES: usize = 50_000;
/// How many bytes of timestamps, ranks and colours may come before a line's own text.
const PREFIX: usize = 120;

/// The lines that may say something, last first.
pub(super) fn backwards(log: &str) -> impl Iterator<Item = &str> {
    let log = &log[log.ceil_char_boundary(log.len().saturating_sub(SEARCHED))..];
    let mut end = log.len();
    let starts = memchr::memrchr2_iter(b'\n', b'\r', log.as_bytes()).map(|at| at + 1).chain([0]);
    let lines = starts.map(move |start| {
        let line = &log[start..end];
        end = start.saturating_sub(1);
        line.trim_ascii_end()
    });
    let lines = lines.take(2 * MOST_LINES).filter(|line| !line.is_empty()).take(MOST_LINES);
    let mut lines = lines.map(|line| (line, body(line))).peekable();
    std::iter::from_fn(move || {
        loop {
            let (line, body) = lines.next()?;
            // Python prints a frame's source code under the frame.
            let under_frame = |(_, above): &(&str, &str)| above.trim_ascii_start().starts_with("File \"");
            let is_source = body.starts_with("  ") && lines.peek().is_some_and(under_frame);
            if !is_source && !is_frame_or_code(body) {
                return Some(line);
            }
        }
    })
}

/// The line without leading timestamps, colours and tags such as `[rank0]:`. Its indentation stays.
pub(super) fn body(line: &str) -> &str {
    let mut rest = line;
    while let Some(length) = prefix_length(rest, PREFIX.saturating_sub(line.len() - rest.len())) {
        rest = &rest[length..];
    }
    rest
}

fn prefix_length(text: &str, most: usize) -> Option<usize> {
    let bytes = &text.as_bytes()[..text.len().min(most)];
    let through = |last| bytes.iter().position(|&byte| byte == last).map(|at| at + 1);
    let length = match bytes {
        [0x1b, b'[', ..] => return through(b'm'),
        [b'[', ..] => through(b']')?,
        // Ray and vLLM: `(Worker pid=7)`.
        [b'(', b'A'..=b'Z', ..] => through(b')')?,
        [b'0'..=b'9', ..] => {
            let is_time = |byte: &&u8| matches!(byte, b'+'..=b':' | b'T' | b'Z');
            let length = bytes.iter().take_while(is_time).count();
            bytes[..length].iter().any(|byte| matches!(byte, b':' | b'-' | b'/')).then_some(length)?
        }
        _ if bytes.starts_with(b"stderr F") || bytes.starts_with(b"stdout F") => 8,
        _ => return None,
    };
    let length = length + usize::from(bytes.get(length) == Some(&b':'));
    match text.as_bytes().get(length) {
        None => Some(length),
        Some(b' ') => Some(length + 1),
        Some(_) => None,
    }
}

fn is_frame_or_code(body: &str) -> bool {
    let text = body.trim_ascii_start();
    let indented = text.len() < body.len();
    let starts = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    let known = match text.as_bytes() {
        // The line has only a prefix, such as `[ERROR] `, or is a shell's trace.
        [] | [b'+', b' ', ..] | [b'+', b'+', b' ', ..] => true,
        // The JVM, Node, .NET, Ruby and Julia.
        [b'a', b't', b' ', ..] | [b'.', b'.', b'.', b' ', b'0'..=b'9', ..] => true,
        [b'@' | b'-', b' ', ..] | [b'f', b'r', b'o', b'm', b' ', ..] => body.starts_with('\t') || text.starts_with('@'),
        [b'"', ..] => text.contains(" prio="),
        [b'j', ..] => starts(&["java.lang.Thread.State"]),
        // Python, Go, gdb and PyTorch.
        [b'F' | b'T', ..] => starts(&["File \"", "Thread 0x"]),
        [b'/', ..] => body.starts_with('\t'),
        [b'g' | b'c' | b'f', ..] => starts(&["goroutine ", "created by ", "frame #"]),
        [b'#', b'0'..=b'9', ..] => text.contains(" 0x"),
        [b'0', b'x', ..] => true,
        [b'0'..=b'9', ..] => text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(": 0x"),
        [b'r' | b'e' | b't' | b'i' | b'p', ..] => {
            indented && starts(&["raise ", "return ", "except ", "throw ", "if ", "print("])
        }
        _ => false,
    };
    known || is_go_call(text)
}

/// Such as `main.(*Saver).run(0xc0001a2000, {0x1, 0x2})`.
fn is_go_call(text: &str) -> bool {
    let bytes = text.as_bytes();
    let name = || &bytes[..memchr::memrchr(b'(', bytes).unwrap_or(0)];
    // A message that ends in brackets has a space before them.
    text.ends_with(')') && memchr::memchr(b' ', name()).is_none() && memchr::memchr(b'.', name()).is_some()
}

/// The line without colours, the middle of a huge line, and JSON's escapes.
pub(super) fn cleaned(line: &str) -> Cow<'_, str> {
    let mut line = Cow::from(line);
    if line.len() > 2 * LINE_END {
        let (head, tail) = (line.floor_char_boundary(LINE_END), line.ceil_char_boundary(line.len() - LINE_END));
        line = format!("{} … {}", &line[..head], &line[tail..]).into();
    }
    if line.contains('\x1b') {
        let mut parts = line.split("\x1b[");
        let first = parts.next().unwrap_or_default().to_owned();
        let after_code = |part| str::split_once(part, |c: char| c.is_ascii_alphabetic()).map_or("", |(_, text)| text);
        line = parts.fold(first, |text, part| text + after_code(part)).into();
    }
    // A log that was copied from a web page has no-break spaces.
    if line.contains('\u{a0}') {
        line = line.replace('\u{a0}', " ").into();
    }
    if body(&line).starts_with("{\"") {
        // One field holds the whole traceback, of which only the last exception counts.
        if let Some((first, last)) = line.find("Traceback").zip(line.rfind("During handling of the above"))
            && first < last
        {
            line = format!("{}{}", &line[..first], &line[last..]).into();
        }
        line = line.replace("\\n\"", "\"").replace("\\n", " ").replace("\\t", " ").replace("\\\"", "\"").into();
    }
    line
}
