//! The data files that a process adds to, if they are not its own. As it writes one, the runtime
//! first merges what is there into the counters in memory, which then hold other runs' counts too.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arcsum_format::{DataFile, Header};
use memchr::memmem;
use parking_lot::Mutex;
use procfs::process::{FDTarget, Process};

use crate::counts::Counts;
use crate::no_links;

const QUIET: Duration = Duration::from_millis(20);
const LARGEST_FILE: u64 = 256 << 20;

/// What a dump has merged into an object's counters.
#[derive(Clone, Default)]
pub(crate) enum Merged {
    #[default]
    Unknown,
    Nothing,
    File(Arc<Counts>),
}

#[derive(Clone)]
struct Seen {
    modified: SystemTime,
    runs: u64,
    counts: Arc<Counts>,
}

/// Where a process writes, as its environment says.
pub(crate) struct SharedFiles {
    process: i32,
    prefix: Option<Vec<u8>>,
    strip: usize,
    /// Each as this process, its parent or its children last saw it.
    seen: Arc<Mutex<HashMap<Vec<u8>, Seen>>>,
    /// For each object whose counters are dumped.
    merged: HashMap<Vec<u8>, Merged>,
}

impl SharedFiles {
    pub(crate) fn of(process: i32, environment: &[u8]) -> Self {
        let variable = |name: &[u8]| {
            environment.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(name))
        };
        let strip = variable(b"GCOV_PREFIX_STRIP=")
            .and_then(|number| str::from_utf8(number).ok()?.parse().ok());
        let prefix = variable(b"GCOV_PREFIX=").filter(|prefix| !prefix.is_empty());
        Self {
            process,
            prefix: prefix.map(Vec::from),
            strip: strip.unwrap_or(0),
            seen: Arc::default(),
            merged: HashMap::new(),
        }
    }

    pub(crate) fn take_after(&mut self, parent: &Self) {
        self.seen = parent.seen.clone();
    }

    fn prefix_has(&self, text: &[u8]) -> bool {
        self.prefix.as_ref().is_some_and(|prefix| memmem::find(prefix, text).is_some())
    }

    /// Whether a plain `arcsum run` will upload what it writes.
    pub(crate) fn is_collected(&self) -> bool {
        self.prefix_has(b"/arcsum-run-") && !self.prefix_has(b"%p")
    }

    fn open(&self, name: &[u8]) -> Option<File> {
        let names: Vec<_> =
            name.split(|&byte| byte == b'/').filter(|name| !name.is_empty()).collect();
        let kept = names[self.strip.min(names.len().saturating_sub(1))..].join(&b'/');
        let is_absolute = self
            .prefix
            .as_deref()
            .map_or(self.strip == 0 && name.starts_with(b"/"), |prefix| prefix.starts_with(b"/"));
        let start = format!("/proc/{}/{}/", self.process, if is_absolute { "root" } else { "cwd" });
        let mut path = [self.prefix.as_deref().unwrap_or_default(), b"/", &kept].concat();
        while let Some(place) = memmem::find(&path, b"%p") {
            path.splice(place..place + 2, self.process.to_string().into_bytes());
        }
        no_links::open_under(start.as_ref(), Path::new(OsStr::from_bytes(&path))).ok()
    }

    /// `None` unless it is a file that the runtime of an object with this header would merge.
    fn read(&self, name: &[u8], own: Header) -> Option<Seen> {
        // A live run takes each process's files, and so knows what was merged.
        let opened = self.open(name).filter(|_| !self.prefix_has(b"/arcsum-run-"))?;
        let modified = opened.metadata().ok()?.modified().ok()?;
        let is_settled = modified.elapsed().is_ok_and(|age| age.as_secs() > 0);
        if let Some(known) =
            self.seen.lock().get(name).filter(|known| is_settled && known.modified == modified)
        {
            return Some(known.clone());
        }
        let mut bytes = Vec::new();
        opened.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
        let file = DataFile::parse(bytes.into()).ok()?;
        let found = file.header();
        let fits = if own.dialect.has_header_checksum() {
            found.checksum == own.checksum
        } else {
            found.stamp == own.stamp
        };
        Some(Seen {
            modified,
            runs: file.summary().runs()?,
            counts: Counts::of_file(&file).filter(|_| fits)?.into(),
        })
    }

    /// Whether its file has just been written.
    pub(crate) fn is_being_written(&self, name: &[u8]) -> bool {
        let modified = self
            .seen
            .lock()
            .get(name)
            .and_then(|_| self.open(name)?.metadata().ok()?.modified().ok());
        modified.is_some_and(|time| time.elapsed().is_ok_and(|age| age < QUIET))
    }

    pub(crate) fn is_any_open(&self) -> bool {
        let descriptors = (!self.seen.lock().is_empty())
            .then(|| Process::new(self.process).ok()?.fd().ok())
            .flatten();
        let is_data =
            |path: &PathBuf| path.extension().is_some_and(|extension| extension == "gcda");
        descriptors
            .into_iter()
            .flatten()
            .flatten()
            .any(|open| matches!(&open.target, FDTarget::Path(path) if is_data(path)))
    }

    /// Returns the file as it was last seen, and as it is now.
    fn refresh(&self, name: &[u8], header: Header) -> (Option<Seen>, Option<Seen>) {
        let (now, mut seen) = (self.read(name, header), self.seen.lock());
        let before = match &now {
            Some(now) => seen.insert(name.into(), now.clone()),
            None => seen.remove(name),
        };
        (before, now)
    }

    /// For an object whose counters have not been dumped.
    pub(crate) fn remember(&mut self, name: &[u8], header: Header) {
        self.merged.remove(name);
        self.refresh(name, header);
    }

    /// For one whose counters have been. It is known only if no other process has written meanwhile,
    /// which the number of runs shows: a process's first dump adds one, and its later ones none.
    pub(crate) fn merged(&mut self, name: &[u8], header: Header) -> Merged {
        if let Some(known) = self.merged.get(name) {
            return known.clone();
        }
        let merged = match self.refresh(name, header) {
            (None, Some(now)) if now.runs == 1 => Merged::Nothing,
            (Some(before), Some(now))
                if now.runs == before.runs + 1
                    || (now.runs == before.runs && now.modified > before.modified) =>
            {
                Merged::File(before.counts)
            }
            _ => Merged::Unknown,
        };
        self.merged.insert(name.into(), merged.clone());
        merged
    }
}
