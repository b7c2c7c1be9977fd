//! The spool's uploads, as `arcsum spool` lists, sends and discards them.

use std::path::PathBuf;

use arcsum_api::{BuildName, Code, Labels, Problem, Timestamp, UploadParams};
use serde::Serialize;

use super::attempts::discard_file;
use super::backing::Backing;
use super::delivery::Outbox;
use super::entry::{Entry, Envelope, Parcel};
use super::job::{Job, Plan};
use super::recover::recover;
use super::spool::{Kind, Spool};
use super::upload::{Route, Sent, id_from};
use crate::{Event, Result};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Its files are still where its processes write them.
    Collecting,
    Waiting,
    Refused,
    Unreadable,
}

/// One upload in the spool. What its file does not tell is null.
#[derive(Serialize)]
pub struct Spooled {
    /// The upload's, or else its file's name.
    pub id: String,
    pub state: State,
    pub build: Option<BuildName>,
    pub server: Option<String>,
    pub labels: Labels,
    pub time: Timestamp,
    pub bytes: u64,
    file: String,
    /// Why it was refused, or cannot be read.
    pub detail: Option<String>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    envelope: Option<Envelope>,
}

impl Spooled {
    fn read(path: PathBuf) -> Option<Self> {
        let (state, read) = match Kind::of(&path)? {
            Kind::Job => (State::Collecting, Plan::read(&path).map(|plan| Some(plan?.envelope))),
            Kind::Waiting => (State::Waiting, Envelope::read(&path)),
            Kind::Refused => (State::Refused, Envelope::read(&path)),
            Kind::Watch | Kind::Unfinished => return None,
        };
        let metadata = path.metadata().ok()?;
        let (state, envelope, error) = match read {
            Ok(envelope) => (state, envelope, None),
            Err(error) => (State::Unreadable, None, Some(error.to_string())),
        };
        let route = envelope.as_ref().map(|envelope| &envelope.route);
        let id = route.and_then(|route| route.params.id.as_ref()).map(ToString::to_string);
        Some(Self {
            id: id.unwrap_or(path.file_name()?.to_string_lossy().into_owned()),
            state,
            build: route.map(|route| route.build.clone()),
            server: envelope.as_ref().map(|envelope| envelope.server.clone()),
            labels: route.map(|route| route.params.labels.clone()).unwrap_or_default(),
            time: metadata.modified().ok()?.into(),
            bytes: metadata.len(),
            file: path.to_string_lossy().into_owned(),
            detail: error
                .or(envelope.as_ref().and_then(|envelope| Some(envelope.refusal.clone()?.detail))),
            path,
            envelope,
        })
    }

    /// Deletes it unsent. False if it is gone, or another process has it.
    pub fn discard(&self, spool: &Spool) -> Result<bool> {
        discard_file(&self.path, spool.events)
    }

    fn gone_or_in_use(&self) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let detail = format!("another arcsum is at work on {}, which has not arrived yet", self.id);
        Err(Problem::new(Code::BadRequest, detail, "send again once that has ended"))
    }
}

pub struct Contents {
    /// Oldest first.
    pub uploads: Vec<Spooled>,
    /// The number of jobs whose files have just turned out to be lost.
    pub losses: usize,
}

impl Spool {
    /// First finishes the jobs that other processes left.
    pub fn contents(&self) -> Contents {
        let losses = recover(self);
        Contents { uploads: self.files().into_iter().filter_map(Spooled::read).collect(), losses }
    }
}

/// What a user changes in an upload that is sent again.
#[derive(Default)]
pub struct Corrections {
    pub build: Option<BuildName>,
    /// Has the good files counted, and keeps the others.
    pub partial: bool,
}

impl Outbox {
    /// Sends an upload to this daemon, whichever it was made for. `None` if another process or
    /// another attempt got there first.
    pub fn resend(&self, upload: &Spooled, corrections: &Corrections) -> Result<Option<Sent>> {
        if upload.state == State::Collecting {
            return self.check_nothing_is_left(upload).map(|()| None);
        }
        if let Some(cause) = upload.detail.as_ref().filter(|_| upload.state == State::Unreadable) {
            let detail = format!("cannot read {}: {cause}", upload.file);
            let hint = "delete it with `arcsum spool discard`";
            return Err(Problem::new(Code::Malformed, detail, hint));
        }
        let Some(build) = corrections.build.clone().or(upload.build.clone()) else {
            let detail = format!("{} does not say which build it is for", upload.file);
            return Err(Problem::new(Code::BadRequest, detail, "give its id and --build"));
        };
        let mut envelope = upload.envelope.clone().unwrap_or_else(|| {
            let mut params = UploadParams::default();
            params.id = Some(id_from(blake3::Hasher::new().update(upload.id.as_bytes())));
            Envelope::new("", Route { build: build.clone(), params })
        });
        envelope.server = self.client.server().into();
        envelope.route.build = build;
        if corrections.partial {
            (envelope.route.params.partial, envelope.keeps_left_out) = (true, true);
        }
        let Some(entry) = Entry::open(&upload.path)? else {
            return upload.gone_or_in_use().map(|()| None);
        };
        let parcel = Parcel { envelope, body: entry.body()? };
        Ok(self.deliver(parcel, Backing::Entry(entry))?.counted())
    }

    /// A process that outlives its command, such as a compiler cache, may never write anything.
    fn check_nothing_is_left(&self, upload: &Spooled) -> Result<()> {
        let Some(job) = Job::take_over(&upload.path, self.spool.events)? else {
            return upload.gone_or_in_use();
        };
        if job.has_files_to_send()? {
            let detail = format!("{} is still being collected", upload.id);
            let hint = "send again once its processes have ended";
            return Err(Problem::new(Code::BadRequest, detail, hint));
        }
        self.tell(Event::MayStillWrite(&upload.id));
        Ok(())
    }
}
