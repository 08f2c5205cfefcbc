use std::collections::BTreeSet;

use futures::{FutureExt, StreamExt, future::BoxFuture};
use jiff::Timestamp;
use retrial_core::{
    answer::{Action, Fault, FaultKind, Reply},
    case::Case,
    failure::Failure,
    settings::HANDLING,
    setup::{ChangeKind, Resources},
    units::{Bytes, Cpus},
};
use retrial_engine::strategy::Strategy;
use serde_json::{Value, json};

use super::{
    spec::Origin,
    status::{InForce, LoadOutcome, Reason},
    *,
};
use crate::manifests::crd;

fn settings() -> Settings {
    Settings {
        namespace: None,
        backoff: retrial_core::backoff::Config::default(),
        ceilings: Resources { memory: Some(Bytes::mebibytes(512)), cpus: Some(Cpus(4000)), ..Resources::default() },
        forbidden_changes: vec![ChangeKind::Cpus],
        registries: Vec::new(),
        strategies_per_namespace: 2,
        lease_namespace: "home".into(),
        lease_duration: Duration::from_secs(15),
        request_rate: None,
        shard: "1/1".parse().unwrap(),
    }
}

/// Its default is called `name`, and gives up on everything.
fn catalog_of(name: &str, params: Option<Value>) -> Catalog {
    let (strategy, retry_delay) = (Arc::new(Action::Terminate), Duration::from_secs(10));
    let default = DefaultStrategy { name: name.into(), strategy, digest: None, params, retry_delay };
    Catalog::new(default, &settings(), Metrics::of_controller().into())
}

fn catalog() -> Catalog {
    catalog_of(DefaultStrategy::STOCK, None)
}

pub(crate) fn operators() -> Arc<Resolved> {
    catalog().resolve("any", None)
}

struct Faulty;

impl Strategy for Faulty {
    fn ask(&self, _: Arc<Case>) -> BoxFuture<'static, Reply> {
        Box::pin(async { Err(Fault::new(FaultKind::Trap, "it broke")).into() })
    }
}

fn with_source(mut spec: Value) -> Value {
    spec["source"] = json!({"action": "retry"});
    spec
}

fn faulty(spec: Value) -> Resolved {
    resolved(&catalog(), &with_source(spec))
}

fn resolved(catalog: &Catalog, spec: &Value) -> Resolved {
    catalog.operator.resolve("tenant's", spec::read(spec).unwrap(), Arc::new(Faulty))
}

/// The action and the delay in seconds.
fn ruling(strategy: &Resolved, reason: &str, attempt: u32) -> (Action, Option<u64>) {
    let mut case = Case::new("job", Failure::from_exit(1));
    (case.failure.reason, case.standing.attempt) = (Some(reason.into()), attempt);
    case.policy = strategy.policy.clone();
    let decision = strategy.ask_and_decide("pod", case, |_| async { true }).now_or_never().unwrap().decision;
    (decision.action, decision.next.map(|next| next.delay.as_secs()))
}

fn schema() -> Value {
    crd::definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"].clone()
}

/// The path of each field that the schema declares.
fn declared(schema: &Value, path: &str) -> BTreeSet<String> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let paths = fields.flat_map(|(name, field)| {
        assert!(field["description"].is_string(), "{path}.{name} needs a description");
        let path = format!("{path}.{name}");
        declared(field, &path).into_iter().chain([path])
    });
    paths.chain(schema.get("items").map(|items| declared(items, path)).unwrap_or_default()).collect()
}

fn written(value: &Value, path: &str) -> BTreeSet<String> {
    let fields = value.get(0).unwrap_or(value).as_object().into_iter().flatten();
    let paths = fields.map(|(name, field)| (format!("{path}.{name}"), field));
    paths.flat_map(|(path, field)| written(field, &path).into_iter().chain([path])).collect()
}

