//! The last upload of a `run` or an `attach`.

use std::thread::JoinHandle;

use arcsum_api::{Code, Problem};

use crate::client::Client;
use crate::files::Inputs;
use crate::outbox::{
    Entry, Envelope, Failure, Job, Origin, Parcel, Sent, Spool, Taken, UNKNOWN_EXIT, deliver,
    is_repeat_of_attempt,
};
use crate::{Event, Events, Result};

/// What a command wrote.
pub enum Collected {
    Spooled {
        parcel: Box<Parcel>,
        entry: Entry,
        /// Deletes the run's directory meanwhile, which takes about as long as the upload.
        clearing: Option<JoinHandle<Result<()>>>,
    },
    /// The spool cannot hold it, so its files stay where they are until the server has answered.
    InPlace { job: Box<Job>, taken: Box<Taken>, no_entry: Problem },
}

impl Collected {
    pub fn discard(self) -> Result<()> {
        match self {
            Self::Spooled { entry, clearing, .. } => {
                let _ = clearing.map(JoinHandle::join);
                entry.remove()
            }
            Self::InPlace { job, .. } => job.discard(),
        }
    }

    pub fn send(self, spool: &Spool, client: &Client, events: Events) -> Result<Option<Sent>> {
        let sent = match self {
            Collected::Spooled { parcel, entry, clearing } => {
                let is_safe = !spool.is_stand_in(entry.path());
                let delivered = deliver(entry, *parcel, client, events);
                if let Some(Ok(Err(problem))) = clearing.map(JoinHandle::join) {
                    events.tell(Event::Trouble(&problem));
                }
                match delivered {
                    Err(problem) if Failure::of(&problem) == Failure::Passing && is_safe => {
                        events.tell(Event::Waits(&problem));
                        return Ok(None);
                    }
                    sent => sent?,
                }
            }
            Collected::InPlace { job, taken, no_entry } => {
                send_in_place(*job, &taken, &no_entry, client, events)?
            }
        };
        Ok(sent)
    }
}

/// The envelope for what is left if this process is killed. A process killed with it may have
/// written half a file, which must not keep the others from counting.
pub fn if_interrupted(envelope: &Envelope) -> Envelope {
    let mut envelope = envelope.clone();
    let params = &mut envelope.route.params;
    params.labels.entry("exit".into()).or_insert(UNKNOWN_EXIT.into());
    envelope.keeps_left_out = !std::mem::replace(&mut params.partial, true);
    envelope
}

/// Moves what has been written into the spool. After an error the job stays for another try.
pub fn collect(mut job: Job, spool: &Spool) -> Result<Option<Collected>> {
    job.take()?;
    let Some(taken) = job.pack(Inputs::default())? else {
        return job.undo().and_then(|()| job.finish()).map(|()| None);
    };
    Ok(Some(match job.hand_over(&taken, spool) {
        Ok(entry) => {
            let has_ended = matches!(&job.plan.origin, Origin::Run(run) if run.has_ended);
            let clear = move || job.clear().and_then(|()| job.finish());
            // Otherwise the job must be free again, to be discarded if another attempt counts.
            let clearing = if has_ended {
                std::thread::Builder::new().spawn(clear).ok()
            } else {
                clear().map(|()| None)?
            };
            Collected::Spooled { parcel: taken.parcel.into(), entry, clearing }
        }
        Err(no_entry) => Collected::InPlace { job: job.into(), taken: taken.into(), no_entry },
    }))
}

fn send_in_place(
    mut job: Job,
    taken: &Taken,
    no_entry: &Problem,
    client: &Client,
    events: Events,
) -> Result<Option<Sent>> {
    let Parcel { envelope, body } = &taken.parcel;
    // Left past --max-spool, the files of one run after another would fill the disk instead.
    let can_wait = job.path().is_ok() && no_entry.code != Code::StorageFull;
    let outcome = match envelope.route.send(body.clone(), client) {
        Ok(sent) => {
            events.tell(Event::Answered(&sent));
            Ok(Some(sent))
        }
        Err(problem) if is_repeat_of_attempt(&problem, envelope, events) => {
            return job.discard().map(|()| None);
        }
        Err(mut problem) if can_wait => {
            problem.hint += &format!(
                ". Since {no_entry}, the files wait where they are, and the next run or push sends them"
            );
            return Err(problem);
        }
        Err(problem) => {
            let code = if Failure::of(&problem) == Failure::Passing {
                no_entry.code
            } else {
                problem.code
            };
            let detail = format!("{problem}; and {no_entry}, so this run's profile is lost");
            Err(Problem::new(code, detail, &no_entry.hint).with_files(problem.files))
        }
    };
    job.settle(taken, None)?;
    job.clear()?;
    job.finish().and(outcome)
}
