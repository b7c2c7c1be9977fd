//! The store's public face. Each call is handed to the folder that does the work, and its error
//! becomes a [`Problem`] here.

use std::io::Read;

use arcsum_api::{
    ArchiveFormat, BuildChange, BuildList, BuildName, BuildStatus, CheckReport, Compaction,
    CoverageParams, Covering, CoveringParams, DiffParams, DiffReport, File, FileLine, FilePath,
    FunctionList, Label, Limits, LineTests, ObjectList, Owners, Page, PoolParams, Problem,
    ProfileInfo, ProfileParams, Programs, ProjectName, ProjectStatus, Receipt, Refusal,
    RegisterParams, Registration, Selection, Unpacked, UploadChange, UploadChanges, UploadId,
    UploadInfo, UploadList, UploadListParams, UploadParams, Verification,
};
use arcsum_coverage::{Format, Patch};
use bytes::Bytes;

use crate::budget::Reservation;
use crate::build::{Coverage, Download, Folded, LoadedBuilds, Stored};
use crate::cache::Cache;
use crate::directory;
use crate::jobs::{self, Export, Horizon, Maintenance, Threshold};
use crate::journal::Journals;
use crate::options::StoreOptions;
use crate::read::{
    self, Carrying, ComparedCoverage, CoverageRequest, Donors, ProfileRequest, Target,
};
use crate::write::{self, Appender, UploadOutcome};