#[test]
fn the_schema_has_exactly_the_fields_that_are_read_and_written() {
    let sources = [
        json!({"shipped": "rules"}),
        json!({"action": "retry"}),
        json!({"configMap": {"name": "a", "key": "b"}}),
        json!({"oci": {"reference": "a"}}),
    ];
    let whole = |source| json!({"source": serde_json::from_value::<Origin>(source).unwrap(), "growByAttempt": []});
    let mut read: BTreeSet<_> = sources.iter().flat_map(|source| written(&whole(source.clone()), "")).collect();
    read.extend(HANDLING.iter().map(|setting| format!(".{}", setting.name)));
    assert!(sources.into_iter().all(|source| spec::read(&whole(source)).is_ok()));
    assert_eq!(read, declared(&schema()["spec"], ""));

    let status = status::update(&Value::Null, 1, &LoadOutcome::new(Reason::Loaded, ""), None, Timestamp::UNIX_EPOCH);
    assert_eq!(written(&status.unwrap(), ""), declared(&schema()["status"], ""));
}

#[test]
fn a_bad_spec_is_refused_by_its_field() {
    let cases = [
        (with_source(json!({"retryDelay": "soon"})), "spec.retryDelay: "),
        (with_source(json!({"startTimeout": "0s"})), "spec.startTimeout: it cannot be zero"),
        (with_source(json!({"maxRetries": -1})), "spec.maxRetries: "),
        (with_source(json!({"resourceLimits": {"memory": "100m"}})), "spec.resourceLimits.memory: "),
        (with_source(json!({"resourceLimits": {"ram": "1Gi"}})), "spec.resourceLimits.ram: there is no such resource"),
        (with_source(json!({"fromALaterRelease": 1})), "spec.fromALaterRelease: unknown field"),
        (
            json!({"source": {"configMap": {"name": "../../b/configmaps/c", "key": "k"}}}),
            "spec.source.configMap.name: ",
        ),
        (json!({"source": {"oci": {"reference": "r", "pullSecret": "b/c"}}}), "spec.source.oci.pullSecret: "),
    ];
    for (spec, start) in cases {
        let why = spec::read(&spec).unwrap_err();
        assert!(why.starts_with(start), "{why}");
    }
}

#[test]
fn no_job_gets_the_operators_default_in_place_of_one_that_has_not_loaded() {
    let catalog = catalog();
    let found = |namespace, name| {
        let found = catalog.resolve(namespace, name);
        found.unready.clone().map_or_else(|| Ok(found.name.clone()), Err)
    };
    let mut changes = catalog.changes();
    catalog.put_unready("a", DEFAULT, None, Unready::Loading(DEFAULT.into()));
    catalog.mark_listed();
    assert_eq!((found("a", None), catalog.is_warm()), (Err(Unready::Loading(DEFAULT.into())), false));
    assert_eq!(changes.next().now_or_never(), Some(Some("a".into())));

    catalog.put("a", DEFAULT, Some(faulty(json!({}))));
    assert_eq!((found("a", None), catalog.is_warm()), (Ok("tenant's".into()), true));
    assert_eq!(found("b", None), Ok("adaptive".into()));
    assert_eq!(found("b", Some(DEFAULT)), Err(Unready::Missing(DEFAULT.into())));
}

#[test]
fn a_strategy_that_has_not_loaded_faults_and_its_own_on_fault_answers() {
    let catalog = catalog();
    assert_eq!(ruling(&catalog.resolve("a", Some("missing")), "FailedMount", 1), (Action::Retry, Some(10)));
    let terms = spec::read(&with_source(json!({"onFault": "ignore"}))).unwrap();
    catalog.put_unready("a", "junk", Some(&terms), Unready::Broken { name: "junk".into(), why: "no Wasm".into() });
    assert_eq!(ruling(&catalog.resolve("a", Some("junk")), "FailedMount", 1), (Action::Ignore, None));
}

