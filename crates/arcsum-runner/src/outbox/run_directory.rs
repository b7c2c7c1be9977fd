//! The directory that the processes of one `arcsum run` write their profiles under.
//!
//! A process may become any user, so anyone may write there. What keeps other users out is the name:
//! it is secret, inside a directory that cannot be listed, and only the command's environment has it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use arcsum_api::{Code, Problem, Role, failed_at};
use arcsum_live::helper::Places;
use arcsum_live::processes::{ProcessId, any_writes_under};
use arcsum_live::{StoredPath, entries_under, no_links};
use rustix::fs::{Access, XattrFlags};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use super::upload::random_id;
use crate::Result;
use crate::files::{Listed, Listing, name_of};

/// The prefix lies this far down, because a `..` in a compiled-in path can climb out of it.
const ROOM_TO_CLIMB: [&str; 3] = ["_", "_", "_"];

/// Files that are younger may be part of an execution that is still writing the rest.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// The kernel's form of the default ACL `u::rwx,g::rwx,o::rwx`, which overrides every umask.
const OPEN_TO_ALL: [u32; 7] =
    [2, 0x0007_0001, u32::MAX, 0x0007_0004, u32::MAX, 0x0007_0020, u32::MAX];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunDirectory {
    outer: StoredPath,
    secret: String,
    /// The command, or those of its processes that outlived it.
    pub(crate) writers: Vec<ProcessId>,
    /// No process is left that could write here.
    pub(crate) has_ended: bool,
    /// The number of the next upload from here, from 1.
    pub(crate) part: u32,
    /// The process that reads the counters, if one does. Each process then writes a directory of its own.
    #[serde(default)]
    pub(crate) helper: Option<ProcessId>,
}

/// The runtime would expand a `%` in the prefix.
fn can_hold_runs(directory: &Path) -> bool {
    directory.is_dir()
        && rustix::fs::access(directory, Access::WRITE_OK | Access::EXEC_OK).is_ok()
        && !directory.as_os_str().as_bytes().contains(&b'%')
}

fn is_reachable_by_all(directory: &Path) -> bool {
    let is_open =
        |path: &Path| path.metadata().is_ok_and(|found| found.permissions().mode() & 1 == 1);
    directory.ancestors().all(is_open)
}

