//! The types that a setting can have.

use std::time::Duration;

use super::parse;
use crate::{answer::Action, setup::Resources};

/// One setting, whose value goes into a `T`.
pub struct Setting<T> {
    /// Its key.
    pub name: &'static str,
    /// One sentence, with no full stop.
    pub help: &'static str,
    /// What `kubectl explain` adds to the help, such as the default in an ErrorStrategy.
    pub for_jobs: &'static str,
    /// Its type, and where its value goes.
    pub field: Field<T>,
}

/// The shape of a setting's value, with the function that stores it.
pub enum Field<T> {
    /// A single value.
    One(Scalar<T>),
    /// A list of termination reasons. The function takes each item.
    Reasons(fn(&mut T, &str)),
    /// A map of resources to amounts, each of which [`parse::amount`] reads.
    Limits(fn(&mut T) -> &mut Resources),
    /// Any data.
    Data(fn(&mut T, serde_json::Value)),
}

/// The type of a single value, with the function that stores it.
pub enum Scalar<T> {
    /// True or false.
    Flag(fn(&mut T, bool)),
    /// A whole number from 0.
    Whole(fn(&mut T, u32)),
    /// A number from 0 to 1.
    Share(fn(&mut T, f64)),
    /// A duration that may be zero.
    Wait(fn(&mut T, Duration)),
    /// A duration above zero.
    Period(fn(&mut T, Duration)),
    /// One of the four actions.
    AnyAction(fn(&mut T, Action)),
    /// An action other than `retry`.
    FinalAction(fn(&mut T, Action)),
}

impl<T> Scalar<T> {
    /// Parses the text and stores its value. The error says what is wrong, and the cure.
    pub fn read(&self, text: &str, into: &mut T) -> Result<(), String> {
        match self {
            Self::Flag(set) => set(into, parse::flag(text)?),
            Self::Whole(set) => set(into, parse::whole(text)?),
            Self::Share(set) => set(into, parse::share(text)?),
            Self::Wait(set) => set(into, parse::wait(text)?),
            Self::Period(set) => set(into, parse::period(text)?),
            Self::AnyAction(set) => set(into, parse::value(text)?),
            Self::FinalAction(set) => set(into, parse::final_action(text)?),
        }
        Ok(())
    }
}
