//! Turns the error that ended a call into a `Fault`.

use retrial_core::{
    answer::{Fault, FaultKind},
    units::duration,
};
use wasmtime::Trap;

use crate::{
    limits::Limits,
    log::{Log, one_line},
};

/// The strategy called `exit`.
#[derive(Debug, thiserror::Error)]
#[error("exit with status {0}")]
pub(crate) struct Exit(pub(crate) u8);

/// Ends a call that passed a limit which the host itself counts.
#[derive(Debug, thiserror::Error)]
#[error("passed the {} limit", .0.name())]
pub(crate) struct Exceeded(pub(crate) FaultKind);

pub(crate) fn explain(error: &wasmtime::Error, limits: &Limits, log: &Log) -> Fault {
    let kind = kind_of(error);
    let message = match kind {
        FaultKind::Fuel => format!("it used up its {} units of fuel", limits.fuel),
        FaultKind::Time => format!("it ran for longer than {}", duration::show(limits.time)),
        FaultKind::Memory => format!("it asked for more than {} of memory", limits.memory),
        FaultKind::Table => format!("it asked for more than {} table elements", limits.table_elements),
        FaultKind::Stack => format!("its calls nested deeper than a stack of {} allows", limits.stack),
        FaultKind::AnswerSize => {
            format!("its answer, or what it logged, printed or asked for at once, is over {}", limits.answer_size)
        }
        FaultKind::Handles => format!("it held more than {} handles", limits.handles),
        _ => crash(error, log),
    };
    Fault::new(kind, message)
}

fn crash(error: &wasmtime::Error, log: &Log) -> String {
    let cause = one_line(&error.root_cause().to_string());
    match (error.downcast_ref(), log.crash_message()) {
        (Some(Exit(status)), Some(message)) => format!("it exited with status {status} after logging: {message}"),
        (Some(Exit(status)), None) => format!("it exited with status {status} instead of answering"),
        // Every language aborts with this trap, so naming it adds nothing to the strategy's message.
        (None, Some(message)) if error.downcast_ref() == Some(&Trap::UnreachableCodeReached) => {
            format!("it crashed after logging: {message}")
        }
        (None, Some(message)) => format!("it crashed after logging: {message} [{cause}]"),
        (None, None) => format!("it crashed: {cause}"),
    }
}

fn kind_of(error: &wasmtime::Error) -> FaultKind {
    if let Some(Exceeded(kind)) = error.downcast_ref() {
        return *kind;
    }
    match error.downcast_ref() {
        Some(Trap::OutOfFuel) => FaultKind::Fuel,
        Some(Trap::Interrupt) => FaultKind::Time,
        Some(Trap::StackOverflow) => FaultKind::Stack,
        // Wasmtime keeps these errors' types private, so their text is matched. Tests fail if it changes.
        None if error.root_cause().to_string().contains("store handle limit exceeded") => FaultKind::Handles,
        None if error.root_cause().to_string().contains("fuel allocated for hostcalls") => FaultKind::AnswerSize,
        _ => FaultKind::Trap,
    }
}
