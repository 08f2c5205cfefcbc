//! Files as people save them, and input that is wrong. Mistakes within a task file are in `tests/cases`.

use serde_json::json;

use crate::harness::Scratch;

#[test]
fn a_task_file_is_read_however_it_was_saved() {
    let yaml = "tasks:\n  - name: greet\n    script: |\n      echo grüß\n      echo dich\n";
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let files = [
        ("plain.yml", yaml.as_bytes().to_vec()),
        ("notepad.yaml", windows.as_bytes().to_vec()),
        ("powershell.yaml", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("tabs.json", "{\n\t\"tasks\": [{\"name\": \"greet\", \"script\": \"echo grüß\\necho dich\"}]\n}".into()),
    ];
    for (name, content) in files {
        let scratch = Scratch::new();
        let run = scratch.run_file(scratch.write(name, content)).finish();
        assert_eq!(scratch.log(&run.exits(0).launches("greet")[0]), "grüß\ndich\n", "{name}");
    }
}

#[test]
fn paths_are_relative_to_the_task_file() {
    let scratch = Scratch::new();
    scratch.write("my work/samples.csv", "sample\nliver\n");
    scratch.write("my work/liver.txt", "reads\n");
    let tasks = "tasks: [{name: show, each: {csv: samples.csv, key: sample}, script: cat $sample.txt}]";
    scratch.write("my work/tasks.yaml", tasks);
    let run = scratch.run_file("my work/tasks.yaml").finish();
    assert_eq!(scratch.log(&run.exits(0).launches("show[liver]")[0]), "reads\n");
}

#[test]
fn every_row_of_a_sheet_of_one_column_is_a_task() {
    let scratch = Scratch::new();
    scratch.write("regions.csv", "region\nchr1|100\nchr2|200\n");
    let run = scratch.run("tasks: [{name: call, each: {csv: regions.csv}, script: echo $region}]").finish();
    for region in ["chr1|100", "chr2|200"] {
        assert_eq!(scratch.log(&run.exits(0).launches(&format!("call[{region}]"))[0]), format!("{region}\n"));
    }
}

#[test]
fn the_backend_flag_wins_over_the_file() {
    let scratch = Scratch::new();
    let tasks = "backend: kubernetes\ntasks: [{name: a, image: busybox:1.36, script: 'true'}]";
    scratch.run(tasks).finish().exits(2).says("kubeconfig");
    scratch.run(tasks).args(["--backend", "local"]).finish().exits(0).has_task("a", json!({"status": "succeeded"}));
}

#[test]
fn a_file_that_is_missing_empty_or_not_yaml_is_named() {
    let scratch = Scratch::new();
    scratch.run_file("absent.yaml").finish().exits(2).says("absent.yaml");
    scratch.run("").finish().exits(2).says("tasks.yaml");
    scratch.run("tasks:\n  - name: a\n    script: 'open\n").finish().exits(2).says("tasks.yaml:");
}

#[test]
fn a_manifest_of_another_kind_is_refused_with_the_kinds_that_run() {
    let manifest = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}";
    Scratch::new().run(manifest).finish().exits(2).says("Deployment").says("Pod").says("Job");
}

#[test]
fn a_wrong_component_is_refused_before_any_task_starts() {
    let files: [(&[u8], &str); 3] = [
        (b"fn decide() {}", "WebAssembly"),
        (b"\0asm\x01\0\0\0", "module"),
        (b"\0asm\x0d\0\x01\0", "retrial:strategy"),
    ];
    for (content, cause) in files {
        let scratch = Scratch::new();
        scratch.write("wrong.wasm", content);
        let tasks =
            "tasks: [{name: a, script: touch ran}, {name: b, needs: [a], script: 'true', strategy: ./wrong.wasm}]";
        scratch.run(tasks).finish().exits(2).says("wrong.wasm").says(cause);
        assert!(!scratch.path("ran").exists());
    }
}

#[test]
fn a_bad_flag_is_a_usage_error() {
    for (flag, value) in [("--parallel", "0"), ("--backend", "slurm")] {
        Scratch::new().run("tasks: [{name: a, script: 'true'}]").args([flag, value]).finish().exits(2).says(flag);
    }
}
