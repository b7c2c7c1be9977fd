//! The profile as files.

use std::sync::Arc;

use arcsum_api::{
    ArchiveFormat, BuildName, Code, File, FilePath, Layout, ObjectPath, PROFILE_INFO_ENTRY,
    PoolParams, ProfileInfo, ProfileParams, pack,
};
use arcsum_profile::{RenderOptions, render, render_carried};

use super::carrying::{Carrying, Pooled};
use super::donors::Donors;
use super::labels::check_labels;
use crate::budget::BuildBudget;
use crate::build::{Download, LoadedBuilds, ProfileFiles, View};
use crate::error::{Result, bad_request, refused, unavailable};

/// A download that has been asked for.
pub(crate) struct ProfileRequest<'a> {
    builds: &'a LoadedBuilds,
    params: &'a ProfileParams,
    basis: Basis<'a>,
    /// The directory that the build, or else the target, was registered in.
    registered_in: Option<String>,
}

enum Basis<'a> {
    Own {
        name: &'a BuildName,
        view: Arc<View>,
    },
    /// A target can change while the views do not, so nothing that is made of these counts is cached.
    Carried(Box<Carrying<'a>>),
}

fn bytes_of(files: &[File]) -> u64 {
    files.iter().map(|file| (file.bytes.len() + file.path.as_bytes().len()) as u64).sum()
}

impl<'a> ProfileRequest<'a> {
    pub(crate) fn new(
        builds: &'a LoadedBuilds,
        donors: Donors<'a>,
        params: &'a ProfileParams,
        notes: Option<&[File]>,
    ) -> Result<Self> {
        let has_target = params.target.is_some() || notes.is_some();
        let Some(name) = donors.only_build().filter(|_| !has_target) else {
            let carrying = Carrying::new(builds, donors, params, notes)?;
            let registered_in = carrying.prefix_path.clone();
            return Ok(Self {
                builds,
                params,
                basis: Basis::Carried(Box::new(carrying)),
                registered_in,
            });
        };
        if params.same_source || params.no_infer || params.pool != PoolParams::default() {
            return Err(bad_request(
                "same_source, no_infer and a choice of builds need for=, or a body of notes",
            ));
        }
        builds.with(name, |build| {
            let basis = Basis::Own { name, view: build.view(&params.selection)? };
            let registered_in = build.index.read().history.prefix_path.clone();
            Ok(Self { builds, params, basis, registered_in })
        })
    }

    fn budget(&self) -> &BuildBudget {
        match &self.basis {
            Basis::Own { view, .. } => &view.budget,
            Basis::Carried(carrying) => &carrying.budget,
        }
    }

    pub(crate) fn info(&self) -> Result<ProfileInfo> {
        let mut options = RenderOptions::default();
        options.without_files = true;
        let make = || Ok(self.render(options)?.info);
        let Basis::Own { view, .. } = &self.basis else { return make() };
        view.downloads.info.get_or_make(self.params.clone(), make)
    }

    pub(crate) fn archive(&self, format: ArchiveFormat) -> Result<Download> {
        let make = || self.pack(format);
        let Basis::Own { view, .. } = &self.basis else { return make() };
        view.downloads.archive.get_or_make((self.params.clone(), format), make)
    }

    pub(crate) fn file(&self, path: &FilePath) -> Result<Download> {
        let make = || self.render(RenderOptions::default()).map(Arc::new);
        let made = match &self.basis {
            Basis::Own { view, .. } => {
                view.downloads.files.get_or_make(self.params.clone(), make)?
            }
            Basis::Carried(_) => make()?,
        };
        let notes = self.notes(|object| object.notes_file() == *path)?;
        let data = made.files.binary_search_by(|file| file.path.cmp(path)).ok();
        let file = data.map(|place| &made.files[place]).or(notes.first()).ok_or_else(|| {
            let hint =
                "ask for the data_path of an object that has data, as the build's /objects lists them";
            refused(Code::NotFound, format!("the profile has no file {path}"), hint)
        })?;
        let memory = self.budget().reserve(file.bytes.len() as u64)?;
        Ok(Download::new(file.bytes.to_vec(), &made.info, memory))
    }

    fn pack(&self, format: ArchiveFormat) -> Result<Download> {
        let ProfileFiles { info, mut files, _memory } = self.render(RenderOptions::default())?;
        files.extend(self.notes(|_| true)?);
        files.sort_by(|a, b| a.path.cmp(&b.path));
        if self.params.with_info {
            let bytes = serde_json::to_vec(&info).map_err(unavailable)?.into();
            files.push(File { path: FilePath::new(PROFILE_INFO_ENTRY), bytes });
        }
        // A compressor has the whole tar and its own output at once.
        let copies = if format == ArchiveFormat::Tar { 1 } else { 2 };
        let memory = self
            .builds
            .reserve(self.budget(), copies * (bytes_of(&files) + 1024 * files.len() as u64))?;
        Ok(Download::new(pack(&files, format).map_err(unavailable)?, &info, memory))
    }

    fn render(&self, mut options: RenderOptions) -> Result<ProfileFiles> {
        let (builds, params) = (self.builds, self.params);
        (options.layout, options.into) = (params.layout, params.into.clone());
        options.is_for_gcov = params.with_notes;
        options.prefix_path = params.prefix_path.clone().or(self.registered_in.clone());
        options.is_prefix_path_registered = params.prefix_path.is_none();
        let mut memory = self.budget().empty();
        let (rendered, mut info) = match &self.basis {
            Basis::Own { name, view } => {
                if !options.without_files {
                    memory.add(view.totals().profile.memory())?;
                }
                options.has_no_races = view.statistics().inconsistent == 0;
                let profile = view.whole_profile()?;
                let mut info =
                    ProfileInfo { files: profile.objects_with_data() as u64, ..view.info(name) };
                let unused = check_labels(builds, name, view, &params.selection, &params.expect)?;
                info.warnings.extend(unused);
                (render(&profile.entries(&view.catalog), &options), info)
            }
            Basis::Carried(carrying) => {
                let Pooled { pool, mut info, _memory } = carrying.pool()?;
                options.has_no_races = !carrying.has_races();
                let carried = pool.retargeted();
                memory = builds.reserve(self.budget(), 2 * carried.profile.memory())?;
                info.files = carried.profile.objects_with_data() as u64;
                (render_carried(&carried, &carrying.catalog, &options), info)
            }
        };
        let files = rendered.files;
        memory.set(2 * bytes_of(&files));
        if params.layout == Layout::Flat
            && let Some(file) = files.iter().find(|file| file.path.as_bytes().len() > 255)
        {
            return Err(bad_request(format!(
                "the flat name {} is longer than a file name can be; use the tree layout",
                file.path
            )));
        }
        info.warnings.extend(rendered.warnings);
        (info.flags, info.registered_in) = (rendered.flags, self.registered_in.clone());
        Ok(ProfileFiles { info, files, _memory: memory })
    }

    /// The wanted notes files, or none unless `with_notes` asks for them.
    fn notes(&self, is_wanted: impl Fn(&ObjectPath) -> bool) -> Result<Vec<File>> {
        if !self.params.with_notes {
            return Ok(Vec::new());
        }
        let owner = match &self.basis {
            Basis::Own { name, view } => Some((*name, view)),
            Basis::Carried(carrying) => carrying.target_build(),
        };
        let Some((name, view)) = owner.filter(|_| self.params.layout != Layout::Flat) else {
            return Err(bad_request(
                "notes come only with the tree layout, and only those of a registered build",
            ));
        };
        self.builds.with(name, |build| build.notes_files(view, &is_wanted))
    }
}
