//! One request for a launch's pod, made so that the launch never runs twice.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use retrial_engine::backend::{Launch, Obstacle, Refusal, Reporter};
use tokio::time::timeout;

use super::registry::{Existence, News, Run};
use crate::{
    pod,
    refusal::{Sorted, never, passing},
};

/// How long a create waits for the first list, which may show that its pod is there already.
const FIRST_LIST_TIME: Duration = Duration::from_secs(5);

pub(super) async fn request(run: &Arc<Run>, launch: &Launch, reporter: Reporter) -> Result<(), Refusal> {
    let name = &launch.name;
    timeout(FIRST_LIST_TIME, run.listed.subscribe().wait_for(|listed| *listed)).await.ok();
    let before = match run.enrol(launch, reporter) {
        None => return Err(passing(Obstacle::Unavailable, "an earlier pod of its name is being removed".into())),
        // Were it asked for again after someone deleted it, the name would be free.
        Some(Existence::Certain) => return Ok(()),
        Some(Existence::Contested) => return adopt(run, name).await,
        Some(before) => before,
    };
    let pod = pod::build(launch, &run.id).map_err(|why| never(&why.to_string()))?;

    run.note(name, Existence::Possible);
    run.deliver(name, News::Requested);
    let Err(fault) = run.cluster.post(&run.cluster.path("pods?fieldValidation=Strict"), &pod).await else {
        run.note(name, Existence::Certain);
        return Ok(());
    };
    tracing::debug!(pod = name, "create failed: {fault:?}");
    let sorted = crate::locked(&run.sorter).sort(&fault, Instant::now());
    match sorted {
        Sorted::Exists => adopt(run, name).await,
        Sorted::Refused(refusal) => {
            if !fault.may_have_landed() {
                run.note(name, before);
            }
            // Admission comes before the name is looked up, so our own pod may be what fills the quota.
            if run.exists(name) { Ok(()) } else { Err(refusal) }
        }
    }
}

/// Takes on the pod that has the launch's name, if it is the run's.
async fn adopt(run: &Arc<Run>, name: &str) -> Result<(), Refusal> {
    run.note(name, Existence::Contested);
    match run.cluster.find_pod(name).await {
        Ok(Some(pod)) if run.owns(&pod) => run.deliver(name, News::Seen(Arc::new(pod))),
        Ok(Some(_)) => {
            run.note(name, Existence::No);
            return Err(never(&format!("a pod named {name} exists and is not of this run: delete it")));
        }
        // It came and went, and may have run: that is for the strategy to hear, not for us to repeat.
        Ok(None) => {
            run.note(name, Existence::Certain);
            run.deliver(name, News::Unlisted);
        }
        Err(_) if run.exists(name) => {}
        Err(fault) => {
            let message = format!("its pod exists, but cannot be read: {fault}");
            return Err(Refusal::Passing { cause: Obstacle::NoReply, message, retry_after: fault.retry_after() });
        }
    }
    Ok(())
}
