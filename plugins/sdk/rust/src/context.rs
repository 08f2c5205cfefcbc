//! What a strategy may ask beyond the failure itself.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    time::Duration,
};

use serde::de::DeserializeOwned;

#[cfg(target_family = "wasm")]
use crate::wasm::host;
use crate::{Cause, PastFailure, Resources, Result};

/// The way to the host. Each part is fetched when it is first used, so what a strategy ignores costs nothing.
///
/// In a test there is no host: start from `Context::default()`, and give it what it should say with the `with_` methods.
#[derive(Debug, Default)]
pub struct Context {
    params: OnceCell<String>,
    labels: OnceCell<BTreeMap<String, String>>,
    history: OnceCell<Vec<PastFailure>>,
    log_tail: OnceCell<Option<String>>,
    retries_left: OnceCell<Option<u32>>,
    ceilings: OnceCell<Resources>,
    cause: OnceCell<Option<Cause>>,
    cause_line: OnceCell<Option<String>>,
    past_causes: OnceCell<Vec<Option<Cause>>>,
    retry_delay: OnceCell<Duration>,
    logged: RefCell<Vec<String>>,
}

impl Context {
    /// The task's `params`, as a type of your own. The error names the place, as in `params.rules[1].delay`.
    ///
    /// With `#[serde(deny_unknown_fields)]` a misspelt key is an error too.
    pub fn params<T: DeserializeOwned>(&self) -> Result<T> {
        let mut json = serde_json::Deserializer::from_str(self.params_json());
        serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let (path, problem) = (error.path(), error.inner());
            let place = if path.iter().next().is_some() { format!("params.{path}") } else { "params".to_owned() };
            // The user wrote YAML, so a position in the JSON would mislead.
            let position = format!(" at line {} column {}", problem.line(), problem.column());
            format!("{place}: {}", problem.to_string().trim_end_matches(&position)).into()
        })
    }

    /// The task's `params` as JSON text: `{}` if it has none.
    pub fn params_json(&self) -> &str {
        self.params.get_or_init(host::params)
    }

    /// The task's labels.
    pub fn labels(&self) -> &BTreeMap<String, String> {
        self.labels.get_or_init(host::labels)
    }

    /// The task's earlier failures, oldest first: the latest 100 at most.
    pub fn history(&self) -> &[PastFailure] {
        self.history.get_or_init(host::history)
    }

    /// The end of the log of the container at fault: 16 KiB at most. A lost node leaves none.
    pub fn log_tail(&self) -> Option<&str> {
        self.log_tail.get_or_init(host::log_tail).as_deref()
    }

    /// How many more retries the budgets allow, this one included. None if no budget is set.
    pub fn retries_left(&self) -> Option<u32> {
        *self.retries_left.get_or_init(host::retries_left)
    }

    /// The most that a retry can be given.
    pub fn ceilings(&self) -> &Resources {
        self.ceilings.get_or_init(host::ceilings)
    }

    /// What the task's own error shows that it lacked or met, if it is an error that retrial knows.
    pub fn cause(&self) -> Option<&Cause> {
        self.cause.get_or_init(host::cause).as_ref()
    }

    /// The line that shows the cause. Keep it out of a note, which more people can read than the log.
    pub fn cause_line(&self) -> Option<&str> {
        self.cause_line.get_or_init(host::cause_line).as_deref()
    }

    /// The cause of each failure in [`history`](Self::history), in the same order.
    pub fn past_causes(&self) -> &[Option<Cause>] {
        self.past_causes.get_or_init(host::past_causes)
    }

    /// The wait that the task's `retryDelay` gives after this attempt.
    pub fn retry_delay(&self) -> Duration {
        *self.retry_delay.get_or_init(host::retry_delay)
    }

    /// Writes a line that the user sees beside the decision.
    pub fn log(&self, message: impl AsRef<str>) {
        #[cfg(target_family = "wasm")]
        host::log(message.as_ref());
        #[cfg(not(target_family = "wasm"))]
        self.logged.borrow_mut().push(message.as_ref().to_owned());
    }
}

