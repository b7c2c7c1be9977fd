//! On disk, what has been counted of each traced program, and the batches of new counts.
//!
//! A step writes its batch, then replaces the ledger, and only then moves the batch out and deletes
//! the files that went into it. So whoever finds an account can finish or undo its last step.

use std::fs::{self, DirBuilder};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use arcsum_archive::Role;
use arcsum_model::{FilePath, Timestamp, failed, failed_at};
use serde::{Deserialize, Serialize};

use super::Result;
use super::batch::Batch;
use super::places::Places;
use crate::processes::{PidSpace, ProcessId};
use crate::{Ledger, StoredLedger, Written, entries_under, no_links};

const LEDGER: &str = "ledger.json";
const TAKEN: &str = "taken";
pub(super) const BATCH: &str = "tar.zst";

/// A process, as the `attach` that read it last saw it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Holder {
    pub(super) space: PidSpace,
    pub(super) process: ProcessId,
}

#[derive(Default, Serialize, Deserialize)]
struct LedgerFile {
    /// The directories of written files that the ledger has counted, and the batch that came of them.
    counted: Vec<String>,
    batch: Option<String>,
    /// `None` once the program has ended.
    ledger: Option<StoredLedger>,
    #[serde(default)]
    holder: Option<Holder>,
    /// An `attach` meant to see the process's end.
    #[serde(default)]
    is_followed: bool,
}

/// One program's. Its directory is made when there is something to keep.
#[derive(Clone)]
pub(super) struct Account {
    directory: PathBuf,
    places: Places,
    holder: Option<Holder>,
    pub(super) is_followed: bool,
    /// As the file has these.
    last_holder: Option<Holder>,
    was_followed: bool,
    has_unfinished_step: bool,
}

/// Sorts after those before it, and is like no other.
pub(super) fn fresh_name() -> String {
    format!("{:020}-{:08x}", Timestamp::now().nanos(), fastrand::u32(..))
}

fn create_privately(directory: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)
        .map_err(failed_at("create", directory))
}

pub(super) fn open_directory(directory: &Path) -> Result<fs::File> {
    create_privately(directory)?;
    fs::File::open(directory).map_err(failed_at("open", directory))
}

/// Sorted.
pub(super) fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

pub(super) fn write_file(path: &Path, bytes: &[u8], syncs: bool) -> Result<()> {
    path.parent().map_or(Ok(()), create_privately)?;
    let mut file = fs::File::create(path).map_err(failed_at("write", path))?;
    file.write_all(bytes)
        .and_then(|()| if syncs { file.sync_data() } else { Ok(()) })
        .map_err(failed_at("write", path))
}

/// Whether something under `directory` has just been made or written.
pub(super) fn is_being_written(directory: &Path) -> bool {
    const QUIET: Duration = Duration::from_millis(20);
    let is_fresh = |time: SystemTime| time.elapsed().is_ok_and(|age| age < QUIET);
    let entries = entries_under(directory).unwrap_or_default();
    entries
        .iter()
        .any(|entry| entry.metadata().is_ok_and(|found| found.modified().is_ok_and(is_fresh)))
}

fn read_written(path: &Path, name: &Path) -> io::Result<Written> {
    let (mut file, mut bytes) = (no_links::open(path)?, Vec::new());
    let modified = file.metadata()?.modified()?;
    file.read_to_end(&mut bytes)?;
    Ok(Written { name: name.as_os_str().as_bytes().into(), bytes: bytes.into(), modified })
}

impl Account {
    pub(super) fn new(places: &Places, name: &str, holder: Option<Holder>) -> Self {
        Self {
            directory: places.accounts.join(name),
            places: places.clone(),
            holder,
            is_followed: false,
            last_holder: None,
            was_followed: false,
            has_unfinished_step: false,
        }
    }

    pub(super) fn last_holder(&self) -> Option<&Holder> {
        self.last_holder.as_ref()
    }

    pub(super) fn was_followed(&self) -> bool {
        self.was_followed
    }

    /// Waits until no other helper has it, and then keeps them from it.
    pub(super) fn lock(&self) -> Result<fs::File> {
        let directory = open_directory(&self.directory)?;
        // Some file systems have no locks.
        let _ = directory.lock();
        Ok(directory)
    }

