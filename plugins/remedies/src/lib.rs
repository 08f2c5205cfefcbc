//! What `adaptive` answers to each failure. It exports no component, so that `rules` can link it too.

mod cause;
mod params;

pub use params::Params;
use retrial_strategy::{Answer, Cause, Class, Context, Failure, Limit, retry};

/// Proposes what is to follow a failure.
pub fn answer(failure: &Failure, context: &Context, params: &Params) -> Answer {
    match (failure.class, &failure.limit) {
        (Class::Infrastructure, _) => move_away(failure, params),
        (Class::Configuration, _) => params.give_up().note("the task cannot start as it is written"),
        (_, Some(limit)) if !is_wrong_guess(failure, context) => raise(limit, failure, context, params),
        _ => cause::answer(failure, context, params),
    }
}

/// Whether the limit was only inferred from exit status 137, and the log tells what else sent that SIGKILL: a scheduler
/// at its time limit, or a runtime with a full heap. Any other error in the log of a killed task was not its end.
fn is_wrong_guess(failure: &Failure, context: &Context) -> bool {
    failure.has_reason("OOMKilled(exit137)") && matches!(context.cause(), Some(Cause::Time | Cause::Heap))
}

fn raise(limit: &Limit, failure: &Failure, context: &Context, params: &Params) -> Answer {
    match &failure.container {
        None => match failure.resources.grown(limit, params.factor, context.ceilings()) {
            Ok(more) => retry().resources(more).note(format!("it passed its {limit} limit")),
            Err(why) => params.give_up().note(why),
        },
        Some(_) if params.retry_other_errors => retry(),
        // An answer sets the limits of the task's own container alone.
        Some(container) => {
            params.give_up().note(format!("container `{container}` passed its {limit} limit, which is not the task's"))
        }
    }
}

fn move_away(failure: &Failure, params: &Params) -> Answer {
    let mut answer = retry();
    if let Some(node) = &failure.node {
        answer = answer.avoid_node(node).note(format!("avoiding node {node}"));
    }
    if let Some(leave) = params.leave_spot.as_ref().filter(|leave| failure.aborts >= leave.after_aborts) {
        answer = select_nodes(answer, &leave.remove_node_selector, &leave.set_node_selector)
            .note(format!("keeping off spot nodes after abort {}", failure.aborts));
    }
    answer
}

fn select_nodes(answer: Answer, remove: &[String], set: &params::Labels) -> Answer {
    let answer = remove.iter().fold(answer, Answer::remove_node_selector);
    set.iter().fold(answer, |answer, (key, value)| answer.set_node_selector(key, &value.0))
}
