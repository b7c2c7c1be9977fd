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

use arcsum_archive::{Role, pack_data};
use arcsum_model::{File, FilePath, Timestamp, failed, failed_at};
use procfs::process::Process;
use serde::{Deserialize, Serialize};

use super::Result;
use crate::processes::ProcessId;
use crate::{Ledger, News, StoredLedger, StoredPath, Written, entries_under, no_links};

const LEDGER: &str = "ledger.json";
const TAKEN: &str = "taken";
const BATCH: &str = "tar.zst";

#[derive(Clone, Serialize, Deserialize)]
pub struct Places {
    pub accounts: StoredPath,
    pub batches: StoredPath,
    /// Where each process writes its own files, in a directory named by its id.
    pub written: Option<StoredPath>,
}

#[derive(Default, Serialize, Deserialize)]
struct LedgerFile {
    /// The directories of written files that the ledger has counted, and the batch that came of them.
    counted: Vec<String>,
    batch: Option<String>,
    /// `None` once the program has ended.
    ledger: Option<StoredLedger>,
}

/// One program's. Its directory is made when there is something to keep.
#[derive(Clone)]
pub(super) struct Account {
    directory: PathBuf,
    batches: PathBuf,
    has_unfinished_step: bool,
}

/// Sorts after those before it, and is like no other.
fn fresh_name() -> String {
    format!("{:020}-{:08x}", Timestamp::now().nanos(), fastrand::u32(..))
}

fn create_privately(directory: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)
        .map_err(failed_at("create", directory))
}

fn open_directory(directory: &Path) -> Result<fs::File> {
    create_privately(directory)?;
    fs::File::open(directory).map_err(failed_at("open", directory))
}

/// Sorted.
fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// A name by which a later `attach` finds the account, and that no other process ever has. The stack's
/// address tells the programs of one process apart.
fn lasting_name(pid: i32) -> Option<String> {
    let boot = procfs::sys::kernel::random::boot_id().unwrap_or_default();
    let process = Process::new(pid).ok()?;
    let stack = process
        .tasks()
        .ok()?
        .flatten()
        .filter_map(|task| task.stat().ok())
        .find(|stat| stat.state != 'Z')?
        .startstack;
    Some(format!("{pid}-{}-{stack:x}-{}", process.stat().ok()?.starttime, boot.trim()))
}

impl Places {
    fn account(&self, name: &str) -> Account {
        Account {
            directory: self.accounts.join(name),
            batches: self.batches.to_path_buf(),
            has_unfinished_step: false,
        }
    }

    /// For the program that a process has now. `own_pid` is its id in its own namespace. `None` if it has ended.
    pub(super) fn account_of(&self, pid: i32, own_pid: i32) -> Option<Account> {
        match self.written {
            Some(_) => Some(self.account(&format!("{own_pid}-{}", fresh_name()))),
            None => lasting_name(pid).map(|name| self.account(&name)),
        }
    }

    /// `None` unless that process has written something.
    pub(super) fn written_by(&self, own_pid: i32) -> Option<PathBuf> {
        let directory = self.written.as_ref()?.join(own_pid.to_string());
        directory.symlink_metadata().is_ok_and(|found| found.is_dir()).then_some(directory)
    }

    /// Oldest first.
    pub fn batches(&self) -> Vec<PathBuf> {
        let names = names_in(&self.batches).into_iter().filter(|name| name.ends_with(BATCH));
        names.map(|name| self.batches.join(name)).collect()
    }

    /// For accounts that helpers share. A helper that finds itself alone closes the abandoned ones.
    pub(super) fn share(&self) -> Result<fs::File> {
        let directory = open_directory(&self.accounts)?;
        if directory.try_lock().is_ok() {
            self.close_abandoned_accounts(false)?;
        }
        let _ = directory.lock_shared();
        Ok(directory)
    }

