//! Programs that use retrial as a library, and the limits that the command passes to it.

use serde_json::json;

use crate::harness::{Scratch, binary, probe};

#[test]
fn the_embedding_example_registers_swaps_decides_and_backs_off() {
    let example = Scratch::new().program(binary().with_file_name("retrial-embedding-example")).finish();
    let expected = "first strategy: terminate\n\
                    second strategy: retry as attempt 2 with memory 1536Mi\n\
                    in Backoff after 6 pods failed to start\n\
                    back to normal after one started\n";
    assert_eq!(example.exits(0).stdout, expected);
}

#[test]
fn a_limit_is_set_by_flag_or_by_variable_and_a_misspelt_one_is_refused() {
    let scratch = Scratch::new();
    let spin = || scratch.run(&format!("tasks:\n- name: spin\n  script: exit 1\n  onFault: ignore\n  {}", probe()));
    let faulted = |kind: &str| json!({"status": "ignored", "launches": [{"strategy": {"fault": {"kind": kind}}}]});
    spin().args(["--strategy-limit", "fuel=1_000_000,time=1h"]).finish().exits(0).has_task("spin", faulted("fuel"));
    let by_clock = spin().env("RETRIAL_STRATEGY_LIMITS", "fuel=1_000_000_000_000_000,time=100ms").finish();
    by_clock.exits(0).has_task("spin", faulted("time"));
    spin().args(["--strategy-limit", "memroy=1Gi"]).finish().exits(2).says("did you mean `memory`?");
}

#[test]
fn a_password_in_a_reference_is_refused_and_not_shown() {
    let scratch = Scratch::new();
    let run = scratch.run("tasks: [{name: a, script: exit 1}]").args(["--strategy", "oci://me:se/cr@et@127.0.0.1:1/a"]);
    run.finish().exits(2).says("`oci://…@127.0.0.1:1/a`").never_says("se/cr");
}
