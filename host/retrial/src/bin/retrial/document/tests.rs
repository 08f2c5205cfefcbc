use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

fn data(bytes: impl Into<Vec<u8>>) -> Value {
    parse("f", bytes).unwrap_or_else(|error| panic!("{error}")).iter().map(Node::to_json).collect()
}

#[track_caller]
fn refused(bytes: impl Into<Vec<u8>>, line: usize, words: &str) {
    let error = parse("f", bytes).map(|documents| documents.len()).unwrap_err();
    assert!(error.message().contains(words), "{error}");
    assert_eq!(error.position().map(|(line, _)| line), Some(line), "{error}");
}

#[test]
fn every_encoding_and_line_end_gives_the_same_tree() {
    for text in ["name: Zoë\nscript: |\n  a\n  b\n", "{\n\t\"name\":\t\"Zoë\",\n\t\"script\": \"a\\nb\\n\"\n}\n"] {
        for text in ["\n", "\r\n", "\r"].map(|end| text.replace('\n', end)) {
            let marked = format!("\u{feff}{text}");
            let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<_>>();
            let files = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into(), text.into()];
            for file in files {
                assert_eq!(data(file.clone()), json!([{"name": "Zoë", "script": "a\nb\n"}]), "{file:?}");
            }
        }
    }
}

#[test]
fn no_encoding_is_guessed() {
    refused(b"a: 1\nb: Zo\xeb", 2, "save the file as UTF-8");
    refused("a: 1".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), 1, "save the file as UTF-8");
    refused(b"PK\x03\x04\x14\0", 1, "a workbook as \"CSV UTF-8\"");
}

#[test]
fn within_a_kubernetes_object_the_last_of_two_keys_wins() {
    assert_eq!(data("kind: Job\nlabels: {a: 1, b: 2, a: 3}"), json!([{"kind": "Job", "labels": {"a": 3, "b": 2}}]));
    // Two manifests with no `---` between them would lose the first.
    refused("kind: Job\nspec: 1\nkind: Job\nspec: 2", 3, "given twice");
    refused("tasks:\n- {a: 1, a: 2}", 2, "given twice");
}

