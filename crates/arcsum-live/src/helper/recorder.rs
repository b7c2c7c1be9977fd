//! The helper's thread that takes readings and keeps the accounts, so that tracing never waits for a disk.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Result;
use super::batch::{Batch, BatchNote};
use super::causes::Cause;
use super::ledger_files::{Account, is_being_written};
use super::messages::Report;
use super::places::Places;
use super::refusals::SUPPORTED;
use crate::{End, Image, Ledger, NewCounts, ReadError};

/// An upload is made early once so many files or bytes wait, to stay within a server's limits.
const MOST_FILES: usize = 10_000;
const MOST_BYTES: usize = 64 << 20;

/// A program that is writing its files is tried again after this, a few times.
const RETRY_AFTER: Duration = Duration::from_millis(25);
const MOST_TRIES: usize = 8;

/// A program in a process.
pub(super) struct Program {
    /// As messages call it.
    pub(super) name: String,
    /// The process's id as it sees it, which is another in a container.
    pub(super) own_pid: i32,
    pub(super) image: Option<Arc<Image>>,
    pub(super) account: Account,
    pub(super) ledger: Ledger,
    /// Those that go with its next batch.
    pub(super) losses: Vec<Cause>,
}

pub(super) enum Event {
    Began {
        pid: i32,
        program: Box<Program>,
    },
    Ended {
        pid: i32,
        end: End,
    },
    Tell(Report),
    /// Counts that are no one program's are lost, and perhaps doubled too.
    Inexact {
        doubled: bool,
        warning: String,
    },
    /// Take the last readings that anyone waits for.
    Finish,
}

pub(super) struct Recorder {
    places: Places,
    every: Option<Duration>,
    programs: BTreeMap<i32, Program>,
    /// Each kind of trouble is told once.
    told: HashSet<&'static str>,
    waiting_files: usize,
    waiting_bytes: usize,
}

/// Nobody may be listening any more, and one who has been stopped must not hold the programs up. A
/// line is written whole or not at all.
pub(super) fn tell(report: &Report) {
    if let Ok(line) = serde_json::to_string(report) {
        let _ = rustix::io::ioctl_fionbio(std::io::stdout(), true);
        let _ = rustix::io::write(std::io::stdout(), (line + "\n").as_bytes());
    }
}

impl Recorder {
    pub(super) fn new(places: Places, every: Option<Duration>) -> Self {
        Self {
            places,
            every,
            programs: BTreeMap::new(),
            told: HashSet::new(),
            waiting_files: 0,
            waiting_bytes: 0,
        }
    }

    /// Until no more events can come. `reads_at_once` is for programs that have been running.
    pub(super) fn work(mut self, events: &Receiver<Event>, reads_at_once: bool) {
        // Until it has heard of the start, the other side would take a call for an upload for its failure.
        let mut due: Option<Instant> = None;
        loop {
            let wait =
                due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
            match if wait.is_zero() {
                Err(RecvTimeoutError::Timeout)
            } else {
                events.recv_timeout(wait)
            } {
                Ok(Event::Began { pid, program }) => drop(self.programs.insert(pid, *program)),
                Ok(Event::Ended { pid, end }) => self.close(pid, end),
                Ok(Event::Tell(report)) => {
                    tell(&report);
                    if let (Report::Started, Some(every)) = (report, self.every) {
                        due = Instant::now().checked_add(if reads_at_once {
                            Duration::ZERO
                        } else {
                            every
                        });
                    }
                }
                Ok(Event::Inexact { doubled, warning }) => {
                    self.note(BatchNote { lost: true, doubled, ..BatchNote::default() });
                    tell(&Report::Warning(warning));
                }
                Ok(Event::Finish) => {
                    for program in self.programs.values_mut() {
                        program.account.is_followed = false;
                    }
                    if self.every.is_some() || reads_at_once {
                        self.read_all();
                    }
                    tell(&Report::Finished);
                }
                Err(RecvTimeoutError::Timeout) => {
                    let started = Instant::now();
                    self.read_all();
                    self.call_for_upload();
                    // The programs wait once events pile up, so readings get at most half of the time.
                    let took = started.elapsed();
                    let rest = self.every.unwrap_or_default().saturating_sub(took).max(took);
                    due = Instant::now().checked_add(rest);
                }
                Err(RecvTimeoutError::Disconnected) => return tell(&Report::Finished),
            }
        }
    }

    fn call_for_upload(&mut self) {
        (self.waiting_files, self.waiting_bytes) = (0, 0);
        tell(&Report::Due);
    }

    fn note(&self, note: BatchNote) {
        if self.places.add_note(note).is_err() {
            tell(&Report::Lost);
        }
    }

