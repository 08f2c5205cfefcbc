//! A platform that runs its tenants' strategies: `cargo run -p retrial-embedding-example`.

use std::{
    env,
    error::Error,
    process::ExitCode,
    time::{Duration, Instant},
};

use retrial::{
    Action, Bytes, Compiler, Config, Host, Source,
    backoff::{self, Backoff, Transition},
};
use serde_json::json;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    // A component that is costly to compile cannot harm the platform. On Linux the default does the same by itself.
    if env::args().nth(1).as_deref() == Some("compile-helper") {
        return Ok(retrial::compile_helper());
    }
    let mut config = Config::default();
    config.sandbox.compiler = Compiler::Helper(vec![env::current_exe()?.into(), "compile-helper".into()]);
    config.sandbox.limits.time = Duration::from_secs(2);

    tokio::runtime::Runtime::new()?.block_on(decide_for_a_tenant(&Host::new(config)?))?;
    slow_down()?;
    Ok(ExitCode::SUCCESS)
}

async fn decide_for_a_tenant(host: &Host) -> Result<(), Box<dyn Error>> {
    let uploaded = include_bytes!("../../triage.wasm").to_vec();
    let strategy = host.register("genomics", Source::Bytes(uploaded)).await?;

    // Any type that serialises as a pod will do, such as k8s-openapi's.
    let pod = json!({
        "metadata": {"name": "align"},
        "spec": {"containers": [{"name": "main", "resources": {"limits": {"memory": "1Gi"}}}]},
        "status": {"phase": "Failed", "containerStatuses": [{"name": "main", "state": {"terminated": {
            "reason": "OOMKilled", "exitCode": 137, "startedAt": "2026-01-01T00:00:00Z"
        }}}]},
    });
    let mut case = retrial::classify(&pod, None)?.case().ok_or("the pod has not failed")?;
    case.policy.resource_limits.memory = Some(Bytes::mebibytes(1536));
    println!("first strategy: {}", strategy.decide(case.clone()).await.decision.action);

    strategy.swap(Source::Shipped("adaptive".into())).await?;
    let decision = strategy.decide(case.clone()).await.decision;
    // The next failure's case starts from this, which carries the attempt, the resources and the history.
    let standing = case.standing_after(&decision).ok_or("there is no retry")?;
    println!("second strategy: {} as attempt {} with {}", Action::Retry, standing.attempt, standing.setup.resources);
    Ok(())
}

/// Every create asks the tenant's controller first, and tells it what became of the pod.
fn slow_down() -> Result<(), Box<dyn Error>> {
    let (mut backoff, now) = (Backoff::new(backoff::Config::default(), 1), Instant::now());
    let mut failures = 0;
    let next_at = loop {
        match backoff.request(now) {
            Ok(mut request) => _ = backoff.on_startup_failure(now, &mut request),
            Err(at) => break at,
        }
        failures += 1;
    };
    println!("in Backoff after {failures} pods failed to start");

    let mut request = backoff.request(next_at).map_err(|_| "the wait is not over")?;
    if backoff.on_started(&mut request) == Some(Transition::Left) {
        println!("back to normal after one started");
    }
    Ok(())
}
