//! This process's end of the helper.

use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use arcsum_model::{Code, Problem, failed};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, getpid};
use procfs::process::Process;

use super::Result;
use super::messages::{Orders, Report, Subjects};
use super::starter::OWN_PROGRAM;
use crate::processes::{ProcessId, descendants};
use crate::reader::living_thread;

/// For a program that has been sent SIGSTOP to take it.
const TIME_TO_STOP: Duration = Duration::from_millis(100);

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

pub struct Reports {
    lines: Lines<BufReader<ChildStdout>>,
    helper: ProcessId,
    /// The programs are these and their descendants.
    roots: Vec<i32>,
}

impl Iterator for Reports {
    type Item = Report;

    fn next(&mut self) -> Option<Report> {
        serde_json::from_str(&self.lines.next()?.ok()?).ok()
    }
}

impl Reports {
    /// For a helper that was killed. Its breakpoints last until it has closed them all, and one that
    /// is hit meanwhile stops its program with nobody to let it go on.
    pub fn resume_programs(self) {
        let roots = &self.roots;
        let _ = waitid(
            Id::Pid(Pid::from_raw(self.helper.pid)),
            WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT,
        );
        std::thread::sleep(TIME_TO_STOP);
        let family = roots.iter().flat_map(|&root| descendants(root, &[])).map(|it| it.id.pid);
        for pid in family.chain(roots.iter().copied()).filter(|&pid| is_stopped(pid)) {
            let _ = kill(Pid::from_raw(pid), Signal::SIGCONT);
        }
    }
}

fn is_stopped(pid: i32) -> bool {
    Process::new(living_thread(pid)).and_then(|it| it.stat()).is_ok_and(|stat| stat.state == 'T')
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
        let roots = match &orders.subjects {
            // A command's orphans become this process's children.
            Subjects::Command(_) => vec![getpid().as_raw()],
            Subjects::Running(running) => running.pids.clone(),
        };
        let mut reports = Reports { lines: self.reports, helper: self.id, roots };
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