#[test]
fn documents_are_read() {
    for (text, expected) in [
        ("", json!([])),
        ("// a: b\n{\"a\": \"//\" // c\n}", json!([{"a": "//"}])),
        ("---\n# nothing\n---\na: 1\n...\n---\nb: 2\n---\n", json!([{"a": 1}, {"b": 2}])),
        ("{\"a\": 1}\n{\"b\": [2,]}{\"c\": null}", json!([{"a": 1}, {"b": [2]}, {"c": null}])),
        ("{\"a\": 1}\n---\n{b: two} # flow", json!([{"a": 1}, {"b": "two"}])),
        (r#"{"a": "\ud83d\ude00 \" \/", "<<": "1"}"#, json!([{"a": "😀 \" /", "<<": "1"}])),
        ("[007, no, 8080, -1.5, 1e3, 0x1F, true, ~]", json!([["007", "no", 8080, -1.5, 1000.0, 31, true, null]])),
        (
            "['1', !!str 2, 123456789012345678901, nan, 1e999]",
            json!([["1", "2", "123456789012345678901", "nan", "1e999"]]),
        ),
        (
            "- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 3, <<: [*a, *b]}",
            json!([[{"x": 1, "y": 1}, {"y": 2, "z": 2}, {"x": 3, "y": 1, "z": 2}]]),
        ),
    ] {
        assert_eq!(data(text), expected, "{text}");
    }
}

#[test]
fn a_missing_value_has_no_spelling() {
    let documents = parse("f", "-\n- ~\n- null\n- ''\n").unwrap();
    let items = documents[0].list().unwrap().iter().map(|item| (item.text().unwrap(), item.is_null()));
    assert_eq!(items.collect::<Vec<_>>(), [("", true), ("~", true), ("null", true), ("", false)]);
}

#[test]
fn a_pod_has_text_where_it_means_text_and_kubectls_types_elsewhere() {
    let pod = "
metadata: {name: 007, labels: {a: no, b: 1.10, c: }, creationTimestamp: null}
spec:
  hostPID: yes
  nodeSelector: {spot: true}
  terminationGracePeriodSeconds: 1_000
  activeDeadlineSeconds: 30.0
  volumes: [{secret: {secretName: 123, defaultMode: 0755, optional: off}}]
  containers:
    - {args: [010, yes, ~], env: [{name: N, value: 1e3}], resources: {limits: {cpu: 0.10}}, newer: '5',
       restartPolicyRules: [{exitCodes: {operator: In, values: [42]}}]}
status: {conditions: [{status: True}], containerStatuses: [{user: {linux: {uid: 0}}}]}";
    let expected = json!({
        "metadata": {"name": "007", "labels": {"a": "no", "b": "1.10", "c": ""}, "creationTimestamp": null},
        "spec": {
            "hostPID": true, "nodeSelector": {"spot": "true"},
            "terminationGracePeriodSeconds": 1000, "activeDeadlineSeconds": 30,
            "volumes": [{"secret": {"secretName": "123", "defaultMode": 493, "optional": false}}],
            "containers": [{
                "args": ["010", "yes", "~"], "env": [{"name": "N", "value": "1e3"}],
                "resources": {"limits": {"cpu": "0.10"}}, "newer": "5",
                "restartPolicyRules": [{"exitCodes": {"operator": "In", "values": [42]}}],
            }],
        },
        "status": {"conditions": [{"status": "True"}], "containerStatuses": [{"user": {"linux": {"uid": 0}}}]},
    });
    assert_eq!(parse("f", pod).unwrap()[0].to_kubernetes_json(), expected);
}

#[test]
fn lists_of_objects_are_opened() {
    let documents = parse("f", "kind: list\nitems: [{n: 1}, {kind: PodList, items: [{n: 2}]}]\n---\n[{n: 3}]").unwrap();
    assert_eq!(objects(&documents).iter().map(Node::to_json).collect::<Value>(), json!([{"n": 1}, {"n": 2}, {"n": 3}]));
}

#[test]
fn faults_are_named_where_they_stand() {
    refused("a: 1\nb: 2\n'a': 3", 3, "`a` is given twice, first on line 1");
    refused("{\"a\": 1,\n\"a\": 2}", 2, "given twice");
    refused("```yaml\na: 1\n```", 1, "Markdown");
    refused("a: 1\nb:\u{a0}2\nc: 3", 2, "no-break spaces");
    refused("a:\n\tb: 1", 2, "indent with spaces");
    refused("a:\n\u{a0}\u{a0}b: 1", 2, "no-break spaces");
    refused("a: 1\nb: echo x: y", 2, "in quotes");
    refused("a: 1\nb: [align[item]]", 2, r#"["align[item]"]"#);
    refused("a: 1\nb: *.txt", 2, "begins with `*`");
    refused("a: 1\nb: \"C:\\data\"", 2, "backslash");
    refused("a: 1\nb: ! grep x", 2, "YAML tag");
    refused("a: 1\nb: {{ name }}", 2, "template");
    refused("a: &a\n  b: *a", 2, "its own anchor");
    refused("a: 1\n<<: 5", 2, "merges only maps");
    refused("{\"a\": 1,\n\"b\": [1, 2", 2, "cut short");
    refused("a: 1\nb: \0", 2, "not text");
    refused("$ kubectl get pod a -o yaml\nkind: Pod", 1, "is a command");
    refused("{{- if .Values.on }}\napiVersion: v1", 1, "helm template");
    refused(b"a: Zo\xc3\xab\nb: Zo\xeb", 2, "save the file as UTF-8");
}

#[test]
fn limits_hold() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(parse("f", nested(100)).is_ok());
    refused(nested(101), 1, "100 deep");
    refused(nested(100_000), 1, "100 deep");
    refused("- ".repeat(100_000), 1, "100 deep");
    refused(format!("a: &a {}\nb: [[*a]]", nested(98)), 2, "100 deep");
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(10));
    refused((1..30).map(level).fold("l0: &l0 x\n".to_owned(), |text, line| text + &line), 8, "the aliases stand for");
    refused(format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(6000)), 2, "the aliases stand for");
}

#[test]
fn a_file_beyond_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(65 << 20).unwrap();
    assert!(SourceFile::read(file.path()).err().unwrap().message().contains("larger than 64 MiB"));
}

#[test]
fn an_error_shows_its_line() {
    let error = parse("tasks.yaml", "é: 1\nü: [x, wrong]").unwrap()[0].get("ü").unwrap().list().unwrap()[1].error("no");
    let shown: Vec<_> = error.to_string().lines().map(|line| line.trim_end().to_owned()).collect();
    assert_eq!(shown, ["tasks.yaml:2:8: no", "  |", "2 | ü: [x, wrong]", "  |        ^^^^^"]);
}

#[test]
fn an_error_is_short_and_does_nothing_to_a_terminal() {
    let key = format!("\"\u{1b}[2J{}\"", "k".repeat(5000));
    let shown = parse("f", format!("{{{key}: 1, {key}: 2}}")).unwrap_err().to_string();
    assert!(shown.len() < 1500 && !shown.contains('\u{1b}'), "{shown}");
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<Vec<char>>().prop_map(|text| String::from_iter(text).into()),
    ];
    scalar.prop_recursive(4, 30, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::btree_map(".*", inner, 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn json_reads_as_it_was_written(value in any_json()) {
        let list = json!([value]);
        prop_assert_eq!(data(format!("{list}{list:#}")), json!([list, list]));
    }

    #[test]
    fn no_input_panics(
        bytes in prop::collection::vec(any::<u8>(), 0..40),
        text in r#"([\[\]{}:,"'\\#|>?é \t\n]|- |: |&a |\*a|<<|!!str |---|a|1|\u{feff}){0,24}"#,
    ) {
        for input in [bytes, format!("[{text}").into(), text.into()] {
            match parse("f", input) {
                Ok(documents) => documents.iter().for_each(|node| drop((node.to_json(), node.to_kubernetes_json()))),
                Err(error) => prop_assert!(error.to_string().starts_with('f')),
            }
        }
    }
}
