//! A strategy for the sandbox's tests. The task's name says what it is to do.

use std::time::Duration;

use retrial_strategy::{Answer, Context, Failure, GIB, Result, Strategy, Toleration, finish, ignore, retry, terminate};

struct Probe;

impl Strategy for Probe {
    fn decide(failure: &Failure, context: &Context) -> Result<Answer> {
        Ok(match failure.task.as_str() {
            "retry" => retry(),
            "ignore" => ignore(),
            "finish" => finish(),
            "terminate" => terminate(),
            "change" => every_change(),
            "cause" => {
                context.log(format!("{:?} {:?}", context.cause(), context.cause_line()));
                context.log(format!("{:?}", context.past_causes()));
                retry().after(context.retry_delay())
            }
            "no-memory" => retry().memory(0),
            "extension" => retry().extension("colour", "blue"),
            "spin" => loop {
                std::hint::spin_loop();
            },
            "error" => return Err("no idea".into()),
            "panic" => {
                (0..1000).for_each(|_| context.log("filling the log"));
                panic!("attempt {} was not foreseen", failure.attempt)
            }
            _ => describe(failure, context),
        })
    }
}

retrial_strategy::export!(Probe);

fn describe(failure: &Failure, context: &Context) -> Answer {
    context.log(format!("{failure:?}"));
    context.log(context.params_json());
    context.log(format!("{:?}", context.labels()));
    context.log(format!("{:?}", context.history()));
    context.log(format!("{:?}", context.log_tail().map(|log| (log.len(), log.lines().last()))));
    context.log(format!("{:?}", context.retries_left()));
    context.log(format!("{:?}", context.ceilings()));
    ignore()
}

fn every_change() -> Answer {
    let toleration = Toleration {
        key: "gpu".into(),
        value: Some("a100".into()),
        effect: Some("NoExecute".into()),
        seconds: Some(9),
    };
    retry()
        .after(Duration::from_millis(1500))
        .memory(5 * GIB)
        .millicpus(2500)
        .disk(7 * GIB)
        .time(Duration::from_secs(90))
        .resource("nvidia.com/gpu", 2)
        .set_node_selector("pool", "big")
        .remove_node_selector("spot")
        .tolerate(toleration)
        .env("MODE", "café")
        .avoid_node("node-1")
        .note("all of it")
}
