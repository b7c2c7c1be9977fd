//! Moves what processes have written into the outbox.

use std::thread::JoinHandle;

use crate::files::Inputs;
use crate::outbox::{Backing, Failure, Fate, Job, JobFiles, Origin, Outbox, Parcel, Sent, Spool};
use crate::{Event, Result};

/// The last upload of a capture.
pub(super) struct Collected {
    pub(super) parcel: Parcel,
    pub(super) backing: Backing,
    /// Deletes the run's directory meanwhile, which takes about as long as the upload.
    clearing: Option<JoinHandle<Result<()>>>,
}

impl Collected {
    /// `None` if nothing was written. After an error the job stays for another try.
    pub(super) fn from(mut job: Job, spool: &Spool) -> Result<Option<Self>> {
        job.take()?;
        let Some(taken) = job.pack(Inputs::default())? else {
            return job.undo().and_then(|()| job.finish()).map(|()| None);
        };
        let parcel = taken.parcel.clone();
        let entry = match job.hand_over(&taken, spool) {
            Ok(entry) => entry,
            Err(no_entry) => {
                if let (Err(_), Origin::Run(run)) = (job.path(), &job.plan.origin) {
                    spool
                        .events
                        .tell(Event::OnlyInPlace { problem: &no_entry, directory: run.outer() });
                }
                let backing =
                    Backing::Unspooled { files: JobFiles { job, taken }.into(), no_entry };
                return Ok(Some(Self { parcel, backing, clearing: None }));
            }
        };
        let has_ended = matches!(&job.plan.origin, Origin::Run(run) if run.has_ended);
        let clear = move || job.clear().and_then(|()| job.finish());
        // Otherwise the job must be free again, to be discarded if another attempt counts.
        let clearing = if has_ended {
            std::thread::Builder::new().spawn(clear).ok()
        } else {
            clear().map(|()| None)?
        };
        Ok(Some(Self { parcel, backing: Backing::Entry(entry), clearing }))
    }

    pub(super) fn discard(self, outbox: &Outbox) -> Result<()> {
        let _ = self.clearing.map(JoinHandle::join);
        self.backing.discard_attempt(outbox)
    }

    /// An upload that waits safely for a daemon that is away is no error.
    pub(super) fn send(self, outbox: &Outbox) -> Result<Option<Sent>> {
        let is_safe = matches!(&self.backing, Backing::Entry(entry) if !outbox.spool.is_stand_in(entry.path()));
        let delivered = outbox.deliver(self.parcel, self.backing);
        if let Some(Ok(Err(problem))) = self.clearing.map(JoinHandle::join) {
            outbox.tell(Event::Trouble(&problem));
        }
        match delivered {
            Err(problem) if is_safe && Failure::of(&problem) == Failure::Passing => {
                outbox.tell(Event::Waits(&problem));
                Ok(None)
            }
            delivered => delivered.map(Fate::counted),
        }
    }
}