#[test]
fn what_a_spec_leaves_out_is_the_operators_default() {
    let terms = |it: &Resolved| (it.params.clone(), it.policy.clone(), it.rules.clone(), it.has_default_delay);
    for catalog in [catalog(), catalog_of("adaptive", Some(json!({"factor": 3})))] {
        for spec in [json!({}), json!({"source": {"shipped": "Adaptive"}})] {
            assert_eq!(terms(&resolved(&catalog, &spec)), terms(&catalog.resolve("a", None)), "{spec}");
        }
    }
    let other = catalog_of("rules", Some(json!({"rules": []})));
    assert_eq!(terms(&resolved(&other, &json!({}))), terms(&other.resolve("a", None)));
    assert_eq!(terms(&resolved(&other, &json!({"source": {"shipped": "adaptive"}}))), terms(&operators()));
}

#[test]
fn params_and_retry_on_add_to_those_of_adaptive_and_no_other_strategy_gets_them() {
    let tuned = resolved(&catalog(), &json!({"params": {"factor": 1.5}, "retryOn": ["ErrImagePull"]}));
    assert_eq!(tuned.params.parse::<Value>().unwrap(), json!({"factor": 1.5, "retryOtherErrors": true}));
    assert_eq!(tuned.policy.retry_on[..2], ["ErrImagePull", "OOMKilled"]);
    assert!(resolved(&catalog(), &json!({"params": {"retryOtherErrors": false}})).policy.retry_on.is_empty());
    let own = faulty(json!({}));
    assert_eq!((&*own.params, own.policy.retry_on.len(), own.rules.grace.as_secs()), ("{}", 0, 30));
}

#[test]
fn an_item_of_retry_on_may_list_several_reasons_as_in_a_task_file() {
    let strategy = faulty(json!({"retryOn": ["Evicted, Deleted,", " OOMKilled"], "onFault": "ignore"}));
    assert_eq!(strategy.policy.retry_on, ["Evicted", "Deleted", "OOMKilled"]);
    assert_eq!(ruling(&strategy, "Deleted", 1).0, Action::Retry);
    assert_eq!(ruling(&strategy, "Shutdown", 1).0, Action::Ignore);
}

#[test]
fn a_tenant_can_lower_a_ceiling_but_not_raise_one_or_grow_what_is_forbidden() {
    let strategy = faulty(json!({"resourceLimits": {"memory": "1Ti", "cpu": 2}, "growByAttempt": ["memory", "cpus"]}));
    assert_eq!(strategy.policy.resource_limits.to_string(), "memory 512Mi, cpus 2");
    assert_eq!(faulty(json!({})).policy.resource_limits, settings().ceilings);
    assert_eq!(strategy.per_attempt(&settings().ceilings).to_string(), "memory 512Mi");
}

#[test]
fn the_default_waits_as_a_job_does_also_when_it_answers_for_a_fault() {
    for strategy in [&*operators(), &faulty(json!({}))] {
        let delays = [1, 2, 6, 7, 50].map(|attempt| ruling(strategy, "FailedMount", attempt).1.unwrap());
        assert_eq!(delays, [10, 20, 320, 600, 600]);
        assert_eq!(ruling(strategy, "ErrImagePull", 1), (Action::Terminate, None));
    }
    assert_eq!(ruling(&faulty(json!({"retryDelay": "1s"})), "FailedMount", 1), (Action::Retry, Some(1)));
    assert_eq!(ruling(&faulty(json!({"onFault": "ignore"})), "FailedMount", 1), (Action::Ignore, None));
}

#[test]
fn a_status_is_written_once_and_names_the_version_that_stays() {
    let (start, later) = (Timestamp::UNIX_EPOCH, Timestamp::from_second(60).unwrap());
    let first = InForce { generation: 1, digest: Some("sha256:1".into()) };
    let broken = LoadOutcome::new(Reason::LoadFailed, "no component");
    let status = status::update(&Value::Null, 2, &broken, Some(&first), start).unwrap();
    assert_eq!(
        status["conditions"][0]["message"],
        "no component. The last good version, of generation 1, stays in force"
    );
    assert_eq!(status["digest"], "sha256:1");
    assert_eq!(status::update(&status, 2, &broken, Some(&first), later), None);

    let mended = status::update(&status, 3, &LoadOutcome::new(Reason::Loaded, ""), None, later).unwrap();
    assert_eq!(mended["conditions"][0]["lastTransitionTime"], "1970-01-01T00:01:00Z");
}
