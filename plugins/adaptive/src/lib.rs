//! Grows the limit that a task passed, steers it away from nodes that abort it, and gives up on other errors.

mod params;
#[cfg(test)]
mod tests;

use params::{LeaveSpot, Params};
use retrial_strategy::{Answer, Class, Context, Failure, Limit, Result, Strategy, retry};

struct Adaptive;

impl Strategy for Adaptive {
    fn decide(failure: &Failure, context: &Context) -> Result<Answer> {
        let params = context.params::<Params>()?.checked()?;
        Ok(match (failure.class, &failure.limit, &failure.container) {
            (Class::Infrastructure, ..) => move_away(failure, params.leave_spot),
            (Class::Configuration, ..) => params.give_up().note("the task cannot start as it is written"),
            (_, Some(limit), None) => grow(limit, failure, context, &params),
            _ if params.retry_other_errors => retry(),
            // An answer sets the limits of the task's own container alone.
            (_, Some(limit), Some(container)) => params
                .give_up()
                .note(format!("container `{container}` passed its {limit} limit, which is not the task's")),
            (_, None, _) => params.give_up(),
        })
    }
}

retrial_strategy::export!(Adaptive);

fn grow(limit: &Limit, failure: &Failure, context: &Context, params: &Params) -> Answer {
    match failure.resources.grown(limit, params.factor, context.ceilings()) {
        Ok(more) => retry().resources(more).note(format!("it passed its {limit} limit")),
        Err(why) => params.give_up().note(why),
    }
}

fn move_away(failure: &Failure, leave_spot: Option<LeaveSpot>) -> Answer {
    let mut answer = retry();
    if let Some(node) = &failure.node {
        answer = answer.avoid_node(node).note(format!("avoiding node {node}"));
    }
    if let Some(leave) = leave_spot.filter(|leave| failure.aborts >= leave.after_aborts) {
        answer = leave.remove_node_selector.into_iter().fold(answer, Answer::remove_node_selector);
        for (key, value) in leave.set_node_selector {
            answer = answer.set_node_selector(key, value.0);
        }
        answer = answer.note(format!("keeping off spot nodes after abort {}", failure.aborts));
    }
    answer
}
