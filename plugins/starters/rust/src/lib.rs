//! Waits out a lost connection, moves an aborted launch to another node, and lets the run end on anything else.

use std::time::Duration;

use retrial_strategy::{Answer, Context, Failure, Limit, Result, Strategy, finish, ignore, retry, terminate};
use serde::Deserialize;

/// Linux's ECONNRESET, which some tools pass on as their exit status.
const CONNECTION_RESET: i32 = 104;

/// The task's `params`.
#[derive(Deserialize)]
struct Params {
    /// How often a lost connection is retried.
    patience: Option<u32>,
}

struct Triage;

impl Strategy for Triage {
    fn decide(failure: &Failure, context: &Context) -> Result<Answer> {
        if failure.limit == Some(Limit::Memory) && failure.container.is_none() {
            context.log(format!("{} ran out of memory on attempt {}", failure.task, failure.attempt));
            // `retryOn: OOMKilled` overrides this.
            return Ok(terminate());
        }

        let log = context.log_tail().unwrap_or_default();
        if failure.exit_status == Some(CONNECTION_RESET) || log.contains("Connection reset") {
            if failure.attempt > context.params::<Params>()?.patience.unwrap_or(3) {
                return Ok(ignore().note("the network stayed down"));
            }
            let wait = Duration::from_secs(10) * 2u32.saturating_pow(failure.attempt - 1);
            return Ok(retry().after(wait).note("a passing network error"));
        }

        Ok(match &failure.node {
            Some(node) if failure.aborted => retry().avoid_node(node),
            _ => finish(),
        })
    }
}

retrial_strategy::export!(Triage);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patience_says_when_a_lost_connection_is_given_up() {
        let context = Context::default().with_params(r#"{"patience": 1}"#);
        let answer = |attempt| Triage::decide(&Failure { attempt, ..Failure::exit(104) }, &context).unwrap();
        assert_eq!(answer(1), retry().after(Duration::from_secs(10)).note("a passing network error"));
        assert_eq!(answer(2), ignore().note("the network stayed down"));
    }
}
