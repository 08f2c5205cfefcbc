//! One request for a launch's pod, made so that the launch never runs twice.

use std::{sync::Arc, time::Duration};

use retrial_engine::backend::{Launch, Obstacle, Refusal, Reporter, TransientRefusal};
use tokio::time::timeout;

use super::{
    follower,
    registry::{Existence, Message, Registry},
};
use crate::{
    create::Creation,
    pod,
    refusal::{never, transient},
};

/// How long a create waits for the first list, which may show that its pod is there already.
const FIRST_LIST_TIME: Duration = Duration::from_secs(5);

pub(super) async fn request(registry: &Arc<Registry>, launch: &Launch, reporter: Reporter) -> Result<(), Refusal> {
    let (name, is_ours) = (&launch.name, |pod: &_| registry.owns(pod));
    timeout(FIRST_LIST_TIME, registry.listed.subscribe().wait_for(|listed| *listed)).await.ok();
    follower::start(registry, launch, reporter);
    let Some(before) = registry.existence(name) else {
        return Err(transient(Obstacle::Unavailable, "an earlier pod of its name is being removed".into()));
    };
    let creation = match before {
        // If someone has deleted the pod since, a second create would run the launch again.
        Existence::Certain => return Ok(()),
        Existence::Contested => registry.creator.adopt(name, is_ours).await,
        Existence::No | Existence::Possible => {
            let pod = pod::build(launch, &registry.run).map_err(|why| never(&why.to_string()))?;
            registry.set_existence(name, Existence::Possible);
            registry.send(name, Message::Requested);
            registry.creator.create(&pod, is_ours).await
        }
    };
    let refusal = match creation {
        Creation::Created(_) => {
            registry.set_existence(name, Existence::Certain);
            return Ok(());
        }
        Creation::Adopted(pod) => {
            registry.send(name, Message::Seen(pod.into()));
            return Ok(());
        }
        // It may have run. So it ends as `Deleted`, and the strategy decides whether to run it again.
        Creation::Gone => {
            registry.set_existence(name, Existence::Certain);
            registry.send(name, Message::Unlisted);
            return Ok(());
        }
        Creation::NameTaken => {
            registry.set_existence(name, Existence::No);
            return Err(never(&format!("a pod named {name} exists and is not of this run: delete it")));
        }
        Creation::Unreadable(fault) => {
            registry.set_existence(name, Existence::Contested);
            let message = format!("its pod exists, but cannot be read: {fault}");
            Refusal::Transient(TransientRefusal { cause: Obstacle::NoReply, message, retry_after: fault.retry_after() })
        }
        Creation::Refused(refusal, fault) => {
            if !fault.may_have_landed() {
                registry.set_existence(name, before);
            }
            refusal
        }
    };
    // The watch may have shown the pod meanwhile. A quota is checked before the name, so our own pod may be what fills it.
    if registry.existence(name) == Some(Existence::Certain) { Ok(()) } else { Err(refusal) }
}
