//! Gives a task what it lacked: more of a resource, a wait or another node. The answers are those of [`remedies`].

#[cfg(test)]
mod tests;

use remedies::Params;
use retrial_strategy::{Answer, Context, Failure, Result, Strategy};

struct Adaptive;

impl Strategy for Adaptive {
    fn decide(failure: &Failure, context: &Context) -> Result<Answer> {
        let params = context.params::<Params>()?;
        params.check().map_err(|problem| format!("params.{problem}"))?;
        Ok(remedies::answer(failure, context, &params))
    }
}

retrial_strategy::export!(Adaptive);
