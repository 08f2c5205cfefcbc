//! What went wrong with one request to the API server. Pure.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822};
use kube::{core::Status, runtime::watcher};
use retrial_core::text::shortened;

/// A proxy that asks for more than this is not believed: it would stall the run.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

/// Why a request brought no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    /// The server, or something in front of it, answered with an error.
    #[error("{}", .0.message)]
    Rejected(Rejection),
    /// No connection was made, so the request had no effect.
    #[error("{0}")]
    Unreachable(String),
    /// The credentials could not be got, so the request was not sent.
    #[error("{0}")]
    NoCredentials(String),
    /// No readable reply came. The request may have had its effect.
    #[error("{0}")]
    NoReply(String),
}

/// An error reply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    /// The HTTP status.
    pub code: u16,
    /// Kubernetes' word for it, such as `AlreadyExists`; empty if the body was no `Status`.
    pub reason: String,
    /// What the server said; never empty.
    pub message: String,
    /// How long it asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl Rejection {
    /// Whether the namespace is being deleted, and so takes nothing new.
    pub fn is_namespace_going(&self) -> bool {
        self.code == 403 && self.message.contains("because it is being terminated")
    }

    /// Reads a reply, whose body may be a `Status`, plain text or a proxy's page.
    pub fn read(code: u16, retry_after_header: Option<&str>, body: &[u8], now: Timestamp) -> Self {
        let status = serde_json::from_slice::<Status>(body).ok().filter(|status| !status.message.is_empty());
        let status = status.unwrap_or_else(|| {
            let text = String::from_utf8_lossy(body);
            let text = if text.trim_start().starts_with('<') { "" } else { text.trim() };
            let name = http::StatusCode::from_u16(code).map_or_else(|_| code.to_string(), |code| code.to_string());
            let message = if text.is_empty() { name } else { format!("{name}: {}", shortened(text, 500)) };
            Status::failure(&message, "")
        });
        let in_body = status.details.map(|details| Duration::from_secs(details.retry_after_seconds.into()));
        let in_header = retry_after_header.and_then(|header| wait_of(header.trim(), now));
        let retry_after = in_header.max(in_body).filter(|wait| !wait.is_zero());
        let retry_after = retry_after.map(|wait| wait.min(LONGEST_RETRY_AFTER));
        Self { code, reason: status.reason, message: status.message, retry_after }
    }
}

/// `Retry-After` holds either seconds or a date.
fn wait_of(header: &str, now: Timestamp) -> Option<Duration> {
    header.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
        date.duration_since(now).try_into().ok()
    })
}

impl RequestError {
    /// The HTTP status, if a reply came.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Rejected(rejection) => Some(rejection.code),
            _ => None,
        }
    }

    /// Whether the same request may well pass later.
    pub fn is_transient(&self) -> bool {
        matches!(self.code(), None | Some(408 | 429 | 500..))
    }

    /// Whether a watch that met it has to list again.
    pub fn ends_a_watch(&self) -> bool {
        // A server that was restored from a backup never reaches the version that we resume from.
        !self.is_transient() || self.to_string().contains("Too large resource version")
    }

    /// Whether the request may have had its effect all the same.
    pub fn may_have_landed(&self) -> bool {
        matches!(self, Self::NoReply(_)) || matches!(self.code(), Some(408 | 500..))
    }

    /// How long the server asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Rejected(rejection) => rejection.retry_after,
            _ => None,
        }
    }
}

impl From<kube::Error> for RequestError {
    fn from(error: kube::Error) -> Self {
        let chain = || std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let root = chain().last().map(ToString::to_string).unwrap_or_default();
        if let kube::Error::Api(status) = &error {
            let body = serde_json::to_vec(status).unwrap_or_default();
            return Self::Rejected(Rejection::read(status.code, None, &body, Timestamp::UNIX_EPOCH));
        }
        if let Some(auth) = chain().find_map(|error| error.downcast_ref::<kube::client::AuthError>()) {
            return Self::NoCredentials(auth.to_string());
        }
        // kube boxes its HTTP client's error and does not export the type.
        let connecting = chain().any(|error| error.to_string().ends_with("(Connect)"));
        let cut = ["reset", "eof", "broken pipe"].iter().any(|sign| root.to_lowercase().contains(sign));
        if connecting && !cut { Self::Unreachable(root) } else { Self::NoReply(root) }
    }
}

impl From<watcher::Error> for RequestError {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => kube::Error::Api(status).into(),
            NoResourceVersion => Self::NoReply(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(header: Option<&str>, body: &str) -> Option<u64> {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        Rejection::read(429, header, body.as_bytes(), now).retry_after.map(|wait| wait.as_secs())
    }

    #[test]
    fn retry_after_is_read_from_the_header_and_the_body() {
        let body = r#"{"message":"slow down","details":{"retryAfterSeconds":7}}"#;
        assert_eq!(wait(Some("3"), "Too many requests, please try again later.\n"), Some(3));
        assert_eq!(wait(Some("3"), body), Some(7));
        assert_eq!(wait(Some("Thu, 01 Jan 2026 00:00:20 GMT"), ""), Some(20));
        assert_eq!(wait(Some("Wed, 31 Dec 2025 00:00:20 GMT"), ""), None);
        assert_eq!(wait(Some("soon"), ""), None);
        assert_eq!(wait(Some("99999999999"), ""), Some(600));
    }

    #[test]
    fn a_body_that_is_no_status_still_gives_a_message() {
        let message = |body: &[u8]| Rejection::read(502, None, body, Timestamp::UNIX_EPOCH).message;
        assert_eq!(message(b"<html><h1>nginx</h1></html>"), "502 Bad Gateway");
        assert_eq!(message(b"no upstream\xff\n"), "502 Bad Gateway: no upstream\u{fffd}");
        assert_eq!(message(b"{}"), "502 Bad Gateway: {}");
    }
}
