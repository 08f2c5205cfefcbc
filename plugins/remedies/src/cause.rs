//! The answer to an error of the task's own, by its cause. Notes go into Events, so none quotes the log.

use std::time::Duration;

use retrial_strategy::{Answer, CannotGrow, Cause, Context, Failure, Limit, retry};

use crate::{Params, select_nodes};

/// The first and the longest wait of the built-in Job controller, so that by default a Job waits no longer than there.
const FIRST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// A heap that is still full with this many times the memory is taken to be fixed by a flag.
const HEAP_GROWTH: u64 = 4;
const HEAP_ADVICE: &str = "the heap flag must follow the memory: use RETRIAL_MEMORY_MB or -XX:MaxRAMPercentage";

/// A retry that may help, or else what would.
type Remedy = Result<Answer, String>;

pub(crate) fn answer(failure: &Failure, context: &Context, params: &Params) -> Answer {
    let remedy = match context.cause() {
        Some(Cause::Heap) => grow_heap(failure, context, params),
        Some(Cause::Memory) => grow(&Limit::Memory, "it ran out of memory", failure, context, params),
        Some(Cause::Disk) => grow(&Limit::Disk, "its disk was full", failure, context, params),
        Some(Cause::Transient) => Ok(wait(failure, context)),
        Some(Cause::Hardware) => Ok(elsewhere("the hardware failed", failure)),
        Some(Cause::GpuMemory) => move_to_larger_gpu(failure, params),
        Some(Cause::Shm) => {
            Err("/dev/shm was full, and more memory does not enlarge it: mount an emptyDir with `medium: Memory` there"
                .into())
        }
        Some(Cause::Time) => {
            Err("a time limit other than the task's own stopped it: raise that limit, or split the work".into())
        }
        _ => return params.other_error(),
    };
    // A Job's own limits may allow a retry, and no cause takes that away.
    remedy.unwrap_or_else(|advice| params.other_error().note(advice))
}

fn grow(limit: &Limit, what: &str, failure: &Failure, context: &Context, params: &Params) -> Remedy {
    // An answer sets the limits of the task's own container alone.
    if let Some(container) = &failure.container {
        return Err(format!("container `{container}` needs more {limit}, and only the task's own can be raised"));
    }
    match failure.resources.grown(limit, params.factor, context.ceilings()) {
        Ok(more) => Ok(retry().resources(more).note(what)),
        Err(CannotGrow::NotSet(_)) => {
            let in_a_pod = if *limit == Limit::Disk { "ephemeral-storage" } else { "memory" };
            Err(format!(
                "{what}, and it has no amount to raise: set `{limit}` in the task, or request `{in_a_pod}` in a Job"
            ))
        }
        Err(why) => Err(format!("{what}, and {why}")),
    }
}

fn grow_heap(failure: &Failure, context: &Context, params: &Params) -> Remedy {
    let past = context.history().iter().zip(context.past_causes());
    let full = past.filter(|(past, cause)| **cause == Some(Cause::Heap) && past.failure.container == failure.container);
    let least = full.filter_map(|(past, _)| past.failure.resources.memory).min();
    match least.zip(failure.resources.memory) {
        Some((least, now)) if now / HEAP_GROWTH >= least && failure.container.is_none() => Err(format!(
            "its heap was still full with {HEAP_GROWTH} times the memory; {HEAP_ADVICE}, or if it does, start with more"
        )),
        _ => {
            let grown = grow(&Limit::Memory, "its heap was full", failure, context, params);
            let answer = grown.map_err(|why| format!("{why}; {HEAP_ADVICE}"))?;
            Ok(answer.note(format!("its heap was full; {HEAP_ADVICE}")))
        }
    }
}

fn wait(failure: &Failure, context: &Context) -> Answer {
    // The fault may lie in the node's resolver, mount or link.
    let answer = elsewhere("a service or the network failed", failure);
    let growth = 2_u32.saturating_pow(failure.attempt.saturating_sub(1));
    let wait = FIRST_WAIT.saturating_mul(growth).min(LONGEST_WAIT);
    if wait > context.retry_delay() { answer.after(wait) } else { answer }
}

fn elsewhere(what: &str, failure: &Failure) -> Answer {
    match &failure.node {
        Some(node) => retry().avoid_node(node).note(format!("{what}; avoiding node {node}")),
        None => retry().note(what),
    }
}

fn move_to_larger_gpu(failure: &Failure, params: &Params) -> Remedy {
    const FULL: &str = "the GPU's memory was full";
    let Some(larger) = &params.larger_gpu else {
        return Err(format!(
            "{FULL}, and host memory does not help: use smaller batches, or a larger GPU (`largerGpu`)"
        ));
    };
    let moved = select_nodes(retry(), &larger.remove_node_selector, &larger.set_node_selector);
    if moved.changes.node_selector.iter().all(|(key, value)| failure.node_selector.get(key) == value.as_ref()) {
        return Err(format!("{FULL} on the nodes of `largerGpu` too: use smaller batches"));
    }
    Ok(moved.note(format!("{FULL}; moving to a larger GPU")))
}
