//! The CustomResourceDefinitions. The settings of an ErrorStrategy come from the core's table.

use retrial_core::{
    answer::Action,
    settings::{Field, HANDLING, Handling, Scalar, Setting},
};
use serde_json::{Value, json};

pub(crate) fn definition() -> Value {
    let ready = |field| format!(r#".status.conditions[?(@.type=="Ready")].{field}"#);
    let version = json!({
        "name": "v1alpha1",
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": "Ready", "type": "string", "jsonPath": ready("status")},
            {"name": "Reason", "type": "string", "jsonPath": ready("reason")},
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
            {"name": "Digest", "type": "string", "priority": 1, "jsonPath": ".status.digest"},
            {"name": "Message", "type": "string", "priority": 1, "jsonPath": ready("message")},
        ],
        "schema": {"openAPIV3Schema": {
            "description": "Decides what follows when a pod of a Job fails. A Job with \
                `managedBy: retrial.dev/controller` names one in the annotation retrial.dev/strategy. \
                The one named `default` serves the namespace's other such Jobs.",
            "type": "object",
            "required": ["spec"],
            "properties": {
                "apiVersion": {"type": "string"},
                "kind": {"type": "string"},
                "metadata": {"type": "object"},
                "spec": spec(),
                "status": status(),
            },
        }},
    });
    custom_resource("ErrorStrategy", "errorstrategies", &version)
}

pub(crate) fn lessons() -> Value {
    let spec = json!({"description": "Only the controller writes it.", "type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({
        "name": "v1alpha1",
        "served": true,
        "storage": true,
        "additionalPrinterColumns": [
            {"name": "Of", "type": "string", "jsonPath": ".spec.of"},
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ],
        "schema": {"openAPIV3Schema": {
            "description": "What retrial has learnt of the sizes that some Jobs need, or of bad nodes. \
                `retrial sizes` shows the sizes. Delete it to have it forgotten.",
            "type": "object",
            "properties": {"spec": spec},
        }},
    });
    custom_resource("Lesson", "lessons", &version)
}

fn custom_resource(kind: &str, plural: &str, version: &Value) -> Value {
    let names =
        json!({"kind": kind, "listKind": format!("{kind}List"), "singular": kind.to_lowercase(), "plural": plural});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.retrial.dev"), "labels": {"app.kubernetes.io/name": "retrial"}},
        "spec": {"group": "retrial.dev", "scope": "Namespaced", "names": names, "versions": [version]},
    })
}

fn spec() -> Value {
    let mut properties: Value = HANDLING.iter().map(|setting| (setting.name, property(setting))).collect();
    properties["source"] = source();
    properties["growByAttempt"] = json!({
        "description": "The resources of which each launch gets the template's amount times its attempt.",
        "type": "array",
        "x-kubernetes-list-type": "set",
        "items": {"type": "string", "enum": ["memory", "cpus", "disk", "time"]},
    });
    let help = "The strategy, and the rules that its answers are held to. What is left out is the operator's default.";
    json!({"description": help, "type": "object", "properties": properties})
}

fn property(setting: &Setting<Handling>) -> Value {
    let amount = json!({"x-kubernetes-int-or-string": true});
    let final_actions = Vec::from_iter(Action::ALL.into_iter().filter(|action| *action != Action::Retry));
    let mut schema = match setting.field {
        Field::One(Scalar::Flag(_)) => json!({"type": "boolean"}),
        Field::One(Scalar::Whole(_)) => json!({"type": "integer", "minimum": 0, "maximum": i32::MAX}),
        Field::One(Scalar::Share(_)) => json!({"type": "number", "minimum": 0, "maximum": 1}),
        Field::One(Scalar::Wait(_) | Scalar::Period(_)) => amount,
        Field::One(Scalar::AnyAction(_)) => json!({"type": "string", "enum": Action::ALL}),
        Field::One(Scalar::FinalAction(_)) => json!({"type": "string", "enum": final_actions}),
        Field::Reasons(_) => {
            json!({"type": "array", "maxItems": 100, "items": {"type": "string", "minLength": 1, "maxLength": 128}})
        }
        Field::Limits(_) => json!({"type": "object", "maxProperties": 32, "additionalProperties": amount}),
        Field::Data(_) => json!({"x-kubernetes-preserve-unknown-fields": true}),
    };
    schema["description"] = format!("{}. {}.", setting.help, setting.for_jobs).into();
    schema
}

fn source() -> Value {
    let text = |help, most| json!({"description": help, "type": "string", "minLength": 1, "maxLength": most});
    let shipped = "One that comes with retrial: adaptive, nf-core or rules.";
    json!({
        "description": "Where the strategy is. Give one, or leave the source out for the operator's default.",
        "type": "object",
        "minProperties": 1,
        "maxProperties": 1,
        "properties": {
            "shipped": {"description": shipped, "type": "string", "maxLength": 63},
            "action": {"description": "The same answer to every failure.", "type": "string", "enum": Action::ALL},
            "configMap": {
                "description": "A WebAssembly component in a ConfigMap of this namespace.",
                "type": "object",
                "required": ["name", "key"],
                "properties": {
                    "name": text("The ConfigMap.", 253),
                    "key": text("The key that holds the component.", 253),
                },
            },
            "oci": {
                "description": "A WebAssembly component in a registry that the operator has listed.",
                "type": "object",
                "required": ["reference"],
                "properties": {
                    "reference": text("Such as ghcr.io/lab/triage:1.0, or better pinned with @sha256:.", 1024),
                    "pullSecret": text("A docker-registry Secret of this namespace.", 253),
                },
            },
        },
    })
}

fn status() -> Value {
    let text = |help| json!({"description": help, "type": "string"});
    let generation = |help| json!({"description": help, "type": "integer", "format": "int64"});
    let condition = json!({
        "type": text("Ready."),
        "status": {"description": "Whether it holds.", "type": "string", "enum": ["True", "False", "Unknown"]},
        "reason": text("The cause in one word."),
        "message": text("The cause and the cure."),
        "observedGeneration": generation("The generation that it speaks of."),
        "lastTransitionTime": {"description": "When the status last changed.", "type": "string", "format": "date-time"},
    });
    let required = ["type", "status", "reason", "message", "lastTransitionTime"];
    json!({
        "description": "What the controller made of it.",
        "type": "object",
        "properties": {
            "observedGeneration": generation("The generation that the conditions speak of."),
            "digest": text("The SHA-256 of the component in force. An action has none."),
            "conditions": {
                "description": "Ready says whether that generation loaded, or why not.",
                "type": "array",
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["type"],
                "items": {"type": "object", "required": required, "properties": condition},
            },
        },
    })
}
