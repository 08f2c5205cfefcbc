//! Shares a namespace's creates among its Jobs. Knows nothing of the clock.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use retrial_core::backoff::Pass;
use retrial_engine::gate::RecordingGate;

/// A Job that has not fetched its passes by then loses them and its place, so that none is kept for a Job that has gone.
const FETCH_TIME: Duration = Duration::from_secs(10);

/// The gate, and the Jobs that wait at it. Owners take turns, and within an owner its Jobs.
pub(super) struct FairQueue {
    pub(super) gate: RecordingGate,
    /// Each owner that has a Job in line.
    owners: VecDeque<String>,
    /// By owner, its Jobs that want more passes than they hold.
    lines: HashMap<String, VecDeque<String>>,
    claims: HashMap<String, Claim>,
    /// By when each Job that has passes must fetch them.
    fetch_by: HashMap<String, Instant>,
}

struct Claim {
    owner: String,
    /// How many more passes the Job wants.
    wanted: usize,
    /// Those that it has yet to fetch.
    passes: Vec<Pass>,
}

impl FairQueue {
    pub(super) fn new(gate: RecordingGate) -> Self {
        Self { gate, owners: VecDeque::new(), lines: HashMap::new(), claims: HashMap::new(), fetch_by: HashMap::new() }
    }

    /// Says how many pods the Job could create now. It keeps its place in line while that is more than 0.
    pub(super) fn want(&mut self, job: &str, owner: &str, count: usize) {
        if count == 0 && !self.claims.contains_key(job) {
            return;
        }
        let new = || Claim { owner: owner.to_owned(), wanted: 0, passes: Vec::new() };
        let claim = self.claims.entry(job.to_owned()).or_insert_with(new);
        claim.passes.drain(count.min(claim.passes.len())..).for_each(|pass| self.gate.on_withdrawn(pass));
        let was_in_line = std::mem::replace(&mut claim.wanted, count - claim.passes.len()) > 0;
        let line = self.lines.entry(claim.owner.clone()).or_default();
        match (was_in_line, claim.wanted > 0) {
            (false, true) if line.is_empty() => {
                self.owners.push_back(claim.owner.clone());
                line.push_back(job.to_owned());
            }
            (false, true) => line.push_back(job.to_owned()),
            (true, false) => {
                line.retain(|other| other != job);
                self.owners.retain(|owner| !line.is_empty() || *owner != claim.owner);
            }
            _ => {}
        }
        if line.is_empty() {
            self.lines.remove(&claim.owner);
        }
        if count == 0 {
            self.claims.remove(job);
            self.fetch_by.remove(job);
        }
    }

    /// Gives the next pass to the Job whose turn it is, and names that Job.
    /// Otherwise says when to ask again, if no news comes first.
    pub(super) fn grant(&mut self, now: Instant) -> Result<String, Option<Instant>> {
        const IN_STEP: &str = "an owner is in line only with a Job that has a claim";
        for (job, _) in self.fetch_by.extract_if(|_, by| *by <= now).collect::<Vec<_>>() {
            self.want(&job, "", 0);
        }
        let admitted = if self.owners.is_empty() { Err(None) } else { self.gate.admit(now) };
        let pass = admitted.map_err(|at| self.fetch_by.values().copied().chain(at).min())?;
        let owner = self.owners.pop_front().expect(IN_STEP);
        let line = self.lines.get_mut(&owner).expect(IN_STEP);
        let job = line.pop_front().expect(IN_STEP);
        let claim = self.claims.get_mut(&job).expect(IN_STEP);
        claim.passes.push(pass);
        claim.wanted -= 1;
        self.fetch_by.entry(job.clone()).or_insert(now + FETCH_TIME);
        if claim.wanted > 0 {
            line.push_back(job.clone());
        }
        if line.is_empty() {
            self.lines.remove(&owner);
        } else {
            self.owners.push_back(owner);
        }
        Ok(job)
    }

    /// The passes that the Job has been given.
    pub(super) fn fetch(&mut self, job: &str) -> Vec<Pass> {
        self.fetch_by.remove(job);
        self.claims.get_mut(job).map(|claim| std::mem::take(&mut claim.passes)).unwrap_or_default()
    }

    pub(super) fn waiting(&self) -> impl Iterator<Item = &String> {
        self.lines.values().flatten()
    }
}

#[cfg(test)]
mod tests {
    use retrial_core::backoff::{Config, Obstacle};
    use retrial_engine::backend::TransientRefusal;

    use super::*;

    /// The Jobs whose creates a full quota refuses within two minutes. A name begins with its owner's.
    fn refused(jobs: &[String]) -> Vec<String> {
        let (mut queue, start) = (FairQueue::new(RecordingGate::new(Config::default(), 1)), Instant::now());
        let owner = |job: &str| job.split('/').next().unwrap().to_owned();
        jobs.iter().for_each(|job| queue.want(job, &owner(job), 1));
        let (mut now, mut refused) = (start, Vec::new());
        while now < start + Duration::from_secs(120) {
            match queue.grant(now) {
                Ok(job) => {
                    let mut pass = queue.fetch(&job).pop().unwrap();
                    let refusal =
                        TransientRefusal { cause: Obstacle::Quota, message: String::new(), retry_after: None };
                    queue.gate.on_refused(now, &mut pass, job.clone(), refusal);
                    queue.want(&job, &owner(&job), 1);
                    refused.push(job);
                }
                Err(at) => now = at.unwrap(),
            }
        }
        refused
    }

    #[test]
    fn two_hundred_jobs_make_few_refused_creates() {
        let refused = refused(&(0..200).map(|job| job.to_string()).collect::<Vec<_>>());
        assert!((10..=25).contains(&refused.len()), "{refused:?}");
    }

    #[test]
    fn a_cron_job_with_many_jobs_gets_no_more_turns_than_one_job() {
        let jobs = ["cron/1", "cron/2", "cron/3", "lone"].map(String::from);
        assert_eq!(refused(&jobs)[..7], ["cron/1", "lone", "cron/2", "lone", "cron/3", "lone", "cron/1"]);
    }

    #[test]
    fn a_job_that_leaves_gives_back_its_pass_and_its_place() {
        let (mut queue, now) = (FairQueue::new(RecordingGate::new(Config::default(), 1)), Instant::now());
        queue.want("a", "a", 5);
        queue.want("b", "b", 1);
        assert_eq!(queue.grant(now), Ok("a".into()));
        queue.want("a", "a", 0);
        assert_eq!((queue.fetch("a").len(), queue.grant(now)), (0, Ok("b".into())));
        assert_eq!((queue.fetch("b").len(), queue.grant(now), queue.waiting().count()), (1, Err(None), 0));
    }

    #[test]
    fn passes_that_nobody_fetches_go_back_to_the_gate() {
        let (mut queue, mut now) = (FairQueue::new(RecordingGate::new(Config::default(), 1)), Instant::now());
        let mut grant = |queue: &mut FairQueue| queue.grant(now).map_err(|at| now = at.expect("a time to ask again"));
        queue.want("gone", "gone", 64);
        (0..16).for_each(|_| while grant(&mut queue).is_err() {});
        queue.want("new", "new", 1);
        assert!((0..100).any(|_| grant(&mut queue).is_ok_and(|job| job == "new")));
    }
}
