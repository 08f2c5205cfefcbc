//! Where launches run.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use futures::future::BoxFuture;
pub use retrial_core::backoff::Obstacle;
use retrial_core::{
    case::Standing,
    failure::Failure,
    lesson::{Defaults, Remembered},
    setup::Setup,
};

use crate::plan::Group;

/// Runs launches, and reports what becomes of them.
pub trait Backend: Send + Sync {
    /// Whether launches run on when this machine dies. Then each is recorded on disk before it is
    /// created or removed, and a resumed run adopts them.
    fn outlives_host(&self) -> bool;

    /// Called once, before all else, with the launches that the run left open when it last stopped.
    /// Any other launch of the run that turns up from here on, and was not created here, is removed.
    fn begin(&self, open: Vec<Adoption>);

    /// Makes one request to create the launch. After a transient refusal it is called again with the
    /// same launch, and never makes it run twice: if an earlier request did land, the reporter hears
    /// of it whether or not there is another call.
    fn create(&self, launch: Arc<Launch>, reporter: Reporter) -> BoxFuture<'_, Result<(), Refusal>>;

    /// False if the launch could never be created as it is. Nothing is created.
    fn admits(&self, _: Launch) -> BoxFuture<'_, bool> {
        Box::pin(async { true })
    }

    /// What the platform would add to the launch's resources, as far as that can be found out. Nothing is created.
    fn defaults(&self, _: Launch) -> BoxFuture<'_, Defaults> {
        Box::pin(async { Defaults::new() })
    }

    /// Stops the launch if it runs, keeps its log, and ends when it is gone, or when it is clear
    /// that this will take long: `close` then reports what is left. Called once for every
    /// launch that `create` or `begin` was given, refused ones too, and never during a `create` of it.
    fn remove(&self, name: &str) -> BoxFuture<'_, ()>;

    /// Called last. An error says what was left behind, and how to remove it.
    fn close(&self) -> BoxFuture<'_, Result<(), String>>;
}

/// One pod or process of a task.
#[derive(Debug, Clone)]
pub struct Launch {
    /// Fixed by the run, the task and the number of the launch. It can name a pod and a file.
    pub name: String,
    /// The task's group.
    pub group: Arc<Group>,
    /// The task's index in the group.
    pub index: usize,
    /// The task's own try, from 1.
    pub attempt: u32,
    /// What the launch is given.
    pub setup: Setup,
    /// Whether it has more of something than an earlier launch of the task or than was declared, and so can go back.
    pub is_grown: bool,
    /// The sizes that it has because other tasks needed them.
    pub remembered: Option<Box<Remembered>>,
    /// The run's bad nodes. They are not in the setup, which a retry inherits, since they expire.
    pub bad_nodes: Vec<String>,
}

impl Launch {
    /// The first launch of the group's first task.
    pub fn first(name: &str, group: Arc<Group>) -> Self {
        let standing = Standing::new((*group.setup).clone());
        Self::new(name.to_owned(), group, 0, standing)
    }

    pub(crate) fn new(name: String, group: Arc<Group>, index: usize, standing: Standing) -> Self {
        let is_grown = standing.is_grown();
        let Standing { attempt, setup, remembered, .. } = standing;
        let remembered = remembered.filter(|remembered| remembered.shows_in(&setup));
        Self { name, group, index, attempt, setup, is_grown, remembered, bad_nodes: Vec::new() }
    }

    /// The name of the task.
    pub fn task(&self) -> String {
        self.group.task_name(self.index)
    }

    /// The variables that the task must see, exactly as they stand here.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let (item, resources) = (self.group.item(self.index), &self.setup.resources);
        let own = [
            ("RETRIAL_TASK", Some(self.task())),
            ("RETRIAL_GROUP", Some(self.group.name.clone())),
            ("RETRIAL_ITEM", item.map(|item| item.name.clone())),
            ("RETRIAL_ATTEMPT", Some(self.attempt.to_string())),
            ("RETRIAL_MEMORY_MB", resources.memory.map(|memory| (memory.0 >> 20).to_string())),
            ("RETRIAL_DISK_MB", resources.disk.map(|disk| (disk.0 >> 20).to_string())),
            // A whole number, since it is mostly passed on as a count of threads.
            ("RETRIAL_CPUS", resources.cpus.map(|cpus| cpus.0.div_ceil(1000).to_string())),
            ("RETRIAL_TIME_SECONDS", resources.time.map(|time| time.as_secs().to_string())),
        ];
        let mut variables = (*self.group.env).clone();
        let columns = item.into_iter().flat_map(|item| &item.variables);
        variables.extend(columns.map(|(name, value)| (name.to_string(), value.clone())));
        variables.extend(self.setup.env.clone());
        variables.extend(own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        variables
    }
}

/// The folder in which a backend keeps each launch's output.
#[derive(Debug, Clone)]
pub struct Logs(pub PathBuf);

impl Logs {
    /// The file for the launch of this name.
    pub fn of(&self, launch: &str) -> PathBuf {
        self.0.join(format!("{launch}.log"))
    }
}

/// A launch that was open when its run last stopped.
pub struct Adoption {
    /// The launch.
    pub launch: Arc<Launch>,
    /// Where its news goes.
    pub reporter: Reporter,
    /// Whether it is known to have been created: if it is missing now, it ends as `Deleted`.
    /// Otherwise it stands as after a lost reply, and `create` follows unless it turns up first.
    pub created: bool,
}

/// Carries news of one launch to the engine.
pub type Reporter = Arc<dyn Fn(Event) + Send + Sync>;

/// What happened to a launch. Every event shows that it exists. Only `Succeeded` or `Failed` must be sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// It exists.
    Appeared,
    /// It cannot start yet, for a reason that the user should see. Sent when the reason changes.
    Waiting(String),
    /// It was bound to the node of this name.
    Placed(String),
    /// The task's own process has started.
    Started,
    /// It succeeded.
    Succeeded {
        /// How long the task's process ran.
        run_time: Option<Duration>,
    },
    /// It failed.
    Failed {
        /// How.
        failure: Box<Failure>,
        /// As much of the end of the log of the container at fault as is searched for a cause.
        log_tail: Option<String>,
        /// What it really had, if the backend may have changed that.
        setup: Option<Box<Setup>>,
    },
}

/// Why a launch was not created.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// The cause will pass: the task waits, and spends no budget.
    Transient(TransientRefusal),
    /// This launch can never be created, or failed at once: the strategy decides.
    Failed(Box<Failure>),
    /// No launch can be created any more, so the run stops. The text names the cure.
    Fatal(String),
}

/// A refusal after which the same create is tried again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TransientRefusal {
    /// What kind of trouble it is.
    pub cause: Obstacle,
    /// What the backend said.
    pub message: String,
    /// How long the backend asked to be left alone.
    pub retry_after: Option<Duration>,
}
