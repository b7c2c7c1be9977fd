//! The profile as files.

use std::collections::HashMap;
use std::sync::Arc;

use arcsum_api::{
    ArchiveFormat, BuildName, Code, File, FilePath, Layout, PROFILE_INFO_ENTRY, Problem,
    ProfileInfo, ProfileParams, Warning, WarningCode, pack,
};
use arcsum_profile::{Catalog, RenderOptions, render, retarget};
use bytes::Bytes;
use parking_lot::Mutex;

use super::Target;
use crate::books::read_notes_files;
use crate::build::View;
use crate::error::unavailable;
use crate::{Result, Store};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Download {
    pub bytes: Bytes,
    /// A hash of the bytes.
    pub etag: String,
    pub position: u64,
    pub runs: u64,
}

/// A view's files under one set of parameters, and the archives made of them.
pub(crate) struct Rendition {
    params: ProfileParams,
    info: ProfileInfo,
    /// Sorted by path.
    files: Vec<File>,
    archives: Mutex<HashMap<ArchiveFormat, Download>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Info,
    Files,
}

impl Rendition {
    fn download(&self, bytes: Bytes) -> Download {
        let etag = blake3::hash(&bytes).to_hex()[..32].to_owned();
        Download { bytes, etag, position: self.info.position, runs: self.info.runs }
    }
}

impl Store {
    /// In this and the next two, `notes` are those to rewrite the profile for, if there are any.
    pub fn profile_info(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        notes: Option<&[File]>,
    ) -> Result<ProfileInfo> {
        Ok(self.rendition(name, params, notes, Detail::Info)?.info.clone())
    }

    pub fn profile_archive(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        notes: Option<&[File]>,
        format: ArchiveFormat,
    ) -> Result<Download> {
        let rendition = self.rendition(name, params, notes, Detail::Files)?;
        let mut archives = rendition.archives.lock();
        if let Some(download) = archives.get(&format) {
            return Ok(download.clone());
        }
        let mut files = rendition.files.clone();
        if params.with_info {
            let bytes = serde_json::to_vec(&rendition.info).map_err(unavailable)?.into();
            files.push(File { path: FilePath::new(PROFILE_INFO_ENTRY), bytes });
        }
        let download = rendition.download(pack(&files, format).map_err(unavailable)?.into());
        Ok(archives.entry(format).or_insert(download).clone())
    }

    pub fn profile_file(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        path: &FilePath,
    ) -> Result<Download> {
        let rendition = self.rendition(name, params, None, Detail::Files)?;
        let found = rendition.files.binary_search_by(|file| file.path.cmp(path)).map_err(|_| {
            let hint = "ask for the data_path of an object that has data, as the build's /objects lists them";
            Problem::new(Code::NotFound, format!("the profile of {name} has no file {path}"), hint)
        })?;
        Ok(rendition.download(rendition.files[found].bytes.clone()))
    }

    fn rendition(
        &self,
        name: &BuildName,
        params: &ProfileParams,
        notes: Option<&[File]>,
        detail: Detail,
    ) -> Result<Arc<Rendition>> {
        let target = match (&params.target, notes) {
            (Some(_), Some(_)) => {
                return Err(Problem::bad_request("give either for= or a body of notes, not both"));
            }
            (None, None) if params.same_source => {
                return Err(Problem::bad_request("same_source needs for=, or a body of notes"));
            }
            (build, notes) => build.as_ref().map(Target::Build).or(notes.map(Target::Notes)),
        };
        let (view, prefix_path) = self.with_build(name, |build| {
            let view = build.view(&params.selection)?;
            Ok((view, build.books.read().ledger.prefix_path.clone()))
        })?;
        let mut options = RenderOptions::default();
        (options.layout, options.into) = (params.layout, params.into.clone());
        (options.prefix_path, options.without_files) = (prefix_path, detail == Detail::Info);
        // A target can change while the view does not, so what is made for one is not kept.
        if target.is_some() {
            return self.render(name, &view, params, target, options).map(Arc::new);
        }
        if let Some(kept) =
            view.renditions.lock()[detail as usize].as_ref().filter(|kept| kept.params == *params)
        {
            return Ok(kept.clone());
        }
        let rendition = Arc::new(self.render(name, &view, params, None, options)?);
        view.renditions.lock()[detail as usize] = Some(rendition.clone());
        Ok(rendition)
    }

    fn render(
        &self,
        name: &BuildName,
        view: &View,
        params: &ProfileParams,
        target: Option<Target<'_>>,
        mut options: RenderOptions,
    ) -> Result<Rendition> {
        let mut warnings = view.warnings.clone();
        let totals = &view.totals;
        if totals.tally.all.uploads == 0 {
            warnings.push(Warning::new(
                WarningCode::NoUploads,
                format!(
                    "{name} has no upload that counts and is selected, so the profile is empty"
                ),
            ));
        }

        let (mut catalog, mut profile) = (view.catalog.clone(), totals.profile.clone());
        if let Some(target) = target {
            let new = self.destination(target)?;
            let carried = retarget(
                &view.entries(),
                &new.catalog,
                |object| new.ledger.shape(object),
                params.same_source,
            )?;
            (options.without_value_profiles, options.prefix_path) =
                (carried.without_value_profiles, new.ledger.prefix_path);
            (catalog, profile, options.has_gaps) = (new.catalog, carried.profile, carried.has_gaps);
            warnings.extend(carried.warnings);
        }
        let registered_in = options.prefix_path.take();
        options.prefix_path = params.prefix_path.clone().or(registered_in.clone());
        options.is_prefix_path_registered = params.prefix_path.is_none();
        options.is_for_gcov = params.with_notes;
        let rendered = render(&profile.entries(&catalog), &options);
        let mut files = rendered.files;
        if let Some(file) = files
            .iter()
            .find(|file| params.layout == Layout::Flat && file.path.as_bytes().len() > 255)
        {
            return Err(Problem::bad_request(format!(
                "the flat name {} is longer than a file name can be; use the tree layout",
                file.path
            )));
        }
        warnings.extend(rendered.warnings);
        let info = ProfileInfo {
            position: totals.position,
            uploads: totals.tally.all.uploads,
            runs: totals.tally.all.runs,
            files: profile.objects_with_data() as u64,
            warnings,
            flags: rendered.flags,
            balance: view.balance.clone(),
            registered_in,
        };
        if params.with_notes && !options.without_files {
            if params.layout == Layout::Flat || matches!(target, Some(Target::Notes(_))) {
                return Err(Problem::bad_request(
                    "notes come only with the tree layout, and only those of a registered build",
                ));
            }
            files.extend(match &params.target {
                Some(target) => self.notes_files(target, &catalog, u64::MAX)?,
                None => self.notes_files(name, &catalog, totals.position)?,
            });
            files.sort_by(|a, b| a.path.cmp(&b.path));
        }
        Ok(Rendition { params: params.clone(), info, files, archives: Mutex::default() })
    }

    /// Notes are bulky and seldom wanted, so they are read from the journal each time.
    fn notes_files(&self, name: &BuildName, catalog: &Catalog, through: u64) -> Result<Vec<File>> {
        self.with_build(name, |build| {
            let mut positions = build.books.read().ledger.notes_records.clone();
            positions.retain(|&position| position <= through);
            read_notes_files(&*build.journal, &positions, catalog)
        })
    }
}