type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Gauges {
    pub loaded_builds: usize,
    pub builds_out_of_service: usize,
    /// The bytes of the memory budget that are taken, and all of them.
    pub memory_used: u64,
    pub memory_limit: u64,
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
        let builds = LoadedBuilds::new(journals, cache, &options);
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

    /// Fails if the journals cannot be reached or written.
    pub fn probe(&self) -> Result<()> {
        Ok(self.builds.journals.probe()?)
    }

    pub fn gauges(&self) -> Gauges {
        Gauges {
            loaded_builds: self.builds.loaded().len(),
            builds_out_of_service: self.builds.damaged().len(),
            memory_used: self.builds.budget.used(),
            memory_limit: self.builds.budget.limit(),
        }
    }

    /// Folds what lags, saves checkpoints, checks old records, unloads idle builds and applies the
    /// retention settings. Call it about once a second. With two threads that do, checkpoints go on
    /// during a compaction.
    pub fn maintain(&self) {
        self.maintenance.run(&self.builds, &self.options);
    }

    /// An empty part of the memory budget, for what a caller holds on behalf of `build`.
    pub fn reservation(&self, build: Option<&BuildName>) -> Reservation {
        self.builds.budget.of_build(build).empty()
    }

    /// Any call may fail with `busy` for lack of memory, having changed nothing. This then gives up
    /// caches and idle builds other than `needy`, and returns whether there were any.
    pub fn free_memory(&self, needy: Option<&BuildName>) -> bool {
        self.builds.free_memory(needy)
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

    /// Stores those of `files` that the build's notes name. They are relative to the directory `root`.
    pub fn register_sources(
        &self,
        name: &BuildName,
        root: &str,
        files: &[File],
    ) -> Result<Stored<Registration>> {
        Ok(write::register_sources(&self.builds, name, root, files)?)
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

    /// As [`Self::upload`], but without waiting for the journal. Unless this fails, `answer` is
    /// called once, by whichever thread has the build's [`Appender`].
    pub fn queue_upload(
        &self,
        name: &BuildName,
        body: &Unpacked,
        params: &UploadParams,
        answer: impl Fn(UploadOutcome) + Clone + Send + 'static,
    ) -> Result<Option<Appender>> {
        Ok(write::queue_upload(&self.builds, name, body, params, self.limits(), answer)?)
    }

    /// As the next, for an upload without an id or labels.
    pub fn note_refusal(&self, name: &BuildName, host: &str, problem: &Problem) {
        self.note_refused_upload(name, host, &UploadParams::default(), problem);
    }

    /// Keeps a refusal where `status` shows it, in any daemon. If that fails, the log says so.
    pub fn note_refused_upload(
        &self,
        name: &BuildName,
        host: &str,
        params: &UploadParams,
        problem: &Problem,
    ) {
        let journals = &*self.builds.journals;
        if let Err(error) =
            write::note_refusal(journals, name, host, params, problem, self.limits())
        {
            tracing::warn!(build = %name, detail = %error, "a refusal could not be kept");
        }
    }

    /// For each program, the build of this one's project that its objects are from.
    pub fn owners(&self, name: &BuildName, programs: &Programs) -> Result<Owners> {
        let mut answer = Owners::default();
        answer.owners = read::owners(&self.builds, name, &programs.stamps)?;
        Ok(answer)
    }

    pub fn drop_upload(&self, name: &BuildName, id: &UploadId) -> Result<UploadChange> {
        Ok(write::toggle(&self.builds, name, id, true)?)
    }

    pub fn restore_upload(&self, name: &BuildName, id: &UploadId) -> Result<UploadChange> {
        Ok(write::toggle(&self.builds, name, id, false)?)
    }

    /// Says that the uploads so far which have all of this one's counts are other runs.
    pub fn keep_upload(&self, name: &BuildName, id: &UploadId) -> Result<UploadChange> {
        Ok(write::keep(&self.builds, name, id)?)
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

    /// Does the slow part of reading a selection, once for any number of reads.
    pub fn fold(&self, name: &BuildName, selection: &Selection) -> Result<Folded> {
        Ok(self.builds.with(name, |build| Folded::new(build, selection))?)
    }

    pub fn status(&self, name: &BuildName) -> Result<BuildStatus> {
        self.selected_status(name, &Selection::default(), &[])
    }

    /// Fails unless each `expected` label is on a selected upload that counts.
    pub fn selected_status(
        &self,
        name: &BuildName,
        selection: &Selection,
        expected: &[Label],
    ) -> Result<BuildStatus> {
        Ok(read::status(&self.builds, name, selection, expected)?)
    }

    /// The builds for which `is_visible` holds, by name.
    pub fn builds(
        &self,
        page: &Page,
        is_visible: impl Fn(&BuildName) -> bool,
    ) -> Result<BuildList> {
        Ok(read::list_builds(&self.builds, page, is_visible)?)
    }

    /// The same, with those that were written to last first.
    pub fn latest_builds(
        &self,
        page: &Page,
        is_visible: impl Fn(&BuildName) -> bool,
    ) -> Result<BuildList> {
        Ok(read::latest_builds(&self.builds, page, is_visible)?)
    }

    pub fn judge_list(&self, list: BuildList) -> Result<arcsum_api::JudgedList> {
        Ok(read::judge_list(&self.builds, list)?)
    }

    /// Those of one project, newest first. It is an error if there are none.
    pub fn project_builds(&self, project: &ProjectName) -> Result<BuildList> {
        Ok(read::project_builds(&self.builds, project)?)
    }

    /// As [`Self::project_builds`], with the verdict on the pool.
    pub fn project_status(
        &self,
        project: &ProjectName,
        pool: &PoolParams,
        selection: &Selection,
    ) -> Result<ProjectStatus> {
        Ok(read::pool_status(&self.builds, project, pool, selection)?)
    }

    /// All that are kept, of which a status has only the latest.
    pub fn refusals(&self, name: &BuildName, selection: &Selection) -> Result<Vec<Refusal>> {
        Ok(read::all_refusals(&self.builds, name, selection)?)
    }

    /// All of them unless the page has a limit. `has_data` keeps only those with, or without, data.
    pub fn objects(
        &self,
        name: &BuildName,
        page: &Page,
        has_data: Option<bool>,
    ) -> Result<ObjectList> {
        self.selected_objects(name, &Selection::default(), page, has_data)
    }

    pub fn selected_objects(
        &self,
        name: &BuildName,
        selection: &Selection,
        page: &Page,
        has_data: Option<bool>,
    ) -> Result<ObjectList> {
        Ok(read::objects(&self.builds, name, selection, page, has_data)?)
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
        let mut params = UploadListParams::default();
        (params.selection.labels, params.newest_first) = (labels.to_vec(), newest_first);
        self.selected_uploads(name, &params, page)
    }

    pub fn selected_uploads(
        &self,
        name: &BuildName,
        params: &UploadListParams,
        page: &Page,
    ) -> Result<UploadList> {
        Ok(read::uploads(&self.builds, name, params, page)?)
    }

    /// In this and the next, `notes` are those to rewrite the profile for, if there are any.
    pub fn profile_info(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        notes: Option<&[File]>,
    ) -> Result<ProfileInfo> {
        self.pooled_info(Donors::Build(name), params, notes)
    }

    pub fn profile_archive(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        notes: Option<&[File]>,
        format: ArchiveFormat,
    ) -> Result<Download> {
        self.pooled_archive(Donors::Build(name), params, notes, format)
    }

    pub fn profile_file(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        path: &FilePath,
    ) -> Result<Download> {
        Ok(ProfileRequest::new(&self.builds, Donors::Build(name), params, None)?.file(path)?)
    }

    pub fn check(
        &self,
        name: &BuildName,
        selection: &Selection,
        target: Target<'_>,
    ) -> Result<CheckReport> {
        let (mut params, mut notes) = (ProfileParams::default(), None);
        params.selection = selection.clone();
        match target {
            Target::Build(build) => params.target = Some(build.clone()),
            Target::Notes(files) => notes = Some(files),
        }
        self.pooled_check(Donors::Build(name), &params, notes)
    }

    /// As [`Self::profile_info`], for a project too. So are the next two.
    pub fn pooled_info(
        &self,
        donors: Donors<'_>,
        params: &ProfileParams,
        notes: Option<&[File]>,
    ) -> Result<ProfileInfo> {
        Ok(ProfileRequest::new(&self.builds, donors, params, notes)?.info()?)
    }

    pub fn pooled_archive(
        &self,
        donors: Donors<'_>,
        params: &ProfileParams,
        notes: Option<&[File]>,
        format: ArchiveFormat,
    ) -> Result<Download> {
        Ok(ProfileRequest::new(&self.builds, donors, params, notes)?.archive(format)?)
    }

    pub fn pooled_check(
        &self,
        donors: Donors<'_>,
        params: &ProfileParams,
        notes: Option<&[File]>,
    ) -> Result<CheckReport> {
        Ok(Carrying::new(&self.builds, donors, params, notes)?.check()?)
    }

    /// The builds' notes and totals, for [`crate::read_bundle`]. Of `params` it takes the selection and
    /// the pool. `with_info` puts a line of JSON in front, which describes it.
    pub fn bundle(&self, donors: Donors<'_>, params: &ProfileParams) -> Result<Download> {
        Ok(read::bundle(&self.builds, donors, params)?)
    }

    pub fn coverage(
        &self,
        name: &BuildName,
        params: &CoverageParams,
        patch: Option<&Patch>,
    ) -> Result<Coverage> {
        Ok(CoverageRequest { builds: &self.builds, name, params, patch }.owned()?)
    }

    /// The same, against the bases of `params`. A build is counted only once for as long as it and
    /// the parameters stay as they are.
    pub fn compared_coverage(
        &self,
        name: &BuildName,
        params: &CoverageParams,
    ) -> Result<ComparedCoverage> {
        Ok(CoverageRequest { builds: &self.builds, name, params, patch: None }.compared()?)
    }

    /// One result for each of `names`. Without a selection, it is counted once for each position.
    pub fn covered_lines(
        &self,
        names: &[BuildName],
        selection: &Selection,
    ) -> Result<Vec<Result<read::CoveredLines>>> {
        let results = read::covered_lines(&self.builds, names, selection)?;
        Ok(results.into_iter().map(|result| Ok(result?)).collect())
    }

    /// A tar.zst of the source files that were registered.
    pub fn sources_archive(&self, name: &BuildName, selection: &Selection) -> Result<Bytes> {
        Ok(read::sources_archive(&self.builds, name, selection)?)
    }

    /// One for each of `lines`; or none, if no `by` is given and no label seems to name tests.
    pub fn tests_of_lines(
        &self,
        name: &BuildName,
        selection: &Selection,
        by: Option<&str>,
        lines: &[FileLine],
    ) -> Result<Vec<LineTests>> {
        Ok(read::tests_of_lines(&self.builds, name, selection, by, lines)?)
    }

    /// The report as JSON, unless a format is given. Without a patch it is written only once.
    pub fn coverage_file(
        &self,
        name: &BuildName,
        params: &CoverageParams,
        patch: Option<&Patch>,
        format: Option<Format>,
    ) -> Result<Bytes> {
        Ok(CoverageRequest { builds: &self.builds, name, params, patch }.file(format)?)
    }

    pub fn covering(
        &self,
        name: &BuildName,
        params: &CoveringParams,
        patch: Option<&Patch>,
    ) -> Result<Covering> {
        Ok(read::covering(&self.builds, name, params, patch)?)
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
