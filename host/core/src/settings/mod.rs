//! The settings that say how failures are handled, each with its name, type and help.
//!
//! The readers of task files, flags and ErrorStrategies work from these tables, and the task file's schema and the
//! CustomResourceDefinition are made from them. A new setting is a field of [`Handling`], a row of [`HANDLING`], and
//! a field with a default in [`Policy`] or [`Timeouts`].

mod field;
pub mod parse;

use std::time::Duration;

pub use self::field::{Field, Scalar, Setting};
use self::{Field::One, Scalar::*};
use crate::{answer::Action, backoff, policy::Policy, setup::Resources};

/// What a task or an ErrorStrategy sets. A field is empty or `None` where the default holds.
#[derive(Debug, Clone, Default)]
#[expect(missing_docs, reason = "each has its help in `HANDLING`")]
pub struct Handling {
    pub resource_limits: Resources,
    pub params: Option<serde_json::Value>,
    pub retry_on: Vec<String>,
    pub max_retries: Option<u32>,
    pub max_errors: Option<u32>,
    pub max_aborts: Option<u32>,
    pub retry_delay: Option<Duration>,
    pub max_retry_delay: Option<Duration>,
    pub on_exhausted: Option<Action>,
    pub on_fault: Option<Action>,
    pub remember: Option<bool>,
    pub max_submit_await: Option<Duration>,
    pub start_timeout: Option<Duration>,
    pub grace: Option<Duration>,
}

/// The keys that a task and an ErrorStrategy's spec share.
pub const HANDLING: &[Setting<Handling>] = &[
    Setting {
        name: "resourceLimits",
        help: "Ceilings on memory, cpus, disk, time, or a resource such as nvidia.com/gpu, whoever asks for more",
        for_jobs: "The operator's ceilings hold as well",
        field: Field::Limits(|it| &mut it.resource_limits),
    },
    Setting {
        name: "params",
        help: "Any data, handed to the strategy as JSON",
        for_jobs: "With no source, or adaptive, its keys go on top of the default's",
        field: Field::Data(|it, data| it.params = Some(data)),
    },
    RETRY_ON,
    Setting {
        name: "maxRetries",
        help: "Retries of one task for failures of its own",
        for_jobs: "By default only the Job limits that",
        field: One(Whole(|it, count| it.max_retries = Some(count))),
    },
    Setting {
        name: "maxErrors",
        help: "Failures of their own that the tasks of one entry, or of one Job, may have between them",
        for_jobs: "By default no limit",
        field: One(Whole(|it, count| it.max_errors = Some(count))),
    },
    Setting {
        name: "maxAborts",
        help: "Launches of one task that the platform may abort outside its budgets",
        for_jobs: "By default 10",
        field: One(Whole(|it, count| it.max_aborts = Some(count))),
    },
    Setting {
        name: "retryDelay",
        help: "The wait before the first retry, which doubles with each attempt",
        for_jobs: "By default the operator's, usually 10s",
        field: One(Wait(|it, wait| it.retry_delay = Some(wait))),
    },
    Setting {
        name: "maxRetryDelay",
        help: "The longest wait before a retry, whoever asks for it",
        for_jobs: "By default 10m, or retryDelay if that is longer",
        field: One(Wait(|it, wait| it.max_retry_delay = Some(wait))),
    },
    Setting {
        name: "onExhausted",
        help: "What follows when maxRetries or maxErrors refuses a retry",
        for_jobs: "By default terminate",
        field: One(FinalAction(|it, action| it.on_exhausted = Some(action))),
    },
    Setting {
        name: "onFault",
        help: "The action that stands in for a strategy that faults",
        for_jobs: "A strategy that has not loaded faults too. By default the operator's strategy answers",
        field: One(AnyAction(|it, action| it.on_fault = Some(action))),
    },
    Setting {
        name: "remember",
        help: "Whether launches start with the sizes that earlier ones needed, and keep away from bad nodes",
        for_jobs: "By default true. The Job's annotation retrial.dev/remember outranks it",
        field: One(Flag(|it, flag| it.remember = Some(flag))),
    },
    Setting {
        name: "maxSubmitAwait",
        help: "How long a pod may wait for a node before it fails as Unschedulable",
        for_jobs: "By default no limit",
        field: One(Period(|it, period| it.max_submit_await = Some(period))),
    },
    Setting {
        name: "startTimeout",
        help: "How long a pod that has a node may take to start",
        for_jobs: "By default no limit",
        field: One(Period(|it, period| it.start_timeout = Some(period))),
    },
    Setting {
        name: "grace",
        help: "How long a cause that might be mended, such as a missing Secret, is waited out",
        for_jobs: "By default no limit under adaptive, and 30s under any other strategy",
        field: One(Wait(|it, wait| it.grace = Some(wait))),
    },
];