impl RunDirectory {
    /// Chooses the place, without creating anything.
    pub(crate) fn choose() -> Result<Self> {
        let candidates =
            [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
        let resolved = candidates.iter().filter_map(|directory| directory.canonicalize().ok());
        let usable: Vec<_> = resolved.filter(|directory| can_hold_runs(directory)).collect();
        // Root's processes often give up their privileges.
        let best =
            usable.iter().find(|directory| !geteuid().is_root() || is_reachable_by_all(directory));
        let parent = best.or(usable.first()).ok_or_else(|| {
            Problem::new(
                Code::Failed,
                "there is no temporary directory for the command to write its profile to",
                "set TMPDIR to a directory that can be written to",
            )
        })?;
        Ok(Self::under(parent))
    }

    pub(crate) fn under(parent: &Path) -> Self {
        Self {
            outer: parent.join(format!("arcsum-run-{}", &random_id().as_str()[..12])).into(),
            secret: random_id().to_string(),
            writers: Vec::new(),
            has_ended: false,
            part: 1,
            helper: None,
        }
    }

    pub(crate) fn create(&self) -> Result<()> {
        let create = |path: &Path, mode| {
            fs::DirBuilder::new().mode(0o700).create(path)?;
            fs::set_permissions(path, Permissions::from_mode(mode))
        };
        let create_all = || {
            create(&self.outer, 0o711)?;
            let mut directory = self.top();
            create(&directory, 0o777)?;
            // This lets one user add to the files of another. Not every file system has it.
            let acl = OPEN_TO_ALL.map(u32::to_le_bytes);
            let _ = rustix::fs::setxattr(
                &directory,
                "system.posix_acl_default",
                acl.as_flattened(),
                XattrFlags::empty(),
            );
            for name in ROOM_TO_CLIMB.iter().filter(|_| self.helper.is_none()) {
                directory.push(name);
                create(&directory, 0o777)?;
            }
            Ok::<_, io::Error>(())
        };
        create_all().map_err(failed_at("create", &self.outer))
    }

    fn top(&self) -> PathBuf {
        self.outer.join(&self.secret)
    }

    /// Where files are written that no helper looks after. From GCC 9 the runtime puts its process's
    /// id for `%p`, and so writes elsewhere.
    fn plain_files(&self) -> PathBuf {
        if self.helper.is_some() { self.top().join("%p") } else { self.top() }
    }

    /// The value for `GCOV_PREFIX`.
    pub(crate) fn prefix(&self) -> PathBuf {
        self.plain_files().join(PathBuf::from_iter(ROOM_TO_CLIMB))
    }

    /// Whether a runtime that cannot be read live has written something.
    pub(crate) fn has_plain_files(&self) -> bool {
        self.plain_files().symlink_metadata().is_ok_and(|found| found.is_dir())
    }

    pub(crate) fn places(&self) -> Places {
        let place = |name| self.outer.join(name).into();
        Places {
            accounts: place("accounts"),
            batches: place("batches"),
            written: Some(self.top().into()),
        }
    }

    /// Makes batches of what a helper that was killed has left. Returns whether there was anything.
    /// With `is_foreign`, the ids of its processes mean nothing here.
    pub(super) fn stand_in_for_helper(&self, is_foreign: bool) -> Result<bool> {
        let Some(helper) = self.helper.filter(|_| self.exists()) else { return Ok(false) };
        let has_ended = if is_foreign { self.places().is_let_go() } else { !helper.is_alive() };
        Ok(has_ended && self.places().close_abandoned_accounts(self.has_ended || is_foreign)?)
    }

    /// The part of its path that may be shown.
    pub(crate) fn outer(&self) -> &Path {
        &self.outer
    }

    /// Once it has been deleted, anyone could make another under its name.
    pub(crate) fn exists(&self) -> bool {
        let is_ours =
            self.outer.symlink_metadata().is_ok_and(|found| found.uid() == geteuid().as_raw());
        is_ours && self.top().is_dir()
    }

    pub(super) fn ended(&self) -> Self {
        Self { has_ended: true, ..self.clone() }
    }

    pub(crate) fn was_started(&self) -> bool {
        !self.writers.is_empty()
    }

    /// A process can fork and end between the listing of `/proc` and the reading of its entry, so
    /// it takes two looks to find nobody.
    pub(crate) fn has_writers(&self) -> bool {
        self.writers.iter().chain(&self.helper).any(|writer| writer.is_alive())
            || (0..2).any(|_| any_writes_under(&self.outer))
    }

    /// The data files. No link is followed, since a process with fewer rights may have made it.
    pub(crate) fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        if !self.exists() {
            return Ok(listing);
        }
        let batch = |path| Listed { path, name: PathBuf::new(), was_named: true };
        listing.files.extend(self.places().batches().into_iter().map(batch));
        if !self.has_plain_files() {
            return Ok(listing);
        }
        let (top, prefix) = (self.plain_files(), self.prefix());
        for entry in entries_under(&top)? {
            let path = entry.into_path();
            let name =
                path.strip_prefix(&prefix).or(path.strip_prefix(&top)).unwrap_or(&path).to_owned();
            if Role::of(&name_of(&name)) == Role::Data && no_links::is_file(&path) {
                listing.files.push(Listed { path, name, was_named: false });
            }
        }
        Ok(listing)
    }

    /// Whether there are files, and none of them has just been written.
    pub(crate) fn has_settled_files(&self) -> Result<bool> {
        let files = self.list()?.files;
        let is_fresh = |file: &Listed| {
            let modified = file.path.metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < SETTLING_TIME))
        };
        Ok(!files.is_empty() && !files.iter().any(|file| !file.was_named && is_fresh(file)))
    }

    pub(crate) fn remove(&self) -> Result<()> {
        match fs::remove_dir_all(&*self.outer) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(failed_at("remove", &self.outer)),
        }
    }
}