    /// Moves a directory of written files in. The runtime then starts another.
    pub(super) fn take(&self, written: &Path) -> Result<()> {
        create_privately(&self.directory)?;
        let taken = self.directory.join(format!("{}.{TAKEN}", fresh_name()));
        match fs::rename(written, taken) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            renamed => renamed.map_err(failed_at("move", written)),
        }
    }

    /// The names of the directories that were taken, and are not counted yet.
    pub(super) fn taken(&self) -> Vec<String> {
        names_in(&self.directory).into_iter().filter(|name| name.ends_with(TAKEN)).collect()
    }

    /// Those names, and the files in those directories.
    pub(super) fn written(&mut self) -> Result<(Vec<String>, Vec<Written>)> {
        self.places.check_in_place()?;
        if self.has_unfinished_step {
            self.open()?;
            self.has_unfinished_step = false;
        }
        let (names, mut files) = (self.taken(), Vec::new());
        for directory in names.iter().map(|name| self.directory.join(name)) {
            // A process with fewer rights made it, and may still have it open.
            if !directory.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                continue;
            }
            for entry in entries_under(&directory)? {
                let path = entry.path();
                let name = path.strip_prefix(&directory).unwrap_or(path);
                if Role::of(&FilePath::new(name.as_os_str().as_bytes())) == Role::Data
                    && no_links::is_file(path)
                {
                    files.push(read_written(path, name).map_err(failed_at("read", path))?);
                }
            }
        }
        Ok((names, files))
    }

    /// Its ledger, once an interrupted step has been finished or undone.
    pub(super) fn open(&mut self) -> Result<Ledger> {
        let path = self.directory.join(LEDGER);
        let damaged = |cause: &dyn std::fmt::Display| {
            let mut problem = failed_at("read", &path)(cause.to_string());
            problem.hint = "it says what has been counted of a process. Restart that process, or delete the file to count it all again".into();
            problem
        };
        let file: LedgerFile = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => LedgerFile::default(),
            read => serde_json::from_slice(&read.map_err(failed_at("read", &path))?)
                .map_err(|error| damaged(&error))?,
        };
        self.finish_step(&file)?;
        (self.last_holder, self.was_followed) = (file.holder, file.is_followed);
        Ledger::from_stored(file.ledger.unwrap_or_default())
            .ok_or_else(|| damaged(&"it is damaged"))
    }

    /// Stores `batch`. `ledger` has counted it, and the directories named in `counted`; without a
    /// ledger the account is closed. After an error the step has not been made.
    pub(super) fn record(
        &mut self,
        ledger: Option<&Ledger>,
        counted: Vec<String>,
        batch: Batch,
    ) -> Result<()> {
        self.places.check_in_place()?;
        let mut file = LedgerFile {
            counted,
            batch: None,
            ledger: ledger.map(Ledger::to_stored),
            holder: self.holder.clone(),
            is_followed: self.is_followed && ledger.is_some(),
        };
        let (draft, path) = (self.directory.join("draft"), self.directory.join(LEDGER));
        // A program's only step needs no sync, like the files that it would have written itself.
        let syncs = ledger.is_some() || path.exists() || batch.is_inexact();
        if !batch.is_empty() {
            let name = file.batch.insert(format!("{}.{BATCH}", fresh_name()));
            write_file(&self.directory.join(name), &batch.pack()?, syncs)?;
        } else if !syncs && file.counted.is_empty() && !self.directory.exists() {
            return Ok(());
        }
        write_file(&draft, &serde_json::to_vec(&file).map_err(failed("encode a ledger"))?, syncs)?;
        fs::rename(draft, &path).map_err(failed_at("write", &path))?;
        self.was_followed = file.is_followed;
        let is_finished = self.finish_step(&file).is_ok();
        self.has_unfinished_step = !is_finished;
        if is_finished && ledger.is_none() {
            let _ = fs::remove_dir_all(&self.directory);
        }
        Ok(())
    }

    fn finish_step(&self, step: &LedgerFile) -> Result<()> {
        for name in names_in(&self.directory) {
            let path = self.directory.join(&name);
            if step.batch.as_ref() == Some(&name) {
                create_privately(&self.places.batches)?;
                fs::rename(&path, self.places.batches.join(name))
                    .map_err(failed_at("move", &path))?;
            } else if name.ends_with(BATCH) {
                fs::remove_file(&path).map_err(failed_at("remove", &path))?;
            } else if step.counted.contains(&name) {
                fs::remove_dir_all(&path).map_err(failed_at("remove", &path))?;
            }
        }
        Ok(())
    }
}
