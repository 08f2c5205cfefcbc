//! The schema agrees with the reader.

use std::fs;

use boon::{Compiler, Schemas};
use serde_json::Value;

use crate::{
    harness::{Scratch, blocks, repository},
    manual::pages,
};

fn validator() -> impl Fn(&str) -> Result<(), String> {
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.add_resource("urn:tasks", Scratch::new().retrial(&["schema"]).finish().exits(0).json()).unwrap();
    let schema = compiler.compile("urn:tasks", &mut schemas).unwrap();
    move |text| {
        let file: Value = serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
        schemas.validate(&file, schema).map_err(|error| format!("{error:#}"))
    }
}

#[test]
fn every_task_file_of_the_tests_the_examples_and_the_manual_fits() {
    let folders = ["tests/cases", "examples", "examples/nextflow-port"].map(|folder| fs::read_dir(repository(folder)));
    let files = folders.into_iter().flat_map(Result::unwrap).map(|entry| entry.unwrap().path());
    let saved = files.filter_map(|file| fs::read_to_string(file).ok()).filter(|text| !text.contains("exit: 2"));
    let shown = pages().into_iter().flat_map(|page| blocks(&page, "yaml"));
    let texts: Vec<_> = saved.chain(shown).filter(|text| text.lines().any(|line| line == "tasks:")).collect();
    assert!(texts.len() > 30);
    let validate = validator();
    for text in texts {
        assert_eq!(validate(&text), Ok(()), "{text}");
    }
}

#[test]
fn a_wrong_outline_is_refused_by_both() {
    let (validate, scratch) = (validator(), Scratch::new());
    let of_a_task = [
        "memroy: 1Gi",
        "maxRetries: many",
        "maxRetries: -1",
        "onFault: explode",
        "env: [A]",
        "each: {sheet: a.csv}",
        "needs: [{partial: true}]",
        "resourceLimits: {gpu: 1}",
        "pod: {containers: []}",
    ];
    let of_the_file =
        ["backend: slurm", "backoff: {treshold: 1}", "defaults: {name: b}", "defaults: {command: ls}", "jobs: []"];
    let files = of_a_task.map(|key| format!("tasks: [{{name: a, script: exit 0, {key}}}]")).into_iter();
    let files = files.chain(of_the_file.map(|key| format!("tasks: [{{name: a, script: exit 0}}]\n{key}")));
    for file in files.chain(["tasks: []".into(), "tasks: [{script: exit 0}]".into()]) {
        assert!(validate(&file).is_err_and(|error| error.contains("jsonschema validation failed")), "{file}");
        scratch.run(&file).finish().exits(2);
    }
}
