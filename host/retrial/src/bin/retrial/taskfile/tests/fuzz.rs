use std::collections::HashSet;

use retrial_core::{names::check_variable, text::printable};
use retrial_engine::backend::Launch;

use super::*;

const SAMPLES: [&str; 4] = [EXAMPLE, EXPORTED, tasks::PODS, manifests::JOB];

/// An error is safe for a terminal, and names a line and a column unless the file is empty.
fn is_told_well(error: &Error) -> bool {
    let told = error.to_string();
    let start = error.position().map_or("f is empty: ".into(), |(line, column)| format!("f:{line}:{column}: "));
    told.starts_with(&start) && told.lines().all(|line| printable(line) == line)
}

fn gives_pods_or_an_error(bytes: &[u8]) -> bool {
    let read = |source| from_source(&source, "/no-such-folder".into(), &Overrides::default());
    let file = match SourceFile::decode("f", bytes.into()).and_then(read) {
        Ok(file) => file,
        Err(error) => {
            assert!(is_told_well(&error), "{error}");
            return false;
        }
    };
    assert!(file.plan.graph.task_count() > 0);
    for group in file.plan.groups {
        let launch = Launch::first("pod", group);
        if let Ok(pod) = retrial_kubernetes::pod::build(&launch, "run") {
            assert!(pod["metadata"]["name"] == "pod" && pod["spec"]["restartPolicy"] == "Never", "{pod}");
        }
    }
    true
}

#[test]
fn any_text_gives_pods_or_an_error() {
    retrial_fuzz::texts(&SAMPLES, gives_pods_or_an_error);
}

#[test]
fn any_value_in_any_place_gives_pods_or_an_error() {
    let trees = SAMPLES.map(|sample| document::parse("f", sample).unwrap()[0].to_json());
    retrial_fuzz::trees(&trees, |tree| gives_pods_or_an_error(tree.to_string().as_bytes()));
}

#[test]
fn any_sheet_gives_named_items_or_an_error() {
    let samples =
        ["id,reads\na,\"x, y\"\nb,2\n", "A title\n\nid;b\n1;2\n3;4\n", "sep=|\nID|é\n# note\n7|\n", "id\na\nb\n"];
    retrial_fuzz::texts(&samples, |bytes| {
        let read = |key| items::sheet::items(&SourceFile::decode("f", bytes.into())?, key, &mut Warnings::default());
        let results = [read(None), read(Some("id"))];
        for result in &results {
            match result {
                Ok(items) => {
                    let names: HashSet<_> = items.iter().map(|item| item.name.as_str()).collect();
                    assert!(!items.is_empty() && names.len() == items.len() && !names.contains(""));
                    for (name, value) in items.iter().flat_map(|item| &item.variables) {
                        assert_eq!(check_variable(name, value), Ok(()));
                    }
                }
                Err(error) => assert!(is_told_well(error), "{error}"),
            }
        }
        results.iter().any(Result::is_ok)
    });
}
