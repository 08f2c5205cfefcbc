//! Chooses which tenant's job runs next. Knows nothing of threads or the clock.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

pub(super) type Tenant = Arc<str>;

/// Serves the tenant whose jobs have run for the least time, so that one with slow jobs gets fewer turns.
pub(super) struct Queue<J> {
    /// Only of tenants that have a job waiting or running.
    tenants: HashMap<Tenant, TenantQueue<J>>,
    most_running: usize,
    /// The time spent by the tenant that was served last. A new tenant starts from it, or it would starve the others.
    floor: Duration,
    arrivals: u64,
}

struct TenantQueue<J> {
    jobs: VecDeque<(u64, J)>,
    running: usize,
    spent: Duration,
}

impl<J> Queue<J> {
    /// A tenant may have `most_running` jobs running at once.
    pub(super) fn new(most_running: usize) -> Self {
        Self { tenants: HashMap::new(), most_running: most_running.max(1), floor: Duration::ZERO, arrivals: 0 }
    }

    pub(super) fn push(&mut self, tenant: Tenant, job: J) {
        let queue =
            self.tenants.entry(tenant).or_insert(TenantQueue { jobs: VecDeque::new(), running: 0, spent: self.floor });
        self.arrivals += 1;
        queue.jobs.push_back((self.arrivals, job));
    }

    /// How many jobs run, or could if there were a thread for each.
    pub(super) fn demand(&self) -> usize {
        self.tenants.values().map(|queue| (queue.running + queue.jobs.len()).min(self.most_running)).sum()
    }

    /// Takes the next job. Its end must be reported to [`Queue::finish`].
    pub(super) fn start(&mut self) -> Option<(Tenant, J)> {
        let tenants =
            self.tenants.iter_mut().filter(|(_, queue)| queue.running < self.most_running && !queue.jobs.is_empty());
        let (tenant, queue) = tenants.min_by_key(|(_, queue)| (queue.spent, queue.jobs[0].0))?;
        queue.running += 1;
        self.floor = self.floor.max(queue.spent);
        Some((tenant.clone(), queue.jobs.pop_front()?.1))
    }

    pub(super) fn finish(&mut self, tenant: &str, took: Duration) {
        let Some(queue) = self.tenants.get_mut(tenant) else { return };
        queue.running -= 1;
        queue.spent += took;
        if queue.running == 0 && queue.jobs.is_empty() {
            self.tenants.remove(tenant);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(queue: &mut Queue<u64>, tenant: &str, jobs: usize, millis: u64) {
        (0..jobs).for_each(|_| queue.push(tenant.into(), millis));
    }

    /// Runs jobs one at a time, each for the milliseconds that it names, and returns whose they were.
    fn serve(queue: &mut Queue<u64>, jobs: usize) -> String {
        let serve_one = |_| {
            let (tenant, millis) = queue.start().unwrap();
            queue.finish(&tenant, Duration::from_millis(millis));
            tenant.to_string()
        };
        (0..jobs).map(serve_one).collect()
    }

    #[test]
    fn tenants_share_time_and_not_turns() {
        let mut queue = Queue::new(1);
        fill(&mut queue, "S", 1000, 4);
        fill(&mut queue, "q", 1000, 1);
        assert_eq!(serve(&mut queue, 11), "SqqqqSqqqqS");
    }

    #[test]
    fn a_newcomer_goes_before_a_backlog_and_gets_no_credit_for_its_absence() {
        let mut queue = Queue::new(1);
        fill(&mut queue, "a", 1000, 1);
        serve(&mut queue, 500);
        fill(&mut queue, "b", 1000, 1);
        assert_eq!(serve(&mut queue, 6), "bababa");
    }

    #[test]
    fn a_tenant_at_its_cap_leaves_the_other_threads_free() {
        let mut queue = Queue::new(2);
        fill(&mut queue, "a", 10, 1);
        assert_eq!((queue.demand(), std::iter::from_fn(|| queue.start()).count()), (2, 2));
        fill(&mut queue, "b", 1, 1);
        assert_eq!(serve(&mut queue, 1), "b");
        assert_eq!(queue.tenants.len(), 1, "an idle tenant costs no memory");
    }
}
