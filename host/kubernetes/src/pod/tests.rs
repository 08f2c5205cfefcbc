use std::{sync::Arc, time::Duration};

use retrial_core::{
    setup::{Setup, Toleration},
    units::{Bytes, Cpus},
};

use super::*;
use crate::observe::TIME_ANNOTATION;

fn program(words: &[&str]) -> Group {
    let command = Command::Program(words.iter().map(ToString::to_string).collect());
    Group { name: "align".into(), image: Some("busybox".into()), command, ..Group::default() }
}

fn manifest(pod: Value) -> Group {
    Group { name: "align".into(), setup: setup_of_json(&pod, None).unwrap().into(), pod: Some(pod), ..Group::default() }
}

fn with_resources(resources: Value) -> Group {
    manifest(json!({"spec": {"containers": [{"name": "work", "image": "i", "resources": resources}]}}))
}

fn try_build(group: Group, change: impl FnOnce(&mut Setup)) -> Result<Value, Error> {
    let mut setup = (*group.setup).clone();
    change(&mut setup);
    build(&Launch { attempt: 2, setup, ..Launch::first("align-1", Arc::new(group)) }, "r1")
}

fn built(group: Group, change: impl FnOnce(&mut Setup)) -> Value {
    try_build(group, change).unwrap()
}

fn first(pod: &Value) -> &Value {
    &pod["spec"]["containers"][0]
}

#[test]
fn a_pod_names_its_run_task_and_attempt_and_never_restarts() {
    let pod = built(Group { labels: Arc::new([("team".into(), "lab".into())].into()), ..program(&["true"]) }, |_| ());
    assert_eq!(pod["metadata"]["name"], "align-1");
    assert_eq!(pod["metadata"]["labels"], json!({"retrial.dev/run": "r1", "team": "lab"}));
    assert_eq!(pod["metadata"]["annotations"][TASK_ANNOTATION], "align");
    assert_eq!(pod["metadata"]["annotations"][ATTEMPT_ANNOTATION], "2");
    assert_eq!(pod["spec"]["restartPolicy"], "Never");
    assert_eq!((&first(&pod)["name"], &first(&pod)["image"]), (&json!("main"), &json!("busybox")));
}

#[test]
fn our_text_is_shielded_from_expansion_and_a_manifests_is_not() {
    let pod = built(program(&["echo", "$(HOME) $$"]), |_| ());
    assert_eq!(first(&pod)["command"], json!(["echo", "$$(HOME) $$$$"]));

    let env = json!([{"name": "A", "valueFrom": {}}, {"name": "B", "value": "$(A)"}]);
    let group = manifest(json!({"spec": {"containers": [{"name": "w", "image": "i", "args": ["$(B)"], "env": env}]}}));
    let pod = built(group, |setup| setup.env = [("A".into(), "$(X)".into())].into());
    let mut variables = first(&pod)["env"].as_array().unwrap().clone();
    variables.retain(|variable| !variable["name"].as_str().unwrap().starts_with("RETRIAL_"));
    assert_eq!(json!(variables), json!([{"name": "A", "value": "$$(X)"}, {"name": "B", "value": "$(A)"}]));
    assert_eq!(first(&pod)["args"], json!(["$(B)"]));
}

#[test]
fn a_script_travels_unchanged_in_an_annotation() {
    let script = "#!/bin/bash\necho $(date) $$\n";
    let pod = built(Group { command: Command::Script(script.into()), ..program(&[]) }, |_| ());
    assert_eq!(pod["metadata"]["annotations"][SCRIPT_ANNOTATION], script);
    assert_eq!(first(&pod)["command"], json!(["/bin/bash", "/retrial/script"]));
    assert_eq!(first(&pod)["volumeMounts"][0]["name"], pod["spec"]["volumes"][0]["name"]);

    let long = Group { command: Command::Script("#".repeat(LONGEST_SCRIPT + 1)), ..program(&[]) };
    assert_eq!(try_build(long, |_| ()), Err(Error::ScriptTooLong));
}

