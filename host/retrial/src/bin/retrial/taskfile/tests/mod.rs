mod fuzz;
mod manifests;
mod sheets;
mod tasks;

use retrial_engine::plan::Group;

use super::*;

const EXAMPLE: &str = include_str!("example.yaml");
const EXPORTED: &str = include_str!("exported.yaml");

fn try_with(text: &str, overrides: &Overrides) -> Result<TaskFile, Error> {
    from_source(&SourceFile::decode("f", text.into())?, "/work".into(), overrides)
}

#[track_caller]
fn file(text: &str) -> TaskFile {
    try_with(text, &Overrides::default()).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn group(text: &str) -> Arc<Group> {
    file(text).plan.groups.remove(0)
}

/// The text is refused, with these words, at the place that `‸` marks.
#[track_caller]
fn refused(marked: &str, words: &str) {
    let before = marked.split_once('‸').expect("a mark").0;
    let position = (before.split('\n').count(), before.rsplit('\n').next().unwrap().chars().count() + 1);
    let error = try_with(&marked.replace('‸', ""), &Overrides::default()).unwrap_err();
    assert!(error.message().contains(words) && error.position() == Some(position), "{marked}\n{error}");
}

/// There is one warning for each of these words, in this order.
#[track_caller]
fn warned(file: &TaskFile, words: &[&str]) {
    let all_match = file.warnings.iter().zip(words).all(|(warning, words)| warning.contains(words));
    assert!(all_match && file.warnings.len() == words.len(), "{:#?}", file.warnings);
}

fn pairs<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Vec<String> {
    pairs.into_iter().map(|(key, value)| format!("{key}={value}")).collect()
}

#[test]
fn the_manual_has_every_key_and_the_schema_describes_it() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tasks/task-file.md")).unwrap();
    let schema = schema();
    let task = &schema["definitions"]["task"];
    let [need, sheet, limits] = ["needs/anyOf/0/anyOf/1", "each/anyOf/1", "resourceLimits"]
        .map(|pointer| task.pointer(&format!("/properties/{pointer}")).unwrap());
    for object in [&schema, &schema["properties"]["backoff"], task, need, sheet, limits] {
        for (key, property) in object["properties"].as_object().unwrap() {
            assert!(manual.contains(&format!("`{key}`")) && property["description"] != "", "{key}");
        }
    }
}
