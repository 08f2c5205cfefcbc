//! How Slurm says that it has stopped a job. It does so only in the job's log: the exit status is that of any kill.

use crate::{
    cause::SEARCHED,
    failure::{Class, Failure, Limit},
};

/// The failure that a line such as `slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT … DUE TO TIME LIMIT ***` shows.
///
/// A step's line does not count, since a step has a limit of its own, and the job may have gone on.
pub fn ending(log: &str) -> Option<Failure> {
    let end = &log[log.ceil_char_boundary(log.len().saturating_sub(SEARCHED))..];
    end.lines().rev().find_map(|line| {
        let (_, message) = line.split_once("*** JOB ")?;
        let (job, why) = message.split_once(" CANCELLED AT ")?;
        let mut failure = match why.split_once(" DUE TO ")?.1 {
            why if why.starts_with("TIME LIMIT") => Failure::over(Limit::Time),
            why if why.starts_with("PREEMPTION") => Failure::new(Class::Infrastructure, "Preempting"),
            why if why.starts_with("NODE FAILURE") => Failure::new(Class::Infrastructure, "NodeLost"),
            _ => return None,
        };
        (failure.started, failure.node) = (true, job.split_once(" ON ").map(|(_, node)| node.to_owned()));
        Some(failure.saying(line))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_job_is_read_and_not_that_of_a_step_or_a_cancellation() {
        let read = |what: &str, why: &str| {
            let log =
                format!("working\nslurmstepd: error: *** {what} ON n1 CANCELLED AT 2026-01-01T10:00:00 {why}***\n");
            ending(&log).map(|failure| format!("{} on {}", failure.reason.unwrap(), failure.node.unwrap()))
        };
        assert_eq!(read("JOB 7", "DUE TO TIME LIMIT ").unwrap(), "TimeLimitExceeded on n1");
        assert_eq!(read("JOB 7", "DUE TO PREEMPTION ").unwrap(), "Preempting on n1");
        assert_eq!(read("JOB 7", "DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ").unwrap(), "NodeLost on n1");
        assert_eq!([read("STEP 7.0", "DUE TO TIME LIMIT "), read("JOB 7", "")], [None, None]);
    }
}