/// The row of [`HANDLING`] that is also the flag `--retry-on`.
pub const RETRY_ON: Setting<Handling> = Setting {
    name: "retryOn",
    help: "Termination reasons to retry, whatever the strategy answers",
    for_jobs: "An example is OOMKilled",
    field: Field::Reasons(|it, text| it.retry_on.extend(parse::reasons(text))),
};

impl Handling {
    /// The policy with what is set, and otherwise with `defaults`.
    pub fn policy(&self, defaults: Policy) -> Policy {
        let retry_delay = self.retry_delay.unwrap_or(defaults.retry_delay);
        Policy {
            resource_limits: self.resource_limits.or(&defaults.resource_limits),
            retry_on: [&*self.retry_on, &*defaults.retry_on].concat(),
            max_retries: self.max_retries.or(defaults.max_retries),
            max_errors: self.max_errors.or(defaults.max_errors),
            max_aborts: self.max_aborts.unwrap_or(defaults.max_aborts),
            retry_delay,
            // The default ceiling must not cut a delay that the user wrote.
            max_retry_delay: self.max_retry_delay.unwrap_or(defaults.max_retry_delay.max(retry_delay)),
            on_exhausted: self.on_exhausted.unwrap_or(defaults.on_exhausted),
            on_fault: self.on_fault.unwrap_or(defaults.on_fault),
            remember: self.remember.unwrap_or(defaults.remember),
            ..defaults
        }
    }

    /// The timeouts that are set, and otherwise `defaults`.
    pub fn timeouts(&self, defaults: Timeouts) -> Timeouts {
        Timeouts {
            max_submit_await: self.max_submit_await.or(defaults.max_submit_await),
            start_timeout: self.start_timeout.unwrap_or(defaults.start_timeout),
            grace: self.grace.unwrap_or(defaults.grace),
        }
    }
}

/// How long a pod that has not started is waited for.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "each has its help in `HANDLING`")]
pub struct Timeouts {
    pub max_submit_await: Option<Duration>,
    pub start_timeout: Duration,
    pub grace: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { max_submit_await: None, start_timeout: Duration::from_mins(15), grace: Duration::from_secs(30) }
    }
}

/// The keys of a task file's `backoff`, and of the controller's `--backoff`.
pub const BACKOFF: &[Setting<backoff::Config>] = &[
    of_backoff("enabled", "Whether to slow down at all", Flag(|it, flag| it.enabled = flag)),
    of_backoff(
        "threshold",
        "Backoff begins when the start-up failures within the window exceed this",
        Whole(|it, count| it.threshold = count),
    ),
    of_backoff("window", "How long a start-up failure counts", Period(|it, period| it.window = period)),
    of_backoff(
        "initialDelay",
        "The wait before the first request, which doubles with each",
        Period(|it, period| it.initial_delay = period),
    ),
    of_backoff("maxDelay", "The longest wait", Period(|it, period| it.max_delay = period)),
    of_backoff(
        "creationTimeout",
        "How long an accepted pod may take to appear",
        Period(|it, period| it.creation_timeout = period),
    ),
    of_backoff(
        "jitter",
        "Each wait is shortened by a random share of up to this, from 0 to 1",
        Share(|it, share| it.jitter = share),
    ),
];

const fn of_backoff(
    name: &'static str,
    help: &'static str,
    value: Scalar<backoff::Config>,
) -> Setting<backoff::Config> {
    Setting { name, help, for_jobs: "", field: One(value) }
}
