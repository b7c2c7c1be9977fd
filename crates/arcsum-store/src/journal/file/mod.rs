//! Journals as files in one directory, named `PROJECT@NAME.journal`.

pub(crate) mod disk;
mod frame;
mod journal;
mod recover;
mod refusals;

use std::sync::Arc;

use arcsum_api::BuildName;
use parking_lot::Mutex;

use self::disk::{Disk, DiskFile};
use self::frame::{file_header, read_file_header};
use self::journal::{FileJournal, draft_name};
use self::recover::{Extent, recover};
use super::{Bookmark, Journal, JournalId, Journals, Listed, Refusals, Revision, random_bytes};
use crate::error::{Error, Result, io_failure};

pub(crate) struct FileJournals {
    disk: Arc<dyn Disk>,
    /// Makes looking for a name and taking it one step.
    naming: Mutex<()>,
    /// Held while a file of refusals is rewritten or removed.
    refusing: Mutex<()>,
}

fn file_name(build: &BuildName) -> String {
    format!("{}@{}.journal", build.project(), build.name())
}

fn revision(file: &dyn DiskFile, name: &str) -> Result<Revision> {
    Ok(Revision { id: read_file_header(file, name)?, extent: file.size().map_err(io_failure)? })
}

impl FileJournals {
    /// Fails, having changed nothing, if a journal is of a newer format.
    pub(crate) fn open(disk: Arc<dyn Disk>) -> Result<Self> {
        let names = disk.list().map_err(io_failure)?;
        for name in names.iter().filter(|name| name.ends_with(".journal")) {
            // Any other trouble takes only that build out of service.
            if let Ok(Some(file)) = disk.open(name)
                && let Err(error @ Error::TooNew(_)) = read_file_header(&*file, name)
            {
                return Err(error);
            }
        }
        for name in names.iter().filter(|name| name.ends_with(".draft")) {
            disk.remove(name).map_err(io_failure)?;
        }
        Ok(Self { disk, naming: Mutex::default(), refusing: Mutex::default() })
    }
}

impl Journals for FileJournals {
    fn list(&self) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for name in self.disk.list().map_err(io_failure)? {
            let build = name
                .strip_suffix(".journal")
                .and_then(|stem| stem.replacen('@', "/", 1).parse().ok());
            let Some(build) = build else { continue };
            let Some(file) = self.disk.open(&name).transpose() else { continue };
            let revision = file.as_ref().ok().and_then(|file| revision(&**file, &name).ok());
            let modified = file
                .and_then(|file| file.modified())
                .unwrap_or_else(|_| arcsum_api::Timestamp::now());
            listed.push(Listed { build, revision, modified, fingerprint: None });
        }
        listed.sort_by(|a, b| a.build.cmp(&b.build));
        Ok(listed)
    }

    fn open(
        &self,
        build: &BuildName,
        bookmark: &dyn Fn(JournalId) -> Option<Bookmark>,
    ) -> Result<Option<Arc<dyn Journal>>> {
        let name = file_name(build);
        let Some(file) = self.disk.open(&name).map_err(io_failure)? else { return Ok(None) };
        let id = read_file_header(&*file, &name)?;
        let (extent, sealed) = recover(&*file, id, &name, bookmark(id))?;
        // The daemon that published the file may have died before it synced the name.
        self.disk.sync().map_err(io_failure)?;
        let journal = FileJournal::new(self.disk.clone(), file, name, id, extent);
        journal.seal(sealed);
        Ok(Some(Arc::new(journal)))
    }

    fn draft(&self) -> Result<Arc<dyn Journal>> {
        let id = JournalId(random_bytes()?);
        let file = self.disk.create(&draft_name(id)).map_err(io_failure)?;
        file.write(0, &file_header(id)).map_err(io_failure).inspect_err(|_| self.discard(id))?;
        Ok(Arc::new(FileJournal::new(self.disk.clone(), file, draft_name(id), id, Extent::empty())))
    }

    fn publish(&self, build: &BuildName, draft: JournalId) -> Result<bool> {
        let (name, _naming) = (file_name(build), self.naming.lock());
        if self.disk.open(&name).map_err(io_failure)?.is_some() {
            return Ok(false);
        }
        // A crash, or the first release, may have deleted a build of this name and left its refusals.
        refusals::remove(&*self.disk, build)
            .and_then(|()| self.disk.rename(&draft_name(draft), &name))
            .and_then(|()| self.disk.sync())
            .map_err(io_failure)?;
        Ok(true)
    }

    fn discard(&self, draft: JournalId) {
        // A draft that cannot be removed now is removed at the next start.
        let _ = self.disk.remove(&draft_name(draft));
    }

    /// Opening has removed all drafts, since a directory has only one daemon.
    fn discard_abandoned(&self) -> Result<()> {
        Ok(())
    }

    fn delete(&self, build: &BuildName, only_at: Option<Revision>) -> Result<bool> {
        let (name, _naming) = (file_name(build), self.naming.lock());
        let Some(file) = self.disk.open(&name).map_err(io_failure)? else { return Ok(false) };
        if only_at.is_some() && revision(&*file, &name).ok() != only_at {
            return Ok(false);
        }
        let _refusing = self.refusing.lock();
        self.disk
            .remove(&name)
            .and_then(|()| refusals::remove(&*self.disk, build))
            .and_then(|()| self.disk.sync())
            .map_err(io_failure)?;
        Ok(true)
    }

    fn add_refusal(&self, build: &BuildName, refusal: &str) -> Result<()> {
        let (draft, _refusing) = (JournalId(random_bytes()?), self.refusing.lock());
        if self.disk.open(&file_name(build)).map_err(io_failure)?.is_none() {
            return Ok(());
        }
        let added = refusals::add(&*self.disk, build, refusal, &draft_name(draft));
        added.map_err(io_failure).inspect_err(|_| self.discard(draft))
    }

    fn refusals(&self, build: &BuildName) -> Result<Refusals> {
        refusals::read(&*self.disk, build).map_err(io_failure)
    }

    fn probe(&self) -> Result<()> {
        self.disk.check_writable().map_err(io_failure)
    }
}
