//! What `run` and `attach` share: parts while the processes live, and a last upload at their end.

use std::time::Duration;

use arcsum_api::{BuildName, Label, Labels, Outcome, UploadId, UploadParams};
use arcsum_live::helper::Working;
use arcsum_live::processes::Descendant;

use super::collected::Collected;
use super::supervise::Ending;
use super::uploader::{Sending, Spooled, Uploader};
use crate::client::Settings;
use crate::outbox::{
    Envelope, Job, Outbox, Route, RunDirectory, Sent, Spool, discard_killed_attempts, random_id,
    recover, with_host,
};
use crate::{Event, Later, Result};

/// The options of `run` and `attach`.
pub struct Capture {
    pub build: BuildName,
    pub id: Option<UploadId>,
    pub labels: Labels,
    pub partial: bool,
    pub every: Option<Duration>,
    pub spool: Spool,
    pub settings: Settings,
}

pub struct Captured {
    pub last: Result<Last>,
    /// A part was refused, or cannot be sent until someone mends the address or the token.
    pub has_failed_part: bool,
    /// The process that read the counters was killed.
    pub has_lost_helper: bool,
}

/// What became of the last upload.
pub enum Last {
    Counted(Box<Sent>),
    /// It waits, or was not needed. Events have told all there is to tell.
    Told,
    /// The processes gave no counts at all.
    NoCounts,
}

/// The processes whose counts are captured.
pub(super) trait Subject {
    /// Ends [`Self::wait`] early. It is called once the helper has no more to read.
    fn wake() {}

    fn wait(&mut self) -> Result<Over>;

    /// All is safe, so from here on a signal may end this process.
    fn release_signals(&self);
}

#[derive(Default)]
pub(super) struct Over {
    pub(super) ending: Option<Ending>,
    pub(super) survivors: Vec<Descendant>,
}

/// A capture that has begun.
pub(super) struct Session<'a> {
    pub(super) capture: &'a Capture,
    outbox: Outbox,
    pub(super) envelope: Envelope,
}

impl<'a> Session<'a> {
    /// Anything wrong with the options shows here, before a long test is run.
    pub(super) fn new(capture: &'a Capture) -> Result<Self> {
        let client = capture.settings.impatient().client(capture.spool.events)?;
        let mut params = UploadParams::default();
        params.id = Some(capture.id.clone().unwrap_or_else(random_id));
        params.labels = with_host(capture.labels.clone());
        params.partial = capture.partial;
        params.origin = Some(UploadParams::FRESH_ORIGIN.into());
        let envelope =
            Envelope::new(client.server(), Route { build: capture.build.clone(), params });
        Ok(Self { capture, outbox: Outbox::new(capture.spool.clone(), client), envelope })
    }

    /// Uploads parts until `subject` is over, and then the rest.
    pub(super) fn follow<S: Subject>(
        mut self,
        subject: &mut S,
        job: Job,
        helper: Option<Working>,
    ) -> Result<Captured> {
        let Capture { spool, settings, .. } = self.capture;
        let (over, spooled, sending) = match helper {
            Some(helper) => {
                let uploader = Uploader::start(helper, job, spool, settings, S::wake)?;
                let over = subject.wait()?;
                let (spooled, sending) = uploader.finish()?;
                (over, spooled, Some(sending))
            }
            None => (subject.wait()?, Spooled::new(job), None),
        };
        let Spooled { mut job, has_parts, has_lost_helper } = spooled;
        self.end(&mut job, &over)?;
        if has_parts && !job.has_files_to_send()? {
            job.note_end();
        }
        let collected = Collected::from(job, spool);
        subject.release_signals();

        let parts = sending.map(Sending::wait).transpose()?.unwrap_or_default();
        let outbox = self.send_backlog(collected.as_ref().ok().and_then(Option::as_ref));
        let last = collected.and_then(|collected| match collected {
            Some(collected) if parts.is_superseded => {
                collected.discard(&outbox).map(|()| Last::Told)
            }
            Some(collected) => {
                Ok(collected.send(&outbox)?.map(Box::new).map_or(Last::Told, Last::Counted))
            }
            None if has_parts || !over.survivors.is_empty() => Ok(Last::Told),
            None => Ok(Last::NoCounts),
        });
        Ok(Captured { last, has_failed_part: parts.has_failed, has_lost_helper })
    }

    /// Records how the subject ended, which all further uploads of the job say.
    fn end(&mut self, job: &mut Job, over: &Over) -> Result<()> {
        if let Some(ending) = over.ending {
            let params = &mut self.envelope.route.params;
            params.labels.entry(Label::EXIT.into()).or_insert(ending.code().to_string());
            let outcome = if ending.code() == 0 { Outcome::Passed } else { Outcome::Failed };
            params.attempt.iter_mut().for_each(|attempt| attempt.outcome = outcome);
        }
        let survivors = over.survivors.iter().map(|survivor| survivor.id).collect();
        let directory = job.end_run(self.envelope.clone(), survivors)?;
        if !over.survivors.is_empty() {
            let later = self.provide_for_survivors(job, &directory);
            self.outbox.tell(Event::Survivors { processes: &over.survivors, later });
        }
        if directory.helper.is_some() && directory.has_plain_files() {
            self.outbox.tell(Event::UnreadableRuntime);
        }
        Ok(())
    }

    fn provide_for_survivors<'b>(&self, job: &Job, directory: &'b RunDirectory) -> Later<'b> {
        let record = match job.path() {
            Ok(record) => record,
            Err(no_record) => return Later::Nobody { no_record, directory: directory.outer() },
        };
        let helper = directory.helper.filter(|helper| helper.is_alive());
        let Some((helper, every)) = helper.zip(self.capture.every) else {
            return Later::NextCommand;
        };
        match self.capture.start_uploader(helper, every, record) {
            Ok(()) => Later::Uploader,
            Err(problem) => {
                self.outbox.tell(Event::Trouble(&problem));
                Later::NextCommand
            }
        }
    }

    /// Sends what earlier commands left. Returns the outbox for `last`, which does not try again
    /// if the daemon has just been away.
    fn send_backlog(&self, last: Option<&Collected>) -> Outbox {
        let Capture { spool, build, .. } = self.capture;
        recover(spool);
        if let Some(last) = last
            && let Err(problem) = discard_killed_attempts(&last.parcel.envelope, spool)
        {
            self.outbox.tell(Event::Trouble(&problem));
        }
        if self.outbox.send_waiting(build) {
            self.outbox.clone()
        } else {
            self.outbox.without_retries()
        }
    }
}
