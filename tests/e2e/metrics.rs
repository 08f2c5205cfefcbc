//! `run --metrics-addr`, on the local backend. `backoff` has the causes that need a cluster.

use std::net::TcpListener;

use crate::harness::{GATE, Scratch};

#[test]
fn failures_decisions_faults_and_backoff_are_counted() {
    let scratch = Scratch::new();
    let faulty = crate::harness::probe();
    let tasks = format!(
        r#"
backoff: {{threshold: 1, initialDelay: 50ms, jitter: 0}}
tasks:
  - {{name: missing, count: 2, command: [no-such-program], strategy: ignore}}
  - name: error
    needs: {{task: missing, partial: true}}
    script: test $RETRIAL_ATTEMPT = 2 || exit 137
    retryOn: OOMKilled(exit137)
    {faulty}
  - name: last
    needs: error
    script: {GATE}
"#
    );
    let mut run = scratch.run(&tasks).args(["--metrics-addr", "127.0.0.1:0"]).start();
    run.wait_to_say("Task `error` succeeded");
    let metrics = run.wait_for("the last task to run", |run| {
        Some(run.metrics())
            .filter(|text| text.contains("{state=\"running\"} 1") && text.contains("{state=\"succeeded\"} 1"))
    });
    for line in [
        r#"retrial_failures_total{class="configuration",reason="StartError"} 2"#,
        r#"retrial_failures_total{class="application",reason="OOMKilled(exit137)"} 1"#,
        r#"retrial_decisions_total{action="ignore",rule="strategy"} 2"#,
        r#"retrial_decisions_total{action="retry",rule="retryOn"} 1"#,
        r#"retrial_strategy_faults_total{kind="error"} 1"#,
        r#"retrial_backoff_startup_failures_total{cause="notStarted"} 2"#,
        r#"retrial_tasks{state="ignored"} 2"#,
        "retrial_decision_duration_seconds_count 3",
        "retrial_backoff_entries_total 1",
        "retrial_backoff_exits_total 1",
        "retrial_backoff_active 0",
    ] {
        assert!(metrics.lines().any(|seen| seen == line), "no {line} in\n{metrics}");
    }
    scratch.open_gate(&mut run);
    run.finish().exits(0).says("Entering Backoff").says("the next goes in 100ms").says("Leaving Backoff");
}

#[test]
fn a_port_that_is_taken_is_refused_before_any_task_starts() {
    let (scratch, taken) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let run = scratch.run("tasks: [{name: a, script: touch ran}]");
    run.args(["--metrics-addr", &taken.local_addr().unwrap().to_string()]).finish().exits(2).says("--metrics-addr");
    assert!(!scratch.path("ran").exists());
}
