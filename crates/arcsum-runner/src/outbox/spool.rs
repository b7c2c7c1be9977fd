//! Where the spool is, and which files it has.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use arcsum_api::{Code, Problem, Timestamp, failed_at};
use bytesize::ByteSize;
use rustix::process::geteuid;

use super::entry::Envelope;
use super::held::Held;
use crate::{Event, Events, Result};

/// What a file of the spool is, as its name's ending tells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Job,
    /// The job of a run in which no process can be seen any more, though one may be hiding.
    Watch,
    Waiting,
    Refused,
    /// An entry that is being written.
    Unfinished,
}

impl Kind {
    fn ending(self) -> &'static str {
        match self {
            Self::Job => "job",
            Self::Watch => "watch",
            Self::Waiting => "upload",
            Self::Refused => "refused.tar.zst",
            Self::Unfinished => "part",
        }
    }

    /// `None` unless we made the name up: the directory may hold a user's own files too.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let (stem, ending) = path.file_name()?.to_str()?.split_once('.')?;
        let all = [Self::Job, Self::Watch, Self::Waiting, Self::Refused, Self::Unfinished];
        all.into_iter().find(|kind| kind.ending() == ending && is_our_stem(stem))
    }

    /// The file of this kind that has the same stem as `path`.
    pub(super) fn beside(self, path: &Path) -> PathBuf {
        path.with_file_name(format!("{}.{}", stem(path), self.ending()))
    }
}

pub(super) fn stem(path: &Path) -> &str {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.split('.').next().unwrap_or_default()
}

/// A stem that sorts after the earlier ones.
pub(super) fn fresh_stem() -> String {
    format!("{:020}-{:08x}", Timestamp::now().nanos(), fastrand::u32(..))
}

/// What [`fresh_stem`] gives, with or without the number of a job's part.
fn is_our_stem(stem: &str) -> bool {
    let lengths: Vec<_> = stem.split('-').map(str::len).collect();
    matches!(lengths[..], [20, 8] | [20, 8, _])
        && stem.chars().all(|letter| letter == '-' || letter.is_ascii_hexdigit())
}

/// The files that came of the same job as `path`, itself included.
pub(super) fn of_same_job(path: &Path) -> Vec<PathBuf> {
    let job_of = |path: &Path| stem(path).split('-').take(2).collect::<String>();
    let beside = listing(path.parent().unwrap_or(Path::new("."))).map(|entry| entry.path());
    beside.filter(|other| Kind::of(other).is_some() && job_of(other) == job_of(path)).collect()
}

#[derive(Clone)]
pub struct Spool {
    configured: Option<PathBuf>,
    /// Under the temporary directory, for when `configured` cannot be used.
    stand_in: PathBuf,
    pub(crate) limit: ByteSize,
    pub(crate) events: Events,
}

impl Spool {
    /// `directory` defaults to one under the user's home.
    pub fn open(directory: Option<PathBuf>, limit: ByteSize, events: Events) -> Spool {
        let variable =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let state =
            variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        let configured = directory.or(state.map(|state| state.join("arcsum/spool")));
        let key =
            blake3::hash(configured.as_deref().unwrap_or(Path::new("")).as_os_str().as_bytes());
        let name = format!("arcsum-spool-{}-{}", geteuid().as_raw(), &key.to_hex()[..8]);
        Spool { configured, stand_in: std::env::temp_dir().join(name), limit, events }
    }
}

fn listing(directory: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

impl Spool {
    /// Anyone could have made a directory of that name.
    fn trusted_stand_in(&self) -> Option<&PathBuf> {
        let metadata = self.stand_in.symlink_metadata().ok()?;
        let is_ours = metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o077 == 0;
        (metadata.is_dir() && is_ours).then_some(&self.stand_in)
    }

    /// The configured directory, for what must outlast a restart.
    pub(crate) fn lasting_directory(&self) -> Result<PathBuf> {
        let none = || {
            Problem::new(
                Code::Failed,
                "there is no spool, since HOME is not set",
                "name a directory with --spool",
            )
        };
        let directory = self.configured.as_ref().ok_or_else(none)?;
        let created = DirBuilder::new().recursive(true).mode(0o700).create(directory);
        created
            .and_then(|()| directory.canonicalize())
            .map_err(failed_at("use the spool", directory))
    }

    /// Every file, oldest first.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let directories = self.configured.iter().chain(self.trusted_stand_in());
        let mut paths: Vec<_> = directories
            .flat_map(|directory| listing(directory))
            .map(|entry| entry.path())
            .collect();
        paths.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
        paths
    }

    /// The entries that wait, oldest first.
    pub(super) fn waiting(&self) -> Vec<(PathBuf, Envelope)> {
        let mut found = Vec::new();
        for path in self.files().into_iter().filter(|path| Kind::of(path) == Some(Kind::Waiting)) {
            if let Ok(Some(envelope)) = Envelope::read(&path) {
                found.push((path, envelope));
            }
        }
        found
    }

    /// Whether `path` is in a directory that the next restart of the machine may clear.
    pub(crate) fn is_stand_in(&self, path: &Path) -> bool {
        path.starts_with(&self.stand_in)
    }

    /// A new job file, in the first directory where `write_plan` succeeds.
    pub(super) fn create_job(
        &self,
        stem: &str,
        write_plan: impl Fn(&Held) -> io::Result<()>,
    ) -> Result<Held> {
        let create_in = |directory: &Path| {
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            if directory == self.stand_in && self.trusted_stand_in().is_none() {
                return Err(io::Error::other("it is another user's"));
            }
            let held = Held::create(Kind::Job.beside(&directory.join(stem)))?;
            match write_plan(&held) {
                Ok(()) => Ok(held),
                Err(error) => held.remove().and(Err(error)),
            }
        };
        let problem = match &self.configured {
            Some(directory) => match create_in(directory) {
                Ok(held) => return Ok(held),
                Err(error) => failed_at("use the spool", directory)(error),
            },
            None => Problem::new(Code::Failed, "there is no spool, since HOME is not set", ""),
        };
        let problem = Problem::new(Code::Failed, problem.detail, "name a directory with --spool");
        let held = create_in(&self.stand_in).map_err(|_| problem.clone())?;
        self.events.tell(Event::UsingStandIn { problem: &problem, directory: &self.stand_in });
        Ok(held)
    }

    /// A full spool refuses the new upload and keeps the old.
    pub(super) fn check_room(&self, directory: &Path, bytes: usize) -> Result<()> {
        let sizes = listing(directory).filter_map(|entry| Some(entry.metadata().ok()?.len()));
        if sizes.sum::<u64>() + bytes as u64 <= self.limit.0 {
            return Ok(());
        }
        Err(Problem::new(
            Code::StorageFull,
            format!("the spool {} is full ({})", directory.display(), self.limit),
            "bring the server back, raise --max-spool, or make room with `arcsum spool discard`",
        ))
    }
}
