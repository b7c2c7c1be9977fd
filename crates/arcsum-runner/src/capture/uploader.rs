//! Uploads the helper's batches while the processes run, each time as the next part of their job.

use std::process::ChildStdin;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use arcsum_api::{Code, Problem, failed};
use arcsum_live::helper::{Report, Reports, Working};

use crate::client::Settings;
use crate::files::Inputs;
use crate::outbox::{Backing, Entry, Failure, Fate, Job, Origin, Outbox, Parcel, Spool};
use crate::{Event, Events, Loss, Result};

/// One thread puts the parts into the spool and another sends them, so that a server that hangs
/// keeps nothing from becoming safe.
pub(super) struct Uploader {
    input: ChildStdin,
    spooling: JoinHandle<Spooled>,
    sending: Sending,
}

/// How the helper's work ended.
pub(super) struct Spooled {
    pub(super) job: Job,
    pub(super) has_parts: bool,
    pub(super) has_lost_helper: bool,
}

pub(super) struct Sending(JoinHandle<Deliveries>);

#[derive(Default)]
pub(super) struct Deliveries {
    /// A part was refused, or cannot be sent until someone mends the address or the token.
    pub(super) has_failed: bool,
    /// Another attempt at the same test counts instead.
    pub(super) is_superseded: bool,
}

/// A part that the spool holds.
struct Part {
    entry: Entry,
    parcel: Parcel,
}

fn crashed<T>(_: T) -> Problem {
    Problem::new(
        Code::Internal,
        "a thread has crashed",
        "the next run or push uploads what is left",
    )
}

impl Uploader {
    /// `when_over` is called if the helper ends its work unasked, and also if it is asked.
    pub(super) fn start(
        helper: Working,
        job: Job,
        spool: &Spool,
        settings: &Settings,
        when_over: fn(),
    ) -> Result<Self> {
        let (parts, to_send) = channel();
        let (own_spool, settings) = (spool.clone(), settings.clone());
        let spawn_failed = || failed("start a thread");
        let sending =
            std::thread::Builder::new().spawn(move || send_parts(&to_send, &own_spool, &settings));
        let spool = spool.clone();
        let spooling = std::thread::Builder::new().spawn(move || {
            let spooled = spool_parts(helper.reports, job, &spool, &parts);
            when_over();
            spooled
        });
        Ok(Self {
            input: helper.input,
            spooling: spooling.map_err(spawn_failed())?,
            sending: Sending(sending.map_err(spawn_failed())?),
        })
    }

    /// Waits for the helper's last counts, which are then the job's to take.
    pub(super) fn finish(self) -> Result<(Spooled, Sending)> {
        drop(self.input);
        Ok((self.spooling.join().map_err(crashed)?, self.sending))
    }
}

impl Sending {
    pub(super) fn wait(self) -> Result<Deliveries> {
        self.0.join().map_err(crashed)
    }
}

/// For the reports that ask for nothing to be done.
pub(super) fn pass_on(report: &Report, events: Events) {
    match report {
        Report::Refused(problem) => events.tell(Event::Failed(problem)),
        Report::Warning(warning) => events.tell(Event::HelperWarns(warning)),
        Report::Descendants(count) => events.tell(Event::DescendantsTaken(*count)),
        _ => {}
    }
}

fn spool_parts(mut reports: Reports, job: Job, spool: &Spool, parts: &Sender<Part>) -> Spooled {
    let (mut spooled, events) = (Spooled::new(job), spool.events);
    spooled.job.is_running = true;
    for report in &mut reports {
        match report {
            Report::Finished => return spooled,
            Report::Lost => spooled.job.note_loss(false),
            Report::Due => match spooled.next_part(spool) {
                Ok(part) => part.into_iter().for_each(|part| drop(parts.send(part))),
                Err(problem) => events.tell(Event::PartDelayed(&problem)),
            },
            other => pass_on(&other, events),
        }
    }
    spooled.has_lost_helper = true;
    match &spooled.job.plan.origin {
        // Nothing is lost as long as the processes live, since the next `attach` goes on from the ledgers.
        Origin::Run(run) if !run.was_started() => events.tell(Event::NoLongerAttached),
        _ => spooled.job.report_loss(Loss::HelperKilled),
    }
    reports.resume_programs();
    spooled
}

impl Spooled {
    pub(super) fn new(job: Job) -> Self {
        Self { job, has_parts: false, has_lost_helper: false }
    }

    fn next_part(&mut self, spool: &Spool) -> Result<Option<Part>> {
        let job = &mut self.job;
        // The last part may have been left half cleared.
        job.clear_and_open()?;
        if !job.has_files_to_send()? {
            return Ok(None);
        }
        job.take()?;
        let Some(taken) = job.pack(Inputs::default())? else { return Ok(None) };
        let entry = job.hand_over(&taken, spool)?;
        self.has_parts = true;
        job.clear_and_open()?;
        Ok(Some(Part { entry, parcel: taken.parcel }))
    }
}

fn send_parts(parts: &Receiver<Part>, spool: &Spool, settings: &Settings) -> Deliveries {
    let (mut deliveries, events) = (Deliveries::default(), spool.events);
    let Ok(client) = settings.impatient().client(events) else { return deliveries };
    let outbox = Outbox::new(spool.clone(), client);
    let mut was_away = false;
    for Part { entry, parcel } in parts {
        if deliveries.is_superseded {
            entry.remove().unwrap_or_else(|problem| events.tell(Event::Trouble(&problem)));
            continue;
        }
        // A part that is let go of waits in the spool.
        if !outbox.send_waiting(&parcel.envelope.route.build) && was_away {
            continue;
        }
        match outbox.deliver(parcel, Backing::Entry(entry)) {
            Ok(Fate::Superseded) => deliveries.is_superseded = true,
            Ok(fate) => {
                was_away = false;
                fate.counted().iter().for_each(|sent| events.tell(Event::PartCounted(sent)));
            }
            Err(problem) if Failure::of(&problem) == Failure::Passing => {
                was_away = true;
                events.tell(Event::Waits(&problem));
            }
            Err(problem) => {
                deliveries.has_failed = true;
                events.tell(Event::Failed(&problem));
            }
        }
    }
    deliveries
}
