//! The store's public face. Each call is handed to the folder that does the work, and its error
//! becomes a [`Problem`] here.

use std::io::Read;

use arcsum_api::{
    ArchiveFormat, BuildChange, BuildList, BuildName, BuildStatus, CheckReport, Compaction,
    DiffParams, DiffReport, File, FilePath, FunctionList, Label, Limits, ObjectList, Page, Problem,
    ProfileInfo, ProfileParams, Receipt, RegisterParams, Registration, Selection, Unpacked,
    UploadChange, UploadChanges, UploadId, UploadInfo, UploadList, UploadParams, Verification,
};

use crate::build::{Download, LoadedBuilds, Stored};
use crate::cache::Cache;
use crate::jobs::{self, Export, Horizon, Maintenance, Threshold};
use crate::journal::Journals;
use crate::options::StoreOptions;
use crate::read::{self, Target};
use crate::{directory, write};

type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Gauges {
    pub loaded_builds: usize,
    pub builds_out_of_service: usize,
}

pub struct Store {
    builds: LoadedBuilds,
    options: StoreOptions,
    maintenance: Maintenance,
    /// On the data directory, for the store's life.
    _lock: Option<std::fs::File>,
}

impl Store {
    pub fn open(options: StoreOptions) -> Result<Self> {
        let directory::Opened { journals, cache, lock } = directory::open(&options)?;
        Ok(Self { _lock: Some(lock), ..Self::over(journals, cache, options) })
    }

    pub(crate) fn over(journals: Box<dyn Journals>, cache: Cache, options: StoreOptions) -> Self {
        let builds = LoadedBuilds::new(journals, cache, options.max_loaded_builds);
        Self { builds, options, maintenance: Maintenance::new(), _lock: None }
    }

    /// Saves every build and marks the cache as sound. Skipping it loses nothing but time.
    pub fn close(&self) {
        for build in self.builds.loaded() {
            let _ = build.watch(build.checkpoint());
        }
        self.builds.cache.close();
    }

    pub fn limits(&self) -> &Limits {
        &self.options.limits
    }

    /// Fails if the journals cannot be reached.
    pub fn probe(&self) -> Result<()> {
        Ok(self.builds.journals.probe()?)
    }

    pub fn gauges(&self) -> Gauges {
        Gauges {
            loaded_builds: self.builds.loaded().len(),
            builds_out_of_service: self.builds.damaged().len(),
        }
    }

    /// Folds what lags, saves checkpoints, checks old records, unloads idle builds and applies the
    /// retention settings. Call it about once a second, from one thread.
    pub fn maintain(&self) {
        self.maintenance.run(&self.builds, &self.options);
    }

    /// Adds notes to a build, which it creates if need be.
    pub fn register(
        &self,
        name: &BuildName,
        body: &Unpacked,
        params: &RegisterParams,
    ) -> Result<Stored<Registration>> {
        Ok(write::register(&self.builds, name, body, params, self.limits())?)
    }

    /// Validates an upload and, if it passes, returns once it is durable.
    pub fn upload(
        &self,
        name: &BuildName,
        body: &Unpacked,
        params: &UploadParams,
    ) -> Result<Stored<Receipt>> {
        Ok(write::upload(&self.builds, name, body, params, self.limits())?)
    }

    /// Keeps a refusal where `status` shows it.
    pub fn note_refusal(&self, name: &BuildName, host: &str, problem: &Problem) {
        write::note_refusal(&self.builds, name, host, problem);
    }

    pub fn drop_upload(&self, name: &BuildName, id: &UploadId) -> Result<UploadChange> {
        Ok(write::toggle(&self.builds, name, id, true)?)
    }

    pub fn restore_upload(&self, name: &BuildName, id: &UploadId) -> Result<UploadChange> {
        Ok(write::toggle(&self.builds, name, id, false)?)
    }

    /// Drops every upload that `labels` select, or none if one is compacted.
    pub fn drop_labelled(&self, name: &BuildName, labels: &[Label]) -> Result<UploadChanges> {
        Ok(write::toggle_by_label(&self.builds, name, labels, true)?)
    }

