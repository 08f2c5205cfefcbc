//! Write an error strategy for retrial: implement [`Strategy`], and name the type in [`export!`].
//!
//! ```
//! use retrial_strategy::{Answer, Context, Failure, Result, Strategy, finish, retry};
//!
//! struct Patient;
//!
//! impl Strategy for Patient {
//!     fn decide(failure: &Failure, _: &Context) -> Result<Answer> {
//!         Ok(if failure.exit_status == Some(104) { retry() } else { finish() })
//!     }
//! }
//!
//! retrial_strategy::export!(Patient);
//!
//! // A test needs no Wasm.
//! assert_eq!(Patient::decide(&Failure::exit(104), &Context::default()).unwrap(), retry());
//! ```

mod answer;
mod cause;
mod context;
mod failure;
mod resources;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod wasm;

pub use answer::{Action, Answer, Changes, Toleration, finish, ignore, retry, terminate};
pub use cause::Cause;
pub use context::Context;
pub use failure::{Class, Failure, Limit, PastFailure};
pub use resources::{CannotGrow, GIB, MIB, Resources};

/// Any error, or a text by `.into()`. The user sees it, and `onFault` answers in the strategy's place.
pub type Error = Box<dyn std::error::Error>;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error strategy. It has no state: each decision runs in a fresh instance.
pub trait Strategy {
    /// Proposes what is to follow a failure.
    fn decide(failure: &Failure, context: &Context) -> Result<Answer>;
}

/// Makes a type that implements [`Strategy`] the component's strategy. Write it once in a crate.
#[macro_export]
macro_rules! export {
    ($strategy:ty) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            type __Exported = $crate::wasm::Exported<$strategy>;
    $crate::wasm::bindings::export_component!(__Exported with_types_in $crate::wasm::bindings);
        };
        // Elsewhere nothing is exported, but the type must still be a strategy, and is no dead code.
        const _: fn(&$crate::Failure, &$crate::Context) -> $crate::Result<$crate::Answer> =
            <$strategy as $crate::Strategy>::decide;
    };
}
