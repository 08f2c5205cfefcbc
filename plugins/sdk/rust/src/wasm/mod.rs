//! The component's side of the WIT interface. It is public only for [`export!`](crate::export).

mod heap;
pub(crate) mod host;
mod inputs;
mod outputs;

use std::{marker::PhantomData, panic};

use bindings::{exports::retrial::strategy::strategy::Guest, retrial::strategy::types};

use crate::{Context, Error, Strategy};

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "error-strategy",
        pub_export_macro: true,
        export_macro_name: "export_component",
    });
}

/// A strategy in the shape that the bindings export.
pub struct Exported<S>(PhantomData<S>);

impl<S: Strategy> Guest for Exported<S> {
    fn decide(failure: types::Failure) -> Result<types::Answer, String> {
        // A panic ends in a trap, which has no message: the host reports the last one logged.
        panic::set_hook(Box::new(|panic| host::log(&panic.to_string().replacen(":\n", ": ", 1))));
        S::decide(&inputs::failure(failure), &Context::default()).map(outputs::answer).map_err(with_causes)
    }
}

fn with_causes(error: Error) -> String {
    let chain = std::iter::successors(Some(&*error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