    /// For losses that are on disk.
    fn warn_of(&mut self, causes: Vec<Cause>, name: &str, image: Option<&Image>) {
        for cause in causes {
            if self.told.insert(cause.kind()) {
                tell(&Report::Warning(cause.describe(name, image)));
            }
        }
    }

    fn read_all(&mut self) {
        let mut left: Vec<_> = self.programs.keys().copied().collect();
        for _ in 0..MOST_TRIES {
            left.retain(|pid| {
                let Some(mut program) = self.programs.remove(pid) else { return false };
                let is_done = self.read(&mut program).unwrap_or_else(|problem| {
                    tell(&Report::Warning(format!(
                        "the counts of {} wait for the next reading: {problem}",
                        program.name
                    )));
                    true
                });
                self.programs.insert(*pid, program);
                !is_done
            });
            if left.is_empty() {
                return;
            }
            std::thread::sleep(RETRY_AFTER);
        }
    }

    /// False if this is a bad moment. Nothing is lost by that, or by an error.
    fn read(&mut self, program: &mut Program) -> Result<bool> {
        let Some(image) = &program.image else { return Ok(true) };
        if let Some(directory) = self.places.written_by(program.own_pid) {
            if is_being_written(&directory) {
                return Ok(false);
            }
            program.account.take(&directory)?;
        }
        let (counted, written) = program.account.written()?;
        let reading = match image.reading() {
            Ok(Some(reading)) => reading,
            Ok(None) => return Ok(false),
            Err(ReadError::Ended) => return Ok(true),
            // Its end will show whether anything is lost.
            Err(error) => {
                if self.told.insert("unreadable now") {
                    tell(&Report::Warning(format!("{} cannot be read: {error}", program.name)));
                }
                return Ok(true);
            }
        };
        // The memory must be that of the moment after the last file.
        if self.places.written_by(program.own_pid).is_some() || program.account.taken() != counted {
            return Ok(false);
        }
        let before = program.ledger.clone();
        let Some(new) = program.ledger.update(reading, written) else { return Ok(false) };
        let (mut batch, mut causes) = self.look_over(new, &program.name);
        batch.note.lost |= !program.losses.is_empty();
        let account = &mut program.account;
        let is_on_disk = account.is_followed == account.was_followed() || program.ledger.is_empty();
        if batch.is_empty() && counted.is_empty() && is_on_disk {
            return Ok(true);
        }
        let recorded = account.record(Some(&program.ledger), counted, batch);
        recorded.inspect_err(|_| program.ledger = before)?;
        causes.append(&mut program.losses);
        self.warn_of(causes, &program.name, Some(image));
        Ok(true)
    }

    fn close(&mut self, pid: i32, end: End) {
        let Some(program) = self.programs.remove(&pid) else { return };
        let (name, image) = (program.name.clone(), program.image.clone());
        let causes = self.record_end(program, end).unwrap_or_else(|problem| {
            self.note(BatchNote { lost: true, ..BatchNote::default() });
            vec![Cause::Unwritten(problem.into())]
        });
        self.warn_of(causes, &name, image.as_deref());
        if self.waiting_files >= MOST_FILES || self.waiting_bytes >= MOST_BYTES {
            self.call_for_upload();
        }
    }

    fn record_end(&mut self, mut program: Program, end: End) -> Result<Vec<Cause>> {
        let (counted, written) = program.account.written()?;
        let (reading, unseen) = match end {
            End::Read(reading) => (Some(reading), None),
            End::Missed if written.is_empty() => (None, Some(Cause::MissedEnd)),
            End::Unreadable(error) if written.is_empty() => (None, Some(Cause::Unreadable(error))),
            _ => (None, None),
        };
        let (mut batch, mut causes) =
            self.look_over(program.ledger.close(reading, written), &program.name);
        causes.extend(unseen.into_iter().chain(program.losses));
        batch.note.lost = !causes.is_empty();
        program.account.record(None, counted, batch).map(|()| causes)
    }

    fn look_over(&mut self, new: NewCounts, name: &str) -> (Batch, Vec<Cause>) {
        self.waiting_files += new.files.len();
        self.waiting_bytes += new.files.iter().map(|file| file.bytes.len()).sum::<usize>();
        if let Some(compiler) = new.unsupported.filter(|_| self.told.insert("unsupported")) {
            tell(&Report::Warning(format!(
                "{name} has code from {compiler}, of which only the profile that it writes itself is seen. {SUPPORTED}"
            )));
        }
        let causes = new.doubts.iter().copied().map(Cause::Gap).collect();
        (new.into(), causes)
    }
}
