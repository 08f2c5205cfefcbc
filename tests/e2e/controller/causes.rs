//! Causes that only a Job's log shows.

use serde_json::json;

use super::fixture::{Install, Job, memory_of};
use crate::harness::assert_holds;

#[test]
#[ignore = "needs a cluster"]
fn a_cause_is_acted_on_and_named_but_the_log_is_not_quoted_and_no_retry_is_lost() {
    let install = Install::namespaced();
    let controller = install.controller(&["--default-retry-delay", "1s", "--audit-dir", "audit"]);
    // The words are put together in the pod, so that its spec does not hold them.
    let failing = |name, until: &str, error: &str| {
        Job::new(name, &format!("test {until} || {{ echo {error} at sample'-'4711; exit 1; }}"))
            .container(json!({"resources": {"limits": {"memory": "50Mi"}}}))
    };
    install.submit([
        failing("memory", "$RETRIAL_MEMORY_MB = 100", "MemoryError: Unable to allocate 60.0 MiB"),
        failing("gpu", "$RETRIAL_ATTEMPT = 3", "torch.OutOfMemoryError: CUDA out of memory."),
    ]);

    assert_holds(&install.ends("memory", "Complete"), json!({"failed": 1}));
    assert_eq!(memory_of(&install.pods_of("memory")), ["50Mi", "100Mi"]);
    assert_holds(&install.ends("gpu", "Complete"), json!({"failed": 2}));
    assert_eq!(memory_of(&install.pods_of("gpu")), ["50Mi"; 3]);
    install.tells("memory", "Retry", "cause memory");
    assert_eq!(controller.metric("retrial_failure_causes_total", &[("cause", "gpu-memory")]), 2.0);

    let public = install.kubectl(&["get", "pods,events,jobs", "--output=json"]);
    assert!(public.contains(r#"\"cause\":\"gpu-memory\""#) && !public.contains("sample-4711"), "{public}");
    let case = install.retrial(&["strategy", "case", "audit", "--task", "memory"]).finish();
    assert!(case.exits(0).stdout.contains("causeLine:") && case.stdout.contains("sample-4711"), "{case}");
}
