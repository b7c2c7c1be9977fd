//! The profile as files.

use std::sync::Arc;

use arcsum_api::{
    ArchiveFormat, BuildName, Code, File, FilePath, Layout, ObjectPath, PROFILE_INFO_ENTRY,
    ProfileInfo, ProfileParams, Warning, WarningCode, pack,
};
use arcsum_profile::{RenderOptions, render, retarget};

use super::analysis::{Target, destination};
use crate::build::{Download, LoadedBuilds, ProfileFiles, View};
use crate::error::{Result, bad_request, refused, unavailable};
use crate::index::read_notes_files;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Info,
    Files,
}

/// A download that has been asked for. A target can change while the view does not, so nothing
/// that is made for one is kept.
pub(crate) struct ProfileRequest<'a> {
    builds: &'a LoadedBuilds,
    name: &'a BuildName,
    params: &'a ProfileParams,
    target: Option<Target<'a>>,
    view: Arc<View>,
    prefix_path: Option<String>,
}

fn bytes_of(files: &[File]) -> u64 {
    files.iter().map(|file| (file.bytes.len() + file.path.as_bytes().len()) as u64).sum()
}

impl<'a> ProfileRequest<'a> {
    pub(crate) fn new(
        builds: &'a LoadedBuilds,
        name: &'a BuildName,
        params: &'a ProfileParams,
        notes: Option<&'a [File]>,
    ) -> Result<Self> {
        let target = match (&params.target, notes) {
            (Some(_), Some(_)) => {
                return Err(bad_request("give either for= or a body of notes, not both"));
            }
            (None, None) if params.same_source => {
                return Err(bad_request("same_source needs for=, or a body of notes"));
            }
            (build, notes) => build.as_ref().map(Target::Build).or(notes.map(Target::Notes)),
        };
        builds.with(name, |build| {
            let view = build.view(&params.selection)?;
            let prefix_path = build.index.read().history.prefix_path.clone();
            Ok(Self { builds, name, params, target, view, prefix_path })
        })
    }

    pub(crate) fn info(&self) -> Result<ProfileInfo> {
        let make = || Ok(self.render(Detail::Info)?.info);
        match self.target {
            Some(_) => make(),
            None => self.view.downloads.info.get_or_make(self.params.clone(), make),
        }
    }

    pub(crate) fn archive(&self, format: ArchiveFormat) -> Result<Download> {
        let make = || self.pack(format);
        match self.target {
            Some(_) => make(),
            None => self.view.downloads.archive.get_or_make((self.params.clone(), format), make),
        }
    }

    pub(crate) fn file(&self, path: &FilePath) -> Result<Download> {
        let make = || self.render(Detail::Files).map(Arc::new);
        let made = match self.target {
            Some(_) => make()?,
            None => self.view.downloads.files.get_or_make(self.params.clone(), make)?,
        };
        let notes = self.notes(|object| object.notes_file() == *path)?;
        let data = made.files.binary_search_by(|file| file.path.cmp(path)).ok();
        let file = data.map(|place| &made.files[place]).or(notes.first()).ok_or_else(|| {
            let hint =
                "ask for the data_path of an object that has data, as the build's /objects lists them";
            refused(Code::NotFound, format!("the profile of {} has no file {path}", self.name), hint)
        })?;
        let memory = self.view.account.reserve(file.bytes.len() as u64)?;
        Ok(Download::new(file.bytes.to_vec(), &made.info, memory))
    }

    fn pack(&self, format: ArchiveFormat) -> Result<Download> {
        let ProfileFiles { info, mut files, _memory } = self.render(Detail::Files)?;
        files.extend(self.notes(|_| true)?);
        files.sort_by(|a, b| a.path.cmp(&b.path));
        if self.params.with_info {
            let bytes = serde_json::to_vec(&info).map_err(unavailable)?.into();
            files.push(File { path: FilePath::new(PROFILE_INFO_ENTRY), bytes });
        }
        // A compressor has the whole tar and its own output at once.
        let copies = if format == ArchiveFormat::Tar { 1 } else { 2 };
        let memory =
            self.view.account.reserve(copies * (bytes_of(&files) + 1024 * files.len() as u64))?;
        Ok(Download::new(pack(&files, format).map_err(unavailable)?, &info, memory))
    }

    fn render(&self, detail: Detail) -> Result<ProfileFiles> {
        let Self { builds, name, params, view, .. } = self;
        let (totals, mut warnings) = (view.totals(), view.warnings.clone());
        if totals.statistics.all.uploads == 0 {
            warnings.push(Warning::new(
                WarningCode::NoUploads,
                format!(
                    "{name} has no upload that counts and is selected, so the profile is empty"
                ),
            ));
        }
        let mut options = RenderOptions::default();
        (options.layout, options.into) = (params.layout, params.into.clone());
        (options.without_files, options.is_for_gcov) = (detail == Detail::Info, params.with_notes);
        let mut memory = view.account.reserve(if options.without_files {
            0
        } else {
            totals.profile.memory()
        })?;

        let (mut catalog, mut profile) = (&view.catalog, view.whole_profile());
        let mut registered_in = self.prefix_path.clone();
        let new =
            self.target.map(|target| destination(builds, target, &view.account)).transpose()?;
        let carried;
        if let Some(new) = &new {
            let shape_of = |object| new.history.shape(object);
            carried =
                retarget(&profile.entries(catalog), &new.catalog, shape_of, params.same_source)?;
            (options.without_value_profiles, options.has_gaps) =
                (carried.without_value_profiles, carried.has_gaps);
            (catalog, profile, registered_in) =
                (&new.catalog, &carried.profile, new.history.prefix_path.clone());
            warnings.extend(carried.warnings.iter().cloned());
        }
        options.prefix_path = params.prefix_path.clone().or(registered_in.clone());
        options.is_prefix_path_registered = params.prefix_path.is_none();
        let rendered = render(&profile.entries(catalog), &options);
        let files = rendered.files;
        memory.set(2 * bytes_of(&files));
        if let Some(file) = files
            .iter()
            .find(|file| params.layout == Layout::Flat && file.path.as_bytes().len() > 255)
        {
            return Err(bad_request(format!(
                "the flat name {} is longer than a file name can be; use the tree layout",
                file.path
            )));
        }
        warnings.extend(rendered.warnings);
        let info = ProfileInfo {
            position: totals.position,
            uploads: totals.statistics.all.uploads,
            runs: totals.statistics.all.runs,
            files: profile.objects_with_data() as u64,
            warnings,
            flags: rendered.flags,
            balance: view.balance.clone(),
            registered_in,
        };
        Ok(ProfileFiles { info, files, _memory: memory })
    }

    /// None unless they were asked for. They are bulky and seldom wanted, so they are read from the
    /// journal each time.
    fn notes(&self, is_wanted: impl Fn(&ObjectPath) -> bool) -> Result<Vec<File>> {
        if !self.params.with_notes {
            return Ok(Vec::new());
        }
        if self.params.layout == Layout::Flat || matches!(self.target, Some(Target::Notes(_))) {
            return Err(bad_request(
                "notes come only with the tree layout, and only those of a registered build",
            ));
        }
        self.builds.with(self.params.target.as_ref().unwrap_or(self.name), |build| {
            let index = build.index.read();
            let (mut positions, mut catalog) =
                (index.history.notes_records.clone(), index.catalog.clone());
            drop(index);
            if self.target.is_none() {
                positions.retain(|&position| position <= self.view.totals().position);
                catalog = self.view.catalog.clone();
            }
            read_notes_files(&*build.journal, &positions, &catalog, &is_wanted, &self.view.account)
        })
    }
}