    /// Does for the processes that have ended what a helper that was killed would have done. Returns
    /// whether there was anything to do. An id from another namespace may seem alive until `all_have_ended`.
    pub fn close_abandoned_accounts(&self, all_have_ended: bool) -> Result<bool> {
        let (has_ended, mut has_closed_any) =
            (|pid| all_have_ended || ProcessId::of(pid).is_none(), false);
        let names = names_in(&self.accounts);
        let written = self.written.as_deref().map(names_in).unwrap_or_default();
        for pid in written.iter().filter_map(|name| name.parse().ok()).filter(|&pid| has_ended(pid))
        {
            let latest = names.iter().rfind(|name| name.starts_with(&format!("{pid}-")));
            let account =
                latest.map(|name| self.account(name)).or_else(|| self.account_of(pid, pid));
            account
                .zip(self.written_by(pid))
                .map_or(Ok(()), |(account, directory)| account.take(&directory))?;
        }
        for name in names_in(&self.accounts) {
            let Some(pid) = name.split('-').next().and_then(|pid| pid.parse().ok()) else {
                continue;
            };

            let mut account = self.account(&name);
            let ledger = account.open()?;
            if has_ended(pid) {
                has_closed_any = true;
                let (counted, written) = account.written()?;
                account.record(None, counted, ledger.close(None, written))?;
            }
        }
        Ok(has_closed_any)
    }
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
    pub(super) fn open(&self) -> Result<Ledger> {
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
        Ledger::from_stored(file.ledger.unwrap_or_default())
            .ok_or_else(|| damaged(&"it is damaged"))
    }

    /// Makes `news` a batch. `ledger` has counted it, and the directories named in `counted`; without
    /// a ledger the account is closed. After an error the step has not been made.
    pub(super) fn record(
        &mut self,
        ledger: Option<&Ledger>,
        counted: Vec<String>,
        news: News,
    ) -> Result<()> {
        let mut file = LedgerFile { counted, batch: None, ledger: ledger.map(Ledger::to_stored) };
        let has_ledger = ledger.is_some() || self.directory.join(LEDGER).exists();
        if !news.files.is_empty() {
            let files: Vec<_> = news
                .files
                .into_iter()
                .map(|file| File { path: FilePath::new(file.name), bytes: file.bytes })
                .collect();
            self.write(
                file.batch.insert(format!("{}.{BATCH}", fresh_name())),
                &pack_data(&files)?,
                has_ledger,
            )?;
        } else if !has_ledger && file.counted.is_empty() && !self.directory.exists() {
            return Ok(());
        }
        let (draft, path) = (self.directory.join("draft"), self.directory.join(LEDGER));
        self.write(
            "draft",
            &serde_json::to_vec(&file).map_err(failed("encode a ledger"))?,
            has_ledger,
        )?;
        fs::rename(draft, &path).map_err(failed_at("write", &path))?;
        let is_finished = self.finish_step(&file).is_ok();
        self.has_unfinished_step = !is_finished;
        if is_finished && ledger.is_none() {
            let _ = fs::remove_dir_all(&self.directory);
        }
        Ok(())
    }

    /// A program's only step needs no sync, like the files that it would have written itself.
    fn write(&self, name: &str, bytes: &[u8], syncs: bool) -> Result<()> {
        create_privately(&self.directory)?;
        let path = self.directory.join(name);
        let mut file = fs::File::create(&path).map_err(failed_at("write", &path))?;
        file.write_all(bytes)
            .and_then(|()| if syncs { file.sync_data() } else { Ok(()) })
            .map_err(failed_at("write", &path))
    }

    fn finish_step(&self, step: &LedgerFile) -> Result<()> {
        for name in names_in(&self.directory) {
            let path = self.directory.join(&name);
            if step.batch.as_ref() == Some(&name) {
                create_privately(&self.batches)?;
                fs::rename(&path, self.batches.join(name)).map_err(failed_at("move", &path))?;
            } else if name.ends_with(BATCH) {
                fs::remove_file(&path).map_err(failed_at("remove", &path))?;
            } else if step.counted.contains(&name) {
                fs::remove_dir_all(&path).map_err(failed_at("remove", &path))?;
            }
        }
        Ok(())
    }
}
