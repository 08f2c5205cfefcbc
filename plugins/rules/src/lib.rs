//! Ordered rules from `params` over the exit status, the reason, the cause and the log. The first that applies answers.

mod pattern;
mod rule;
#[cfg(test)]
mod tests;
mod values;

use retrial_strategy::{Action, Answer, Context, Failure, Result, Strategy};
use rule::Rule;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with a list of `rules`")]
struct Params {
    rules: Vec<Rule>,
    otherwise: Option<Otherwise>,
    adaptive: Option<remedies::Params>,
}

/// What answers if no rule does.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Otherwise {
    Retry,
    Ignore,
    Finish,
    Terminate,
    Adaptive,
}

struct Rules;

impl Strategy for Rules {
    fn decide(failure: &Failure, context: &Context) -> Result<Answer> {
        let Params { rules, otherwise, adaptive } = context.params()?;
        // All are checked first, so that a mistake shows at the first failure and not at some rare one.
        for (index, rule) in rules.iter().enumerate() {
            rule.check().map_err(|problem| format!("params.rules[{index}]: {problem}"))?;
        }
        if let Some(adaptive) = &adaptive {
            if otherwise != Some(Otherwise::Adaptive) {
                return Err("params.adaptive: it needs `otherwise: adaptive`".into());
            }
            adaptive.check().map_err(|problem| format!("params.adaptive.{problem}"))?;
        }
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.matches(failure, context)) {
            match rule.answer(failure, context) {
                Ok(answer) => return Ok(answer.note(rule.note.clone().unwrap_or(format!("rules[{index}] matched")))),
                Err(why) => context.log(format!("rules[{index}] is passed over: {why}")),
            }
        }
        let answer = Answer::from(match otherwise {
            Some(Otherwise::Retry) => Action::Retry,
            Some(Otherwise::Ignore) => Action::Ignore,
            Some(Otherwise::Finish) => Action::Finish,
            Some(Otherwise::Terminate) | None => Action::Terminate,
            Some(Otherwise::Adaptive) => return Ok(remedies::answer(failure, context, &adaptive.unwrap_or_default())),
        });
        // The host retries an aborted launch by itself, and that needs no excuse.
        Ok(if failure.aborted { answer } else { answer.note("no rule applies") })
    }
}

retrial_strategy::export!(Rules);
