//! This process's end of the helper.

use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use arcsum_model::{Code, Problem, failed};

use super::Result;
use super::messages::{Orders, Report};
use super::starter::OWN_PROGRAM;
use crate::processes::ProcessId;

pub struct Helper {
    pub id: ProcessId,
    input: ChildStdin,
    reports: Lines<BufReader<ChildStdout>>,
}

/// A helper that has taken its orders.
pub struct Working {
    /// Dropping it asks for the last counts.
    pub input: ChildStdin,
    pub reports: Reports,
    /// False if the command could not be run.
    pub has_started: bool,
}

pub struct Reports(Lines<BufReader<ChildStdout>>);

impl Iterator for Reports {
    type Item = Report;

    fn next(&mut self) -> Option<Report> {
        serde_json::from_str(&self.0.next()?.ok()?).ok()
    }
}

fn vanished() -> Problem {
    Problem::new(
        Code::Failed,
        "the process that reads the counters ended at its start",
        "try again, and see the kernel's log for the cause",
    )
}

impl Helper {
    /// It has none of our streams, so that nobody who waits for their end waits for it.
    pub fn start() -> Result<Self> {
        let mut command = Command::new(OWN_PROGRAM);
        command
            .arg0("arcsum")
            .arg("live-helper")
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child =
            command.spawn().map_err(failed("start the process that reads the counters"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(vanished)?;
        Ok(Self {
            id: ProcessId::of(child.id().cast_signed()).ok_or_else(vanished)?,
            input,
            reports: BufReader::new(output).lines(),
        })
    }

    /// Returns once it is at work, or has said why it cannot be.
    pub fn order(mut self, orders: &Orders, hear: impl Fn(Report)) -> Result<Working> {
        let line = serde_json::to_string(orders).map_err(failed("encode the helper's orders"))?;
        writeln!(self.input, "{line}").map_err(|_| vanished())?;
        let mut reports = Reports(self.reports);
        loop {
            match reports.next().ok_or_else(vanished)? {
                Report::Refused(problem) => return Err(*problem),
                report @ (Report::Warning(_) | Report::Descendants(_)) => hear(report),
                report => {
                    return Ok(Working {
                        input: self.input,
                        reports,
                        has_started: matches!(report, Report::Started),
                    });
                }
            }
        }
    }
}
