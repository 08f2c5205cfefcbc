//! The error strategy of nf-core's pipelines: retry what looks like a lack of resources, and otherwise finish.

use retrial_strategy::{Answer, Context, Failure, Result, Strategy, finish, retry};

struct NfCore;

impl Strategy for NfCore {
    fn decide(failure: &Failure, context: &Context) -> Result<Answer> {
        // No error, since a task may inherit params that are meant for another task's strategy.
        if context.params_json() != "{}" {
            context.log("nf-core takes no params, and ignores them; for other exit statuses use the strategy `rules`");
        }
        Ok(if matches!(failure.exit_status, Some(104 | 130..=145 | 175)) { retry() } else { finish() })
    }
}

retrial_strategy::export!(NfCore);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listed_statuses_are_retried_and_their_neighbours_are_not() {
        let answer = |status| NfCore::decide(&Failure::exit(status), &Context::default()).unwrap();
        assert_eq!([104, 130, 137, 145, 175].map(answer).to_vec(), vec![retry(); 5]);
        assert_eq!([0, 1, 103, 105, 129, 146, 174, 176].map(answer).to_vec(), vec![finish(); 8]);
    }

    #[test]
    fn a_task_with_no_exit_status_finishes() {
        let failure = Failure { exit_status: None, ..Failure::exit(0) };
        assert_eq!(NfCore::decide(&failure, &Context::default()).unwrap(), finish());
    }

    #[test]
    fn params_are_not_ignored_in_silence() {
        let context = Context::default().with_params(r#"{"exitStatus": 1}"#);
        assert_eq!(NfCore::decide(&Failure::exit(1), &context).unwrap(), finish());
        assert!(context.logged()[0].contains("takes no params"));
    }
}
