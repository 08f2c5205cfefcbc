//! The operator's guide as it is written, with the controller as pods from the Dockerfile's image.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::fixture::conditions;
use crate::harness::{Finished, OwnCluster, assert_holds, blocks, wait_for, wait_until};

const GUIDE: &str = "docs/cluster/guide.md";
const DEMO: &str = "--namespace=retrial-demo";
const HOME: &str = "--namespace=retrial-system";
const OURS: &str = "retrial.dev/controller";

/// Runs the guide's shell blocks in their order.
struct Reader {
    cluster: OwnCluster,
    blocks: std::vec::IntoIter<String>,
}

impl Reader {
    /// Runs the next block, which must hold these words, so that a changed guide cannot shift the test's claims.
    #[track_caller]
    fn run(&mut self, words: &str) -> Finished {
        let block = self.blocks.next().unwrap_or_default();
        assert!(block.contains(words), "the guide's next block should hold {words:?}:\n{block}");
        let run = self.cluster.block(&block).finish_slowly();
        run.exits(block.contains("# fails").into());
        run
    }

    #[track_caller]
    fn get(&self, args: &[&str]) -> Value {
        self.cluster.try_kubectl(&["get", "--output=json"]).args(args).finish().exits(0).json()
    }

    #[track_caller]
    fn list(&self, args: &[&str]) -> Vec<Value> {
        self.get(args)["items"].as_array().unwrap().clone()
    }

    /// The names of the controller's pods, once only two are left and one of them leads. Each must be sound.
    #[track_caller]
    fn replicas(&self, image: &str) -> BTreeSet<String> {
        let pods = wait_for("two replicas", || Some(self.list(&[HOME, "pods"])).filter(|pods| pods.len() == 2));
        let names: BTreeSet<_> = pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect();
        let logs = || names.iter().map(|name| self.cluster.kubectl(&[HOME, "logs", name])).collect::<String>();
        wait_until("a replica to lead", || logs().contains(r#""message":"leading""#));
        for line in logs().lines() {
            assert_eq!(serde_json::from_str::<Value>(line).unwrap()["level"], "INFO", "{line}");
        }
        for pod in &pods {
            assert_holds(
                &pod["spec"],
                json!({"serviceAccountName": "retrial-controller", "containers": [{"image": image}]}),
            );
            assert_holds(&pod["status"], json!({"containerStatuses": [{"ready": true, "restartCount": 0}]}));
        }
        names
    }
}

#[track_caller]
fn has_row(run: &Finished, cells: &[&str]) {
    let found = run.stdout.lines().any(|line| cells.iter().all(|cell| line.contains(cell.trim_end())));
    assert!(found, "a row should have {cells:?}\n{run}");
}

#[test]
#[ignore = "needs buildah, and starts a cluster"]
fn the_operators_guide_leads_in_and_out() {
    let [forecast, handed_over, decision, left] = blocks(GUIDE, "text").try_into().unwrap();
    let mut reader = Reader { cluster: OwnCluster::start(), blocks: blocks(GUIDE, "sh").into_iter() };

    reader.run("job/reindex-before");
    let unedited = reader.get(&[DEMO, "cronjob/reindex"])["spec"].take();
    has_row(&reader.run("retrial survey"), &["retrial-demo", "cronjob/reindex", "OOMKilled", " 2 ", &forecast]);

    reader.run("docker build").never_says("WARN");
    let old = reader.replicas("registry.example/retrial:0.1.0");
    // The image can look a name up: the controller's own port answers, and is no registry.
    let inspect = ["exec", old.first().unwrap(), "--", "retrial", "strategy", "inspect", "oci://localhost:8080/none:1"];
    reader.cluster.try_kubectl(&[HOME]).args(inspect).finish().exits(2).says("no such repository");

    assert!(reader.run("retrial.dev/managed=true").stdout.ends_with(&handed_over));
    reader.run("job/reindex-rescued");
    let rescued = json!({"spec": {"managedBy": OURS}, "status": {"succeeded": 1, "failed": 1}});
    assert_holds(&reader.get(&[DEMO, "job/reindex-rescued"]), rescued);
    assert_eq!(reader.get(&[DEMO, "cronjob/reindex"])["spec"], unedited);

    has_row(&reader.run("retrial explain"), &["reindex-rescued", "OOMKilled", &decision]);
    has_row(&reader.run("retrial controller audit"), &["reindex-rescued", "OOMKilled", &decision]);

    reader.run("create job long");
    let pods_of_long = |reader: &Reader| reader.list(&[DEMO, "pods", "--selector=job-name=long"]);
    let in_flight = pods_of_long(&reader)[0]["metadata"]["uid"].take();
    reader.run("docker tag");
    assert!(reader.replicas("registry.example/retrial:next").is_disjoint(&old));

    let listed = reader.run("retrial.dev/managed-");
    has_row(&listed, &[&left]);
    has_row(&listed, &["pod/long-", "finalizer"]);
    listed.says("it is needed by 1 job, 1 pod\n");
    reader.run("dependents -A --wait").says("Nothing in the cluster depends on retrial");
    let long = json!({"spec": {"managedBy": OURS}, "status": {"succeeded": 1, "failed": null}});
    assert_holds(&reader.get(&[DEMO, "job/long"]), long);
    assert_holds(&pods_of_long(&reader).into(), json!([{"metadata": {"uid": in_flight}}]));

    has_row(&reader.run("retrial sizes"), &["cronjob/reindex", "200Mi"]);
    reader.run("kubectl delete --ignore-not-found");
    let kinds =
        "namespaces,crds,clusterroles,clusterrolebindings,mutatingadmissionpolicies,mutatingadmissionpolicybindings";
    let names = reader.cluster.kubectl(&["get", kinds, "--output=name"]);
    assert_eq!(names.lines().filter(|name| name.contains("retrial")).collect::<Vec<_>>(), ["namespace/retrial-demo"]);
    let ours = reader.list(&["pods", "--all-namespaces", "--selector=retrial.dev/bucket"]);
    assert_holds(&ours.into(), vec![json!({"metadata": {"finalizers": null}}); 3].into());

    reader.run("job/reindex-after");
    // A stranded Job would keep this CronJob from starting another, since it forbids two at once.
    reader.cluster.kubectl(&[DEMO, "patch", "cronjob/reindex", "--patch", r#"{"spec": {"schedule": "* * * * *"}}"#]);
    let scheduled = wait_for("a scheduled Job to complete", || {
        reader.list(&[DEMO, "jobs"]).into_iter().find(|job| {
            job["metadata"]["annotations"]["batch.kubernetes.io/cronjob-scheduled-timestamp"].is_string()
                && conditions(job).iter().any(|condition| condition.starts_with("Complete"))
        })
    });
    for job in [scheduled, reader.get(&[DEMO, "job/reindex-after"])] {
        assert_holds(&job, json!({"spec": {"managedBy": null}, "status": {"succeeded": 1, "failed": null}}));
    }

    reader.run("kubectl delete namespace");
    assert_eq!(reader.blocks.next(), None);
}