#[test]
fn unknown_fields_survive_and_the_identity_of_an_exported_pod_does_not() {
    let metadata = json!({"name": "old", "uid": "u", "resourceVersion": "7", "finalizers": ["f"], "namespace": "n"});
    let spec = json!({"novelty": 1, "restartPolicy": "Always", "containers": [{"name": "w", "image": "i", "new": 2}]});
    let pod = built(manifest(json!({"metadata": metadata, "spec": spec, "status": {"phase": "Failed"}})), |_| ());
    assert_eq!((&pod["spec"]["novelty"], &first(&pod)["new"], pod.get("status")), (&json!(1), &json!(2), None));
    let mut fields: Vec<_> = pod["metadata"].as_object().unwrap().keys().collect();
    fields.sort();
    assert_eq!(fields, ["annotations", "labels", "name"]);
}

#[test]
fn a_pods_setup_is_its_limits_and_its_cpu_request() {
    let limits = json!({"cpu": 4, "memory": "2Gi", "nvidia.com/gpu": 1});
    let setup =
        with_resources(json!({"requests": {"cpu": 0.5, "memory": "1Gi", "ephemeral-storage": "1G"}, "limits": limits}))
            .setup;
    assert_eq!(setup.resources.to_string(), "memory 2Gi, cpus 500m, disk 1G, nvidia.com/gpu 1");

    let typed = json!({"spec": {"activeDeadlineSeconds": 9, "nodeSelector": {"a": "b"}, "containers": []}});
    let setup = setup_of(&serde_json::from_value(typed).unwrap(), None);
    assert_eq!((setup.resources.time, setup.node_selector["a"].as_str()), (Some(Duration::from_secs(9)), "b"));
}