/// For tests.
impl Context {
    /// Sets the params, as JSON text.
    #[must_use]
    pub fn with_params(self, json: impl Into<String>) -> Self {
        Self { params: json.into().into(), ..self }
    }

    /// Adds a label.
    #[must_use]
    pub fn with_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let mut labels = self.labels.take().unwrap_or_default();
        labels.insert(key.into(), value.into());
        Self { labels: labels.into(), ..self }
    }

    /// Sets the earlier failures.
    #[must_use]
    pub fn with_history(self, history: Vec<PastFailure>) -> Self {
        Self { history: history.into(), ..self }
    }

    /// Sets the end of the log.
    #[must_use]
    pub fn with_log_tail(self, log: impl Into<String>) -> Self {
        Self { log_tail: Some(log.into()).into(), ..self }
    }

    /// Sets how many retries are left.
    #[must_use]
    pub fn with_retries_left(self, retries: u32) -> Self {
        Self { retries_left: Some(retries).into(), ..self }
    }

    /// Sets the ceilings.
    #[must_use]
    pub fn with_ceilings(self, ceilings: Resources) -> Self {
        Self { ceilings: ceilings.into(), ..self }
    }

    /// Sets the cause.
    #[must_use]
    pub fn with_cause(self, cause: Cause) -> Self {
        Self { cause: Some(cause).into(), ..self }
    }

    /// Sets the line that shows the cause.
    #[must_use]
    pub fn with_cause_line(self, line: impl Into<String>) -> Self {
        Self { cause_line: Some(line.into()).into(), ..self }
    }

    /// Sets the causes of the earlier failures.
    #[must_use]
    pub fn with_past_causes(self, causes: Vec<Option<Cause>>) -> Self {
        Self { past_causes: causes.into(), ..self }
    }

    /// Sets the wait that `retryDelay` gives.
    #[must_use]
    pub fn with_retry_delay(self, delay: Duration) -> Self {
        Self { retry_delay: delay.into(), ..self }
    }

    /// What the strategy has logged in this test.
    pub fn logged(&self) -> Vec<String> {
        self.logged.borrow().clone()
    }
}

/// What a test's context says where the test has set nothing.
#[cfg(not(target_family = "wasm"))]
mod host {
    use super::{BTreeMap, Cause, Duration, PastFailure, Resources};

    pub(super) fn params() -> String {
        "{}".to_owned()
    }

    pub(super) fn labels() -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    pub(super) fn history() -> Vec<PastFailure> {
        Vec::new()
    }

    pub(super) fn log_tail() -> Option<String> {
        None
    }

    pub(super) fn retries_left() -> Option<u32> {
        None
    }

    pub(super) fn ceilings() -> Resources {
        Resources::default()
    }

    pub(super) fn cause() -> Option<Cause> {
        None
    }

    pub(super) fn cause_line() -> Option<String> {
        None
    }

    pub(super) fn past_causes() -> Vec<Option<Cause>> {
        Vec::new()
    }

    pub(super) fn retry_delay() -> Duration {
        Duration::ZERO
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Action, Failure};

    #[test]
    fn an_error_in_params_names_its_place_and_no_position_in_the_json() {
        let error = |json| Context::default().with_params(json).params::<BTreeMap<String, Vec<u8>>>().unwrap_err();
        assert_eq!(error(r#"{"a": [1, "x"]}"#).to_string(), r#"params.a[1]: invalid type: string "x", expected u8"#);
        assert_eq!(error("3").to_string(), "params: invalid type: integer `3`, expected a map");
    }

    #[test]
    fn a_context_says_what_the_test_gave_it() {
        let history = vec![PastFailure { failure: Failure::exit(1), action: Action::Retry, note: None }];
        let context = Context::default().with_label("a", "1").with_label("b", "2").with_retries_left(2);
        let context = context.with_history(history.clone());
        context.log("hello");
        assert_eq!(context.labels().keys().collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!((context.history(), context.retries_left()), (&history[..], Some(2)));
        assert_eq!((context.params_json(), context.log_tail()), ("{}", None));
        assert_eq!(context.logged(), ["hello"]);
    }
}
