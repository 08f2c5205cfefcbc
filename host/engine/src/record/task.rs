//! One task's part of a record.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use retrial_core::{
    answer::Reply, backoff::Obstacle, case::Standing, decision::Decision, failure::Failure, lesson::Remembered,
    schedule::Status, setup::Setup,
};
use serde::Serialize;

/// One task so far.
#[derive(Debug, Default)]
pub struct Task {
    /// Its name.
    pub name: Arc<str>,
    /// Its group's name.
    pub group: Arc<str>,
    /// How it ended, if it has.
    pub status: Option<Status>,
    /// Its launches, oldest first. One that was never created is here only while it is open.
    pub launches: Vec<LaunchRecord>,
    /// How many names its launches have used up.
    pub(crate) names_used: u32,
    /// The digest of what its latest launch ran.
    pub(crate) work: Option<Box<str>>,
    /// The digest of its folder, place, pod and needs: as the file has them now, and at its last launch.
    pub(crate) context: Option<Arc<str>>,
    pub(crate) launched_in: Option<Arc<str>>,
    /// The number of its latest launch among all of the run's; 0 for none.
    pub(crate) launched_as: u64,
    /// Whether it had succeeded when the run was last resumed.
    pub(super) is_from_before: bool,
    /// What its next launch inherits; none until it has failed.
    pub(crate) retry: Option<Box<Retry>>,
    /// What the file gives its first launch.
    pub(crate) basis: Arc<Setup>,
    /// What the file gave it when it was last launched.
    pub(crate) launched_on: Arc<Setup>,
    pub(super) is_planned: bool,
}

#[derive(Debug)]
pub(crate) struct Retry {
    pub(crate) standing: Standing,
    pub(crate) not_before: Timestamp,
}

/// One launch so far.
#[derive(Debug)]
pub struct LaunchRecord {
    /// The name of its pod and its log.
    pub name: String,
    /// Its attempt.
    pub attempt: u32,
    /// What it was given.
    pub setup: Arc<Setup>,
    pub(crate) remembered: Option<Box<Remembered>>,
    /// Its node.
    pub node: Option<String>,
    /// Why it last waited.
    pub waiting: Option<String>,
    /// When it was known to exist, or was cancelled when it may have.
    pub created_at: Option<Timestamp>,
    /// When its process was known to have started.
    pub started_at: Option<Timestamp>,
    /// When and how it ended.
    pub end: Option<(Timestamp, End)>,
    pub(super) create: Create,
}

/// What is known of a launch's create, for as long as the launch has not been seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Create {
    Sent,
    Refused,
    /// A reply was lost, or retrial died before it came, so the launch may have run.
    Unheard,
}

/// What became of a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It has not ended.
    Pending,
    /// It succeeded.
    Succeeded,
    /// It failed.
    Failed,
    /// The run stopped it.
    Cancelled,
}

impl Outcome {
    /// The name in JSON and tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

/// How a launch ended.
#[derive(Debug)]
pub enum End {
    /// It succeeded, after running for this long.
    Succeeded(Option<Duration>),
    /// It failed.
    Failed(Box<Failed>),
    /// The run stopped it.
    Cancelled,
}

/// A failure, and what was made of it.
#[derive(Debug)]
pub struct Failed {
    /// How the launch ended.
    pub failure: Failure,
    /// The line that shows the failure's cause.
    pub cause_line: Option<String>,
    /// What the strategy said.
    pub reply: Reply,
    /// What the host did.
    pub decision: Decision,
}

impl LaunchRecord {
    /// What became of it.
    pub fn outcome(&self) -> Outcome {
        match self.end {
            None => Outcome::Pending,
            Some((_, End::Succeeded(_))) => Outcome::Succeeded,
            Some((_, End::Failed(_))) => Outcome::Failed,
            Some((_, End::Cancelled)) => Outcome::Cancelled,
        }
    }

    /// The sizes that it had because other tasks needed them.
    pub fn remembered(&self) -> Option<&Remembered> {
        self.remembered.as_deref().filter(|remembered| remembered.shows_in(&self.setup))
    }

    /// Its failure, if it failed.
    pub fn failed(&self) -> Option<&Failed> {
        if let Some((_, End::Failed(failed))) = &self.end { Some(failed) } else { None }
    }

    /// What its process exited with.
    pub fn exit_status(&self) -> Option<i32> {
        if self.outcome() == Outcome::Succeeded { Some(0) } else { self.failed()?.failure.exit_status }
    }

    /// How long its process ran, as the backend measured it.
    pub fn run_time(&self) -> Option<Duration> {
        if let Some((_, End::Succeeded(run_time))) = self.end { run_time } else { self.failed()?.failure.run_time }
    }

    pub(super) fn note_refusal(&mut self, cause: Obstacle) {
        // A refusal says nothing of an earlier create, whose pod may be what fills the quota.
        if self.create != Create::Unheard {
            self.create = if cause == Obstacle::NoReply { Create::Unheard } else { Create::Refused };
        }
    }
}

impl Task {
    /// Whether its success is one from before the run was last resumed.
    pub fn is_reused(&self) -> bool {
        self.is_from_before && self.status == Some(Status::Succeeded)
    }

    /// The launch that has not ended.
    pub fn open_launch(&self) -> Option<&LaunchRecord> {
        self.launches.last().filter(|launch| launch.end.is_none())
    }

    /// Where it stood when its last launch was made.
    pub(crate) fn standing(&self) -> Standing {
        self.retry.as_ref().map(|retry| retry.standing.clone()).unwrap_or_else(|| {
            let launch = self.launches.last().expect("the task has been launched");
            let mut first = Standing::new((*launch.setup).clone());
            first.remembered.clone_from(&launch.remembered);
            first
        })
    }

    /// The launches that came to exist.
    pub fn made_launches(&self) -> impl Iterator<Item = &LaunchRecord> + Clone {
        self.launches.iter().filter(|launch| launch.created_at.is_some())
    }

    pub(super) fn open_launch_mut(&mut self) -> Result<&mut LaunchRecord, String> {
        let launch = self.launches.last_mut().filter(|launch| launch.end.is_none());
        launch.ok_or_else(|| format!("task `{}` has no open launch", self.name))
    }

    /// Notes that the process which ran the task has gone.
    pub(super) fn outlive_run(&mut self) {
        (self.is_planned, self.is_from_before) = (false, self.status == Some(Status::Succeeded));
        self.status.take_if(|status| matches!(status, Status::Skipped | Status::Cancelled));
        if let Some(launch) = self.launches.last_mut().filter(|launch| launch.create == Create::Sent) {
            launch.create = Create::Unheard;
        }
    }

    /// Ends the open launch, and forgets it if it cannot have run.
    pub(super) fn cancel(&mut self, at: Timestamp) -> Result<(), String> {
        let launch = self.open_launch_mut()?;
        launch.end = Some((at, End::Cancelled));
        if launch.create == Create::Unheard {
            launch.created_at.get_or_insert(at);
        }
        self.launches.pop_if(|launch| launch.created_at.is_none());
        Ok(())
    }

    /// The open launch, which is now known to exist.
    pub(super) fn seen_launch(&mut self, at: Timestamp) -> Result<&mut LaunchRecord, String> {
        let launch = self.open_launch_mut()?;
        launch.created_at.get_or_insert(at);
        Ok(launch)
    }
}
