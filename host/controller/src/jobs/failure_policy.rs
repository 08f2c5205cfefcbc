//! Matches a pod against a Job's `podFailurePolicy`, in the words of the built-in controller. Pure.

use k8s_openapi::api::{batch::v1::PodFailurePolicyRule, core::v1::Pod};
use retrial_core::job::{Match, PolicyAction};
use retrial_kubernetes::pod::status::phase;

use super::job::Job;

/// The first rule that the pod matches.
pub(super) fn matched(job: &Job, pod: &Pod) -> Option<Match> {
    // The built-in controller applies the policy to failed pods alone.
    let rules = &job.spec.pod_failure_policy.as_ref().filter(|_| phase(pod) != "Succeeded")?.rules;
    let name = format!("{}/{}", job.namespace(), pod.metadata.name.as_deref().unwrap_or_default());
    rules.iter().enumerate().find_map(|(index, rule)| {
        let action: PolicyAction = serde_json::from_value(rule.action.as_str().into()).ok()?;
        let sign = by_exit_code(rule, pod, &name).or_else(|| by_condition(rule, pod, &name))?;
        Some(Match { action, detail: format!("{sign} matching {} rule at index {index}", rule.action) })
    })
}

fn by_exit_code(rule: &PodFailurePolicyRule, pod: &Pod, name: &str) -> Option<String> {
    let (wanted, status) = (rule.on_exit_codes.as_ref()?, pod.status.as_ref()?);
    let containers = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
    let mut named = containers.filter(|found| wanted.container_name.as_ref().is_none_or(|only| *only == found.name));
    named.find_map(|container| {
        let code = container.state.as_ref()?.terminated.as_ref()?.exit_code;
        (code != 0 && wanted.values.contains(&code) == (wanted.operator == "In"))
            .then(|| format!("Container {} for pod {name} failed with exit code {code}", container.name))
    })
}

fn by_condition(rule: &PodFailurePolicyRule, pod: &Pod, name: &str) -> Option<String> {
    let patterns = rule.on_pod_conditions.as_ref()?;
    let found = pod.status.as_ref()?.conditions.iter().flatten().find(|condition| {
        patterns.iter().any(|pattern| pattern.type_ == condition.type_ && pattern.status == condition.status)
    })?;
    Some(format!("Pod {name} has condition {}", found.type_))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_first_rule_that_matches_wins_and_exit_0_matches_none() {
        let rules = json!([
            {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
            {"action": "Count", "onExitCodes": {"containerName": "other", "operator": "In", "values": [3]}},
            {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [1]}},
        ]);
        let job = Job::with(json!({"podFailurePolicy": {"rules": rules}}), json!({}));
        let detail = |code: i32, disrupted: &str| {
            let status = json!({
                "containerStatuses": [{"name": "main", "state": {"terminated": {"exitCode": code}}}],
                "conditions": [{"type": "DisruptionTarget", "status": disrupted}],
            });
            let pod = from_value(json!({"metadata": {"name": "p"}, "status": status})).unwrap();
            matched(&job, &pod).map(|rule| rule.detail).unwrap_or_default()
        };
        assert_eq!(detail(3, "True"), "Pod lab/p has condition DisruptionTarget matching Ignore rule at index 0");
        assert_eq!(
            detail(3, "False"),
            "Container main for pod lab/p failed with exit code 3 matching FailJob rule at index 2"
        );
        assert_eq!(detail(1, "False") + &detail(0, "False"), "");
    }
}
