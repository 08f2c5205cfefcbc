//! The conformance strategy. The task's name says what it is to do.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use retrial_strategy::{
    Answer, Context, Failure, GIB, Resources, Result, Strategy, Toleration, finish, ignore, retry, terminate,
};

struct Conformance;

impl Strategy for Conformance {
    fn decide(failure: &Failure, context: &Context) -> Result<Answer> {
        Ok(match failure.task.as_str() {
            "retry" => retry(),
            "ignore" => ignore().note("as asked"),
            "finish" => finish().note("as asked"),
            "terminate" => terminate().note("as asked"),
            "error" => return Err("no idea".into()),
            "panic" => panic!("out of ideas"),
            "extension" => retry().extension("colour", "blue"),
            // This target has no standard streams.
            "print" => {
                context.log("to stdout");
                context.log("to stderr");
                finish()
            }
            "cause" => {
                context.log(format!("cause {} line {}", or_dash(context.cause()), or_dash(context.cause_line())));
                for cause in context.past_causes() {
                    context.log(format!("past {}", or_dash(cause.as_ref())));
                }
                retry().after(context.retry_delay() + Duration::from_millis(1))
            }
            "change" => every_change(failure)?,
            _ => {
                describe(failure, context);
                finish()
            }
        })
    }
}

retrial_strategy::export!(Conformance);

fn every_change(failure: &Failure) -> Result<Answer> {
    let (value, effect) = (Some("yes".into()), Some("NoExecute".into()));
    Ok(retry()
        .note("all changes")
        .after(Duration::from_millis(1500))
        .memory(2 * failure.resources.memory.ok_or("the launch had no memory limit")?)
        .millicpus(2500)
        .disk(10 * GIB)
        .time(Duration::from_secs(7200))
        .resource("nvidia.com/gpu", 2)
        .set_node_selector("pool", "big")
        .remove_node_selector("spot")
        .tolerate(Toleration { value, effect, seconds: Some(60), ..Toleration::of("gpu") })
        .tolerate(Toleration::of("any"))
        .env("MODE", "säfe ✓")
        .avoid_node(failure.node.as_ref().ok_or("the launch had no node")?))
}

fn describe(failure: &Failure, context: &Context) {
    context.log(failure_line(failure));
    context.log(format!("params {}", context.params_json()));
    context.log(format!("labels {}", entries(context.labels())));
    context.log(format!("log-tail {}", or_dash(context.log_tail())));
    context.log(format!("retries-left {}", or_dash(context.retries_left())));
    context.log(format!("ceilings {}", resources(context.ceilings())));
    for past in context.history() {
        context.log(format!("past {} {}", format!("{:?}", past.action).to_lowercase(), or_dash(past.note.as_ref())));
        context.log(failure_line(&past.failure));
    }
}

fn failure_line(failure: &Failure) -> String {
    let fields = [
        ("exit", or_dash(failure.exit_status)),
        ("reason", or_dash(failure.termination_reason.as_ref())),
        ("aborted", failure.aborted.to_string()),
        ("attempt", failure.attempt.to_string()),
        ("class", format!("{:?}", failure.class).to_lowercase()),
        ("limit", or_dash(failure.limit.as_ref())),
        ("started", failure.started.to_string()),
        ("container", or_dash(failure.container.as_ref())),
        ("aborts", failure.aborts.to_string()),
        ("task", failure.task.clone()),
        ("group", failure.group.clone()),
        ("item", or_dash(failure.item.as_ref())),
        ("node", or_dash(failure.node.as_ref())),
        ("message", or_dash(failure.message.as_ref())),
        ("run-time-ms", or_dash(failure.run_time.map(|time| time.as_millis()))),
        ("resources", resources(&failure.resources)),
        ("selector", entries(&failure.node_selector)),
    ];
    format!("failure {}", fields.map(|(name, value)| format!("{name}={value}")).join(" "))
}

fn resources(of: &Resources) -> String {
    let time = or_dash(of.time.map(|time| time.as_millis()));
    [or_dash(of.memory), or_dash(of.millicpus), or_dash(of.disk), time, entries(&of.other)].join("/")
}

fn entries(map: &BTreeMap<String, impl Display>) -> String {
    format!("[{}]", map.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","))
}

fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}
