//! A task can write anything in its log.

use super::*;
use crate::{slurm, text::printable};

/// An input is an exit status on a line of its own, and then the log.
#[test]
fn any_log_gives_a_short_line_and_a_cause_that_fits_the_status() {
    let logs = tests::samples().into_iter().filter(|sample| sample.log.len() < 2000);
    let mut samples: Vec<_> = logs.map(|sample| format!("{}\n{}", sample.exit_status, sample.log)).collect();
    samples.push("143\nslurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 10:00:00 DUE TO TIME LIMIT ***\n".into());

    retrial_fuzz::texts(&samples, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let (status, log) = text.split_once('\n').unwrap_or(("", &text));
        let status = status.parse().ok();
        let found = diagnose(log, None, status);
        if let Some(Diagnosis { cause, line }) = &found {
            match line {
                Some(line) => assert!((1..=306).contains(&line.len()) && printable(line) == *line, "{line:?}"),
                None => assert_eq!(found, diagnose("", None, status)),
            }
            match status {
                Some(124 | 152) => assert_eq!(*cause, Cause::Time),
                Some(137 | 143 | 247) => assert_ne!(*cause, Cause::Transient),
                _ => {}
            }
        }
        let dressed = format!("{}\r\n\tat lab.Main.main(Main.java:7)\r\n\r\n", log.replace('\n', "\r\n"));
        assert_eq!(diagnose("", Some(&dressed), status), found, "line ends, a frame or the message's place matter");

        if let Some(failure) = slurm::ending(log) {
            assert!(failure.started && failure.reason.is_some());
            assert_eq!(slurm::ending(&format!("starting\n{log}\ncleaning up\n")), Some(failure));
        }
        found.is_some()
    });
}
