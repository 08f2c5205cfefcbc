//! What a command left, and claims about it that show all of it when they fail.

use std::fmt;

use serde_json::Value;

/// A command that has ended.
pub(crate) struct Finished {
    /// None if a signal killed it.
    pub(crate) status: Option<i32>,
    pub(crate) signal: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Finished {
    #[track_caller]
    pub(crate) fn exits(&self, status: i32) -> &Self {
        assert!(self.status == Some(status), "the exit status should be {status}\n{self}");
        self
    }

    /// Standard error holds `words`.
    #[track_caller]
    pub(crate) fn says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "standard error should hold {words:?}\n{self}");
        self
    }

    /// Standard error does not hold `words`.
    #[track_caller]
    pub(crate) fn never_says(&self, words: &str) -> &Self {
        assert!(!self.stderr.contains(words), "standard error should not hold {words:?}\n{self}");
        self
    }

    /// Standard output, which must be one JSON document.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("standard output should be JSON: {error}\n{self}"),
        }
    }

    /// The task of this name in the result of `run --json`.
    #[track_caller]
    pub(crate) fn task(&self, name: &str) -> Value {
        match self.json()["tasks"].as_array().into_iter().flatten().find(|task| task["name"] == name) {
            Some(task) => task.clone(),
            None => panic!("there should be a task {name:?}\n{self}"),
        }
    }

    /// The launches of the task of this name.
    #[track_caller]
    pub(crate) fn launches(&self, task: &str) -> Vec<Value> {
        self.task(task)["launches"].as_array().expect("a task has launches").clone()
    }

    /// The task of this name holds `expected`, as in [`assert_holds`].
    #[track_caller]
    pub(crate) fn has_task(&self, name: &str, expected: Value) -> &Self {
        if let Some(difference) = difference(name, &self.task(name), &expected) {
            panic!("{difference}\n{self}");
        }
        self
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, signal, stdout, stderr } = self;
        write!(
            f,
            "--- status {status:?}, signal {signal:?}\n--- standard output\n{stdout}\n--- standard error\n{stderr}"
        )
    }
}

/// `seen` equals `expected`, except that its objects may have more keys, and a missing key counts as null.
#[track_caller]
pub(crate) fn assert_holds(seen: &Value, expected: Value) {
    if let Some(difference) = difference("", seen, &expected) {
        panic!("{difference}\nin {seen:#}");
    }
}

/// The first place, under `place`, at which [`assert_holds`] would fail.
pub(crate) fn difference(place: &str, seen: &Value, expected: &Value) -> Option<String> {
    match (seen, expected) {
        (Value::Object(_), Value::Object(keys)) => {
            keys.iter().find_map(|(key, value)| difference(&format!("{place}.{key}"), &seen[key], value))
        }
        (Value::Array(seen), Value::Array(expected)) if seen.len() == expected.len() => {
            (0..seen.len()).find_map(|index| difference(&format!("{place}[{index}]"), &seen[index], &expected[index]))
        }
        _ => (seen != expected).then(|| format!("{place} should be {expected}, and is {seen}")),
    }
}

#[test]
fn a_comparison_allows_more_keys_and_no_other_difference() {
    use serde_json::json;
    let seen = json!({"a": [{"b": 1, "c": 2}]});
    assert_eq!(difference("", &seen, &json!({"a": [{"b": 1, "d": null}]})), None);
    assert_eq!(difference("", &seen, &json!({"a": [{"b": 2}]})).unwrap(), ".a[0].b should be 2, and is 1");
    for wrong in [json!({"a": []}), json!({"a": [{}, {}]}), json!({"a": null}), json!({"e": {}})] {
        assert!(difference("", &seen, &wrong).is_some(), "{wrong}");
    }
}