#[test]
fn a_resource_is_written_only_where_it_changed() {
    let resources = json!({"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "2Gi"}});
    let after = |change: fn(&mut Setup)| first(&built(with_resources(resources.clone()), change))["resources"].clone();
    assert_eq!(after(|_| ()), resources);
    assert_eq!(
        after(|setup| setup.resources.memory = Some(Bytes(4 << 30))),
        json!({"requests": {"cpu": "1", "memory": "2Gi"}, "limits": {"cpu": "2", "memory": "4Gi"}})
    );
    assert_eq!(
        after(|setup| setup.resources.cpus = Some(Cpus(1500))),
        json!({"requests": {"cpu": "1500m", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "2Gi"}})
    );
    assert_eq!(after(|setup| setup.resources.cpus = Some(Cpus(3000)))["limits"]["cpu"], "3");
    let fresh = built(program(&["true"]), |setup| setup.resources.cpus = Some(Cpus(2000)));
    assert_eq!(first(&fresh)["resources"], json!({"requests": {"cpu": "2"}}));
}

#[test]
fn named_resources_are_added_and_dropped() {
    let group = with_resources(json!({"limits": {"nvidia.com/gpu": 1}}));
    let pod = built(group, |setup| setup.resources.other = [("amd.com/gpu".into(), 2)].into());
    assert_eq!(first(&pod)["resources"], json!({"requests": {"amd.com/gpu": "2"}, "limits": {"amd.com/gpu": "2"}}));
}

#[test]
fn a_limit_on_the_whole_pod_grows_with_the_task() {
    let grown = |own: Value| {
        let containers = json!([{"name": "w", "image": "i", "resources": own}]);
        let group = manifest(json!({"spec": {"resources": {"limits": {"memory": "3Gi"}}, "containers": containers}}));
        built(group, |setup| setup.resources = setup.resources.times(2))["spec"]["resources"]["limits"]["memory"]
            .clone()
    };
    assert_eq!(grown(json!({})), "6Gi");
    assert_eq!(grown(json!({"limits": {"memory": "2Gi"}})), "5Gi");
}

/// The spec of the pod of this spec, once its memory has doubled.
fn doubled(spec: Value) -> Value {
    let twice = |setup: &mut Setup| setup.resources.memory = setup.resources.times(2).memory;
    built(manifest(json!({"spec": spec})), twice)["spec"].take()
}

fn memory(request: Option<&str>, limit: Option<&str>) -> Value {
    let sides = [("requests", request), ("limits", limit)].into_iter();
    sides.filter_map(|(side, amount)| Some((side, json!({"memory": amount?})))).collect()
}

fn container(name: &str, resources: Value) -> Value {
    json!({"name": name, "image": "i", "resources": resources})
}

#[test]
fn a_request_keeps_its_proportion_and_no_limit_is_made() {
    for (before, after) in [
        (memory(Some("16Mi"), None), memory(Some("32Mi"), None)),
        (memory(Some("32Mi"), Some("12Gi")), memory(Some("64Mi"), Some("24Gi"))),
        (memory(Some("0"), Some("1Gi")), memory(Some("0"), Some("2Gi"))),
        (memory(Some("1Gi"), Some("0")), memory(Some("2Gi"), Some("0"))),
        (memory(None, Some("1Gi")), memory(None, Some("2Gi"))),
    ] {
        assert_eq!(doubled(json!({"containers": [container("main", before)]}))["containers"][0]["resources"], after);
    }
    let given = built(program(&["true"]), |setup| setup.resources.memory = Some(Bytes(1 << 30)));
    assert_eq!(first(&given)["resources"], memory(Some("1Gi"), None));
}

#[test]
fn the_memory_of_a_task_file_is_both_request_and_limit() {
    let group = || {
        let mut group = with_resources(memory(Some("16Mi"), None));
        Arc::make_mut(&mut group.setup).resources.memory = Some(Bytes(1 << 30));
        group
    };
    assert_eq!(first(&built(group(), |_| ()))["resources"], memory(Some("1Gi"), Some("1Gi")));
    let grown = built(group(), |setup| setup.resources = setup.resources.times(2));
    assert_eq!(first(&grown)["resources"], memory(Some("2Gi"), Some("2Gi")));
}

#[test]
fn a_pod_with_a_sidecar_and_amounts_of_its_own_stays_valid_and_gets_more() {
    let (quarter, one) = (Some("256Mi"), Some("1Gi"));
    for (own, shared, after) in [
        (memory(quarter, None), memory(None, one), [memory(Some("512Mi"), None), memory(None, Some("2Gi"))]),
        (memory(quarter, one), memory(None, one), [memory(Some("512Mi"), Some("2Gi")), memory(None, Some("2Gi"))]),
        (json!({}), memory(Some("512Mi"), one), [json!({}), memory(one, Some("2Gi"))]),
        (
            memory(None, quarter),
            memory(Some("512Mi"), None),
            [memory(None, Some("512Mi")), memory(Some("768Mi"), None)],
        ),
    ] {
        let containers = [container("main", own), container("side", memory(quarter, None))];
        let spec = doubled(json!({"containers": containers, "resources": shared}));
        assert_eq!([spec["containers"][0]["resources"].clone(), spec["resources"].clone()], after);
        assert_eq!(spec["containers"][1], containers[1]);
    }
}

#[test]
fn a_limit_that_the_cluster_gave_is_what_grows() {
    let group = || with_resources(memory(Some("16Mi"), None));
    let admitted = json!({"spec": {"containers": [container("work", memory(Some("16Mi"), Some("50Mi")))]}});
    let had =
        as_admitted(&group().pod.unwrap(), None, (*group().setup).clone(), &serde_json::from_value(admitted).unwrap());
    let after = |factor| {
        let change =
            |setup: &mut Setup| (setup.defaults, setup.resources) = (had.defaults.clone(), had.resources.times(factor));
        first(&built(group(), change))["resources"].clone()
    };
    assert_eq!([after(1), after(2)], [memory(Some("16Mi"), None), memory(Some("32Mi"), Some("100Mi"))]);
}

#[test]
fn only_the_volume_that_has_grown_is_changed() {
    let volume = |name, size| json!({"name": name, "emptyDir": {"sizeLimit": size}});
    let volumes = [volume("a", "10Mi"), volume("b", "10Mi"), volume("raised", "1Gi")];
    let group = manifest(json!({"spec": {"containers": [container("w", json!({}))], "volumes": volumes}}));
    let pod = built(group, |setup| setup.volumes = ["a", "raised"].map(|name| (name.into(), Bytes(20 << 20))).into());
    assert_eq!(pod["spec"]["volumes"], json!([volume("a", "20Mi"), volumes[1], volumes[2]]));
}

#[test]
fn time_is_rounded_up_and_noted_as_is_a_manifests_own_deadline() {
    let noted =
        |pod: Value| json!([pod["spec"]["activeDeadlineSeconds"], pod["metadata"]["annotations"][TIME_ANNOTATION]]);
    let timed = built(program(&["true"]), |setup| setup.resources.time = Some(Duration::from_millis(1500)));
    assert_eq!(noted(timed), json!([2, "2"]));
    let own = manifest(json!({"spec": {"activeDeadlineSeconds": 7, "containers": [{"name": "w", "image": "i"}]}}));
    assert_eq!(noted(built(own, |_| ())), json!([7, "7"]));
    assert_eq!(noted(built(program(&["true"]), |_| ())), json!([null, null]));
}

#[test]
fn placement_replaces_the_selector_and_adds_to_the_rest() {
    const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
    let group = manifest(json!({"spec": {
        "containers": [{"name": "w", "image": "i"}],
        "nodeSelector": {"spot": "true"},
        "tolerations": [{"key": "own"}],
        "affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1}]}},
    }}));
    let pod = built(group, |setup| {
        setup.node_selector.clear();
        setup.tolerations.push(Toleration { key: "gpu".into(), value: None, effect: None, seconds: None });
        setup.avoid_nodes = vec!["a".into(), "b".into()];
    });
    assert_eq!(pod["spec"].get("nodeSelector"), None);
    assert_eq!(pod["spec"]["tolerations"], json!([{"key": "own"}, {"key": "gpu", "operator": "Exists"}]));
    let not_on = |node| json!({"key": "metadata.name", "operator": "NotIn", "values": [node]});
    assert_eq!(
        pod["spec"]["affinity"]["nodeAffinity"][PREFERRED],
        json!([{"weight": 1}, {"weight": 100, "preference": {"matchFields": [not_on("a"), not_on("b")]}}])
    );
}

#[test]
fn all_containers_count_only_if_none_is_singled_out() {
    let noted = |second: &str, named: Option<&str>| {
        let containers = json!([{"name": "a", "image": "i"}, {"name": second, "image": "i"}]);
        let group = manifest(json!({"spec": {"containers": containers, "initContainers": [{"name": "x"}]}}));
        let pod = built(Group { container: named.map(str::to_owned), ..group }, |_| ());
        let notes = &pod["metadata"]["annotations"];
        json!([notes[CONTAINERS_ANNOTATION], notes[DEFAULT_CONTAINER_ANNOTATION], notes[INIT_CONTAINERS_ANNOTATION]])
    };
    assert_eq!(noted("b", None), json!(["a,b", null, "x"]));
    assert_eq!(noted("b", Some("b")), json!([null, "b", "x"]));
    assert_eq!(noted("main", None), json!([null, "main", "x"]));
}

#[test]
fn a_pod_that_cannot_be_built_says_why() {
    let error = |group| try_build(group, |_| ()).unwrap_err().to_string();
    assert!(error(Group { image: None, ..program(&["true"]) }).contains("no image"));
    assert!(
        error(Group { container: Some("wrok".into()), ..with_resources(json!({})) }).contains("no container `wrok`")
    );
    let misshapen = Group { pod: Some(json!({"spec": {"containers": {"main": {}}}})), ..program(&["true"]) };
    assert_eq!(error(misshapen), "`containers` in the pod must be a list");

    let pod = json!({"spec": {"containers": [{"name": "main", "resources": {"limits": {"memory": "2 GB"}}}]}});
    assert_eq!(setup_of_json(&pod, None), Err(Error::Quantity { resource: "memory".into(), amount: "2 GB".into() }));
}
