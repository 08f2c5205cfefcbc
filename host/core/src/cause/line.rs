//! What one line means, taken alone.

use super::{
    Cause, Diagnosis, lines,
    table::{Budget, Hit, Role, Table},
};
use crate::text::{printable, shortened};

/// The most bytes of a line that are quoted, and how many of them may come before the match.
const QUOTED: usize = 300;
const BEFORE_MATCH: usize = 100;

pub(super) enum Meaning {
    Cause(Diagnosis),
    /// A cause, unless it follows from an error just above.
    After(Diagnosis),
    /// An error that is known to have no cause.
    NoCause,
    /// An exception, or an error that gives a reason of its own.
    OwnError,
    /// An error of which nothing is known.
    Error,
    /// A report that something failed.
    Failed,
    Chain,
    Retry,
    Recovered,
    /// Words that may follow any error.
    Neutral,
    Progress,
}

/// Reads a line, or gives nothing if the budget runs out. `gave_up` is set once a line says that retries ran out.
pub(super) fn read(table: &Table, line: &str, gave_up: &mut bool, budget: &mut Budget) -> Option<Meaning> {
    // Allocating for a line takes about as long as reading this many bytes.
    const OVERHEAD: usize = 24;
    let line = lines::cleaned(line);
    budget.spend(line.len() + OVERHEAD)?;
    let body = lines::body(&line);
    let text = body.trim_ascii_start();
    let lower = line.to_ascii_lowercase();
    let mut hits = table.hits(&lower, line.len() - text.len(), budget)?;
    hits.retain(|hit| !is_in_flag(&lower, hit.at));

    // An indented line, or one of the JVM's crash report, belongs to the message above it.
    let continues = text.len() < body.len() || text.starts_with('#') || !text.contains(char::is_alphabetic);
    let plain = if continues { Meaning::Neutral } else { Meaning::Progress };
    let Some(&first) = hits.iter().min_by_key(|hit| hit.row) else { return Some(plain) };
    let has = |role| hits.iter().any(|hit| hit.role == role);
    let is_last_try = has(Role::GaveUp);
    *gave_up |= is_last_try;
    let is_minor = has_minor_level(&lower, &hits, first) && !is_last_try && !(*gave_up && has(Role::Retry));
    let is_error = has(Role::Failed) || has(Role::Error) || has(Role::Exception);
    let found = |cause| Diagnosis { cause, line: Some(quote(&line, first.at)) };

    Some(match first.role {
        _ if has(Role::Retry) && !*gave_up => Meaning::Retry,
        Role::Cause(_) | Role::After(_) | Role::Recovered if has(Role::Recovered) => Meaning::Recovered,
        // Wrappers report a killed child at any level.
        Role::After(Cause::Memory) if has(Role::Wrapper) => Meaning::After(found(Cause::Memory)),
        _ if is_minor && !has(Role::Wrapper) => plain,
        _ if is_minor => Meaning::Neutral,
        Role::Cause(Cause::Memory | Cause::GpuMemory | Cause::Heap) | Role::After(Cause::Memory)
            if has_absurd_size(&lower) =>
        {
            Meaning::NoCause
        }
        Role::Cause(cause) => Meaning::Cause(found(cause)),
        Role::After(cause) => Meaning::After(found(cause)),
        Role::NoCause => Meaning::NoCause,
        Role::Chain => Meaning::Chain,
        Role::Bug => Meaning::OwnError,
        Role::GaveUp | Role::Retry | Role::Recovered | Role::Wrapper => Meaning::Neutral,
        _ if has(Role::Fault) && is_error && !continues => Meaning::OwnError,
        _ if has(Role::Failed) && !continues => Meaning::Failed,
        _ if has(Role::Exception) && !has(Role::Failed) => Meaning::OwnError,
        _ if has(Role::Error) && !continues => Meaning::Error,
        _ => plain,
    })
}

/// Whether the line is logged as a warning or below.
fn has_minor_level(line: &str, hits: &[Hit], first: Hit) -> bool {
    let is_minor = |hit: &Hit| matches!(hit.role, Role::Warning | Role::Info);
    let levels = || hits.iter().filter(|hit| is_minor(hit) || matches!(hit.role, Role::Error | Role::Exception));
    let is_field = |hit: &&Hit| {
        let key = line[..hit.at].trim_end_matches(['"', ':', '=', ' ']);
        ["level", "levelname", "severity"].iter().any(|name| key.ends_with(name))
    };
    // These words are also common in paths, which are no levels.
    let is_in_path = |hit: &Hit| line[..hit.at].ends_with(['/', '.']);
    // NCCL logs its errors as `NCCL WARN`.
    let is_nccl_error = |hit: &Hit| hit.role == Role::Warning && line[..hit.at].ends_with("nccl ");
    let is_alone = |hit: &&Hit| !is_in_path(hit) && !is_nccl_error(hit);
    let leading = || levels().filter(is_alone).filter(|hit| hit.at <= first.at).min_by_key(|hit| hit.at);
    levels().find(is_field).or_else(leading).is_some_and(is_minor)
}

/// Whether the match is a flag's value, as in `--retry-on=MemoryError` or `-e "Connection refused"`.
fn is_in_flag(line: &str, at: usize) -> bool {
    let before = &line.as_bytes()[at.saturating_sub(48)..at];
    let before = before.strip_suffix(b" \"").or(before.strip_suffix(b" '")).unwrap_or(before);
    let word = &before[memchr::memrchr(b' ', before).map_or(0, |space| space + 1)..];
    matches!(word, [b'-', b'a'..=b'z', ..] | [b'-', b'-', b'a'..=b'z', ..])
}

/// Whether the line names a terabyte or more. Such a request comes from a bug or from bad input.
fn has_absurd_size(line: &str) -> bool {
    let is_number = |c: char| c.is_ascii_digit() || c == '.' || c == ',';
    let mut rest = line;
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (before, number) = rest.split_at(start);
        let (number, after) = number.split_at(number.find(|c| !is_number(c)).unwrap_or(number.len()));
        rest = after;
        // Digits inside a word, such as a hash, are no size.
        if before.ends_with(|c: char| c.is_ascii_alphabetic()) {
            continue;
        }
        let unit = after.strip_prefix([' ', '-']).unwrap_or(after).split(|c: char| !c.is_ascii_alphanumeric()).next();
        let bytes = match unit.unwrap_or_default() {
            "b" | "byte" | "bytes" => 1.0,
            "kb" | "kib" => 1e3,
            "mb" | "mib" => 1e6,
            "gb" | "gib" => 1e9,
            "tb" | "tib" => 1e12,
            "pb" | "pib" | "eb" | "eib" => 1e15,
            _ if before.ends_with("size ") => 1.0,
            _ => continue,
        };
        if number.replace(',', "").parse::<f64>().is_ok_and(|number| number * bytes >= 1e12) {
            return true;
        }
    }
    false
}

fn quote(line: &str, at: usize) -> String {
    let fits = line.len() <= QUOTED;
    let start = if fits { 0 } else { line.ceil_char_boundary(at.saturating_sub(BEFORE_MATCH)) };
    let shown = printable(line[start..].trim());
    format!("{}{}", if start > 0 { "…" } else { "" }, shortened(&shown, QUOTED))
}