    pub fn restore_labelled(&self, name: &BuildName, labels: &[Label]) -> Result<UploadChanges> {
        Ok(write::toggle_by_label(&self.builds, name, labels, false)?)
    }

    /// Deletes a build and its journal, even a damaged one.
    pub fn delete(&self, name: &BuildName) -> Result<BuildChange> {
        Ok(write::delete(&self.builds, name)?)
    }

    pub fn status(&self, name: &BuildName) -> Result<BuildStatus> {
        Ok(read::status(&self.builds, name)?)
    }

    /// The builds for which `is_visible` holds, by name.
    pub fn builds(
        &self,
        page: &Page,
        is_visible: impl Fn(&BuildName) -> bool,
    ) -> Result<BuildList> {
        Ok(read::list_builds(&self.builds, page, is_visible)?)
    }

    /// All of them unless the page has a limit. `has_data` keeps only those with, or without, data.
    pub fn objects(
        &self,
        name: &BuildName,
        page: &Page,
        has_data: Option<bool>,
    ) -> Result<ObjectList> {
        Ok(read::objects(&self.builds, name, page, has_data)?)
    }

    pub fn functions(
        &self,
        name: &BuildName,
        selection: &Selection,
        page: &Page,
    ) -> Result<FunctionList> {
        Ok(read::functions(&self.builds, name, selection, page)?)
    }

    pub fn upload_info(&self, name: &BuildName, id: &UploadId) -> Result<UploadInfo> {
        Ok(read::upload_info(&self.builds, name, id)?)
    }

    /// In journal order, or the reverse. The page's filter looks at ids and labels.
    pub fn uploads(
        &self,
        name: &BuildName,
        labels: &[Label],
        page: &Page,
        newest_first: bool,
    ) -> Result<UploadList> {
        Ok(read::uploads(&self.builds, name, labels, page, newest_first)?)
    }

    /// In this and the next, `notes` are those to rewrite the profile for, if there are any.
    pub fn profile_info(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        notes: Option<&[File]>,
    ) -> Result<ProfileInfo> {
        Ok(read::profile_info(&self.builds, name, params, notes)?)
    }

    pub fn profile_archive(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        notes: Option<&[File]>,
        format: ArchiveFormat,
    ) -> Result<Download> {
        Ok(read::profile_archive(&self.builds, name, params, notes, format)?)
    }

    pub fn profile_file(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        path: &FilePath,
    ) -> Result<Download> {
        Ok(read::profile_file(&self.builds, name, params, path)?)
    }

    pub fn check(
        &self,
        name: &BuildName,
        selection: &Selection,
        target: Target<'_>,
    ) -> Result<CheckReport> {
        Ok(read::check(&self.builds, name, selection, target)?)
    }

    pub fn diff(&self, name: &BuildName, params: &DiffParams) -> Result<DiffReport> {
        Ok(read::diff(&self.builds, name, params)?)
    }

    /// Uploads go on meanwhile, but for a moment at the end.
    pub fn compact(&self, name: &BuildName, horizon: Horizon) -> Result<Compaction> {
        Ok(jobs::compact(&self.builds, name, horizon, Threshold::AnyGain)?)
    }

    /// Checks every record's checksums, and compares the running totals with a fresh fold.
    pub fn verify(&self, name: &BuildName) -> Result<Verification> {
        Ok(jobs::verify(&self.builds, name)?)
    }

    pub fn export(&self, name: &BuildName) -> Result<Export> {
        Ok(jobs::export(&self.builds, name)?)
    }

    /// The build appears whole or not at all. `name_for` turns the exported name into the one to
    /// use, or refuses it.
    pub fn import(
        &self,
        input: impl Read,
        name_for: impl FnOnce(BuildName) -> Result<BuildName>,
    ) -> Result<BuildChange> {
        Ok(jobs::import(&self.builds, input, |name| Ok(name_for(name)?), self.limits())?)
    }
}
