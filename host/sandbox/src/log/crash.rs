//! Extracts the error and its place from what a language's runtime prints when it crashes.

/// The message of the crash in these last lines of standard error, with its place if they give one.
pub(super) fn message_of(lines: &[&str]) -> Option<String> {
    // The runtimes of Python and QuickJS are written in Rust, and panic after the script's error. So Rust is last.
    python(lines)
        .or_else(|| go(lines))
        .or_else(|| javascript(lines))
        .or_else(|| rust(lines))
        .or_else(|| lines.iter().rfind(|line| !is_noise(line)).map(|line| (*line).to_owned()))
}

fn python(lines: &[&str]) -> Option<String> {
    let frame = lines.iter().rposition(|line| line.starts_with("  File \""))?;
    let after = lines[frame..].iter().skip_while(|line| line.starts_with(' '));
    let message: Vec<_> = after.take_while(|line| !is_rust_panic(line) && !is_noise(line)).copied().collect();
    (!message.is_empty()).then(|| placed(&message.join(" "), Some(lines[frame])))
}

fn go(lines: &[&str]) -> Option<String> {
    let start = lines.iter().rposition(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "))?;
    // A frame is two lines: the function, then its file after a tab.
    let own_frame = lines[start..].windows(2).find(|frame| {
        let in_runtime = ["runtime.", "runtime/", "internal/", "panic("].iter().any(|name| frame[0].starts_with(name));
        frame[1].starts_with('\t') && frame[1].contains(".go:") && !in_runtime
    });
    Some(placed(lines[start], own_frame.and_then(|frame| frame[1].split(" +0x").next())))
}

fn javascript(lines: &[&str]) -> Option<String> {
    // QuickJS writes a frame as `    at f (file:1:2)`, and SpiderMonkey as `  f@file:1:2`.
    let is_frame = |line: &str| {
        line.ends_with(|last: char| last == ')' || last.is_ascii_digit())
            && (line.starts_with("    at ") || line.contains('@') && line.contains(".js:"))
    };
    let last_frame = lines.iter().rposition(|line| is_frame(line))?;
    let message = lines[..last_frame].iter().rposition(|line| !is_frame(line) && !is_noise(line))?;
    let place = lines[message..].iter().find(|line| is_frame(line));
    Some(placed(lines[message], place.map(|line| line.trim().trim_start_matches("at "))))
}

fn rust(lines: &[&str]) -> Option<String> {
    let start = lines.iter().rposition(|line| is_rust_panic(line))?;
    let message: Vec<_> = lines[start + 1..].iter().take_while(|line| !is_noise(line)).copied().collect();
    let (_, place) = lines[start].split_once(" panicked at ")?;
    Some(placed(&message.join(" "), Some(place.trim_end_matches(':'))))
}

fn is_rust_panic(line: &str) -> bool {
    line.starts_with("thread '") && line.contains(" panicked at ")
}

fn is_noise(line: &str) -> bool {
    ["note: run with `RUST_BACKTRACE", "Redirecting call to abort()", "Stack:"].iter().any(|it| line.starts_with(it))
}

fn placed(message: &str, place: Option<&str>) -> String {
    place.map_or_else(|| message.to_owned(), |place| format!("{message} ({})", place.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(stderr: &[&str], expected: &str) {
        assert_eq!(message_of(stderr).as_deref(), Some(expected));
    }

    const RUST_PANIC: &str = "thread '<unnamed>' (1) panicked at runtime/src/lib.rs:9:5:";
    const RUST_NOTE: &str = "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace";

    #[test]
    fn a_python_exception_outranks_the_panic_that_it_causes() {
        let stderr = [
            "Traceback (most recent call last):",
            r#"  File "/0/app.py", line 9, in decide"#,
            r#"  File "/0/app.py", line 4, in think"#,
            "    ideas[0]",
            "IndexError: out of ideas",
            RUST_PANIC,
            "Python function threw an unexpected exception",
            RUST_NOTE,
        ];
        check(&stderr, r#"IndexError: out of ideas (File "/0/app.py", line 4, in think)"#);
    }

    #[test]
    fn a_go_panic_is_placed_outside_the_runtime() {
        let stderr = [
            "panic: out of ideas",
            "goroutine 1 [running]:",
            "panic({0x1, 0x2})",
            "\t/go/src/runtime/panic.go:783 +0x2a",
            "main.decide(...)",
            "\t/app/main.go:30 +0x3",
        ];
        check(&stderr, "panic: out of ideas (/app/main.go:30)");
    }

    #[test]
    fn a_javascript_error_is_placed_at_its_first_frame() {
        let quickjs = [RUST_PANIC, "Error: no", "    at think (app.js:1:20)", "    at decide (app.js:4:2)", RUST_NOTE];
        check(&quickjs, "Error: no (think (app.js:1:20))");
        let spidermonkey =
            ["Error: no", "Stack:", "  think@app.js:1:25", "Redirecting call to abort() to mozalloc_abort"];
        check(&spidermonkey, "Error: no (think@app.js:1:25)");
    }

    #[test]
    fn a_rust_panic_keeps_all_of_its_message() {
        check(&["earlier", RUST_PANIC, "out of", "ideas", RUST_NOTE], "out of ideas (runtime/src/lib.rs:9:5)");
    }

    #[test]
    fn anything_else_is_told_by_its_last_line() {
        check(&["earlier", "Assertion failed: ideas > 0"], "Assertion failed: ideas > 0");
        assert_eq!(message_of(&[]), None);
    }
}
