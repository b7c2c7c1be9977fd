//! The helper's directories, and what is done with the accounts that a killed helper left there.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use arcsum_model::failed_at;
use procfs::process::Process;
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use super::Result;
use super::batch::{Batch, BatchNote};
use super::ledger_files::{
    Account, BATCH, Holder, fresh_name, names_in, open_directory, write_file,
};
use crate::StoredPath;
use crate::processes::{PidSpace, ProcessId, Sight, own_pid};

#[derive(Clone, Serialize, Deserialize)]
pub struct Places {
    pub accounts: StoredPath,
    pub batches: StoredPath,
    /// Where each process writes its own files, in a directory named by its id.
    pub written: Option<StoredPath>,
}

/// What follows a process's id in the name of its account, so that no other process ever has that
/// name. The stack's address tells the programs of one process apart.
fn lasting_suffix(pid: i32, space: &PidSpace) -> Option<String> {
    let process = Process::new(pid).ok()?;
    let mut threads = process.tasks().ok()?.flatten().filter_map(|task| task.stat().ok());
    let stack = threads.find(|stat| stat.state != 'Z')?.startstack;
    Some(format!("{}-{stack:x}-{}", process.stat().ok()?.starttime, space.boot()))
}

impl Places {
    /// Once the run's directory has been deleted, anyone could make another under its name.
    pub(super) fn check_in_place(&self) -> Result<()> {
        let directory = self.batches.parent().unwrap_or(Path::new("/"));
        match directory.symlink_metadata() {
            Ok(found) if found.is_dir() && found.uid() == geteuid().as_raw() => Ok(()),
            _ => Err(failed_at("use", directory)("it has been deleted")),
        }
    }

    /// For the program that a process has now. `None` if it has ended.
    pub(super) fn account_of(&self, pid: i32) -> Option<Account> {
        if self.written.is_some() {
            return Some(self.fresh_account(own_pid(pid)));
        }
        let holder = Holder { space: PidSpace::own(), process: ProcessId::of(pid)? };
        let suffix = lasting_suffix(pid, &holder.space)?;
        // The innermost id is the same from every namespace. An earlier release used the one it saw.
        let has_older_name = self.accounts.join(format!("{pid}-{suffix}")).exists();
        let name = format!("{}-{suffix}", if has_older_name { pid } else { own_pid(pid) });
        Some(Account::new(self, &name, Some(holder)))
    }

    fn fresh_account(&self, own_pid: i32) -> Account {
        Account::new(self, &format!("{own_pid}-{}", fresh_name()), None)
    }

    /// `None` unless that process has written something.
    pub(super) fn written_by(&self, own_pid: i32) -> Option<PathBuf> {
        let directory = self.written.as_ref()?.join(own_pid.to_string());
        let is_there = directory.symlink_metadata().is_ok_and(|found| found.is_dir());
        (is_there && self.check_in_place().is_ok()).then_some(directory)
    }

    /// Oldest first.
    pub fn batches(&self) -> Vec<PathBuf> {
        let names = names_in(&self.batches).into_iter().filter(|name| name.ends_with(BATCH));
        names.map(|name| self.batches.join(name)).collect()
    }

    /// For a loss that is no one program's.
    pub(super) fn add_note(&self, note: BatchNote) -> Result<()> {
        self.check_in_place()?;
        let (draft, batch) = (self.batches.join(fresh_name()), Batch { files: Vec::new(), note });
        write_file(&draft, &batch.pack()?, true)?;
        fs::rename(&draft, draft.with_extension(BATCH)).map_err(failed_at("write", &draft))
    }

    /// The lock that a helper holds on its accounts while it works. Those of `attach` are shared,
    /// and a helper that finds itself alone closes the abandoned ones.
    pub(super) fn hold(&self) -> Result<fs::File> {
        let directory = open_directory(&self.accounts)?;
        if self.written.is_none() && directory.try_lock().is_ok() {
            self.close_ended_processes()?;
        }
        let _ = directory.lock_shared();
        Ok(directory)
    }

    /// It is there while a run's helper may know of counts that are not on disk.
    fn sign_of_work(&self) -> PathBuf {
        self.accounts.with_extension("open")
    }

    pub(super) fn begin_work(&self) -> Result<()> {
        write_file(&self.sign_of_work(), &[], false)
    }

    pub(super) fn end_work(&self) {
        if self.check_in_place().is_ok() {
            let _ = fs::remove_file(self.sign_of_work());
        }
    }

    /// Whether a helper has been at work here, and has ended. This shows from any namespace.
    pub fn is_let_go(&self) -> bool {
        fs::File::open(&*self.accounts).is_ok_and(|directory| directory.try_lock().is_ok())
    }

    /// A ledger goes only when its process has certainly ended: without it, all would count again.
    fn close_ended_processes(&self) -> Result<()> {
        for name in names_in(&self.accounts) {
            let mut account = Account::new(self, &name, None);
            let ledger = account.open()?;
            let has_ended = match (account.last_holder(), pid_in(&name)) {
                (Some(Holder { space, process }), _) => match space.sight() {
                    Sight::Shared => !process.is_alive(),
                    Sight::AllEnded => true,
                    Sight::Hidden => false,
                },
                (None, Some(pid)) => PidSpace::own().is_first() && ProcessId::of(pid).is_none(),
                (None, None) => false,
            };
            if has_ended {
                let mut batch = Batch::from(ledger.close(None, Vec::new()));
                batch.note.lost |= account.was_followed();
                account.record(None, Vec::new(), batch)?;
            }
        }
        Ok(())
    }

    /// Does for a run's processes that have ended what its helper would have done, had it not been
    /// killed. Returns whether anything may be lost. An id from another namespace may seem alive until
    /// `all_have_ended`.
    pub fn close_abandoned_accounts(&self, all_have_ended: bool) -> Result<bool> {
        let has_ended = |pid: &i32| all_have_ended || ProcessId::of(*pid).is_none();
        let names = names_in(&self.accounts);
        let written = self.written.as_deref().map(names_in).unwrap_or_default();
        for pid in written.iter().filter_map(|name| name.parse().ok()).filter(has_ended) {
            let account = match names.iter().rfind(|name| pid_in(name) == Some(pid)) {
                Some(latest) => Account::new(self, latest, None),
                None => self.fresh_account(pid),
            };
            self.written_by(pid).map_or(Ok(()), |directory| account.take(&directory))?;
        }
        let mut ended = names_in(&self.accounts);
        ended.retain(|name| pid_in(name).as_ref().is_some_and(has_ended));
        for name in &ended {
            let mut account = Account::new(self, name, None);
            let ledger = account.open()?;
            let (counted, written) = account.written()?;
            let mut batch = Batch::from(ledger.close(None, written));
            (batch.note.lost, batch.note.doubled) = (true, true);
            account.record(None, counted, batch)?;
        }
        // A program that it had not read yet has left no account.
        let was_at_work = self.sign_of_work().exists();
        if was_at_work {
            self.add_note(BatchNote { lost: true, ..BatchNote::default() })?;
            self.end_work();
        }
        Ok(was_at_work || !ended.is_empty())
    }
}

fn pid_in(account: &str) -> Option<i32> {
    account.split('-').next()?.parse().ok()
}
