//! The profile as files.

use std::sync::Arc;

use arcsum_api::{
    ArchiveFormat, BuildName, Code, File, FilePath, Layout, PROFILE_INFO_ENTRY, ProfileInfo,
    ProfileParams, Warning, WarningCode, pack,
};
use arcsum_profile::{Catalog, RenderOptions, render, retarget};
use parking_lot::Mutex;

use super::analysis::{Target, destination};
use crate::build::{Download, LoadedBuilds, ProfileFiles, View};
use crate::error::{Result, bad_request, refused, unavailable};
use crate::index::read_notes_files;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Info,
    Files,
}

pub(crate) fn profile_info(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &ProfileParams,
    notes: Option<&[File]>,
) -> Result<ProfileInfo> {
    Ok(profile_files(builds, name, params, notes, Detail::Info)?.info.clone())
}

pub(crate) fn profile_archive(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &ProfileParams,
    notes: Option<&[File]>,
    format: ArchiveFormat,
) -> Result<Download> {
    let made = profile_files(builds, name, params, notes, Detail::Files)?;
    let mut archives = made.archives.lock();
    if let Some(download) = archives.get(&format) {
        return Ok(download.clone());
    }
    let mut files = made.files.clone();
    if params.with_info {
        let bytes = serde_json::to_vec(&made.info).map_err(unavailable)?.into();
        files.push(File { path: FilePath::new(PROFILE_INFO_ENTRY), bytes });
    }
    let download = made.download(pack(&files, format).map_err(unavailable)?.into());
    Ok(archives.entry(format).or_insert(download).clone())
}

pub(crate) fn profile_file(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &ProfileParams,
    path: &FilePath,
) -> Result<Download> {
    let made = profile_files(builds, name, params, None, Detail::Files)?;
    let found = made.files.binary_search_by(|file| file.path.cmp(path)).map_err(|_| {
        let hint =
            "ask for the data_path of an object that has data, as the build's /objects lists them";
        refused(Code::NotFound, format!("the profile of {name} has no file {path}"), hint)
    })?;
    Ok(made.download(made.files[found].bytes.clone()))
}

fn profile_files(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &ProfileParams,
    notes: Option<&[File]>,
    detail: Detail,
) -> Result<Arc<ProfileFiles>> {
    let target = match (&params.target, notes) {
        (Some(_), Some(_)) => {
            return Err(bad_request("give either for= or a body of notes, not both"));
        }
        (None, None) if params.same_source => {
            return Err(bad_request("same_source needs for=, or a body of notes"));
        }
        (build, notes) => build.as_ref().map(Target::Build).or(notes.map(Target::Notes)),
    };
    let (view, prefix_path) = builds.with(name, |build| {
        let view = build.view(&params.selection)?;
        Ok((view, build.index.read().history.prefix_path.clone()))
    })?;
    let mut options = RenderOptions::default();
    (options.layout, options.into) = (params.layout, params.into.clone());
    (options.prefix_path, options.without_files) = (prefix_path, detail == Detail::Info);
    // A target can change while the view does not, so what is made for one is not kept.
    if target.is_some() {
        return render_view(builds, name, &view, params, target, options).map(Arc::new);
    }
    let last = if detail == Detail::Info { &view.last_info } else { &view.last_files };
    if let Some(kept) = last.lock().as_ref().filter(|kept| kept.params == *params) {
        return Ok(kept.clone());
    }
    let made = Arc::new(render_view(builds, name, &view, params, None, options)?);
    *last.lock() = Some(made.clone());
    Ok(made)
}

fn render_view(
    builds: &LoadedBuilds,
    name: &BuildName,
    view: &View,
    params: &ProfileParams,
    target: Option<Target<'_>>,
    mut options: RenderOptions,
) -> Result<ProfileFiles> {
    let mut warnings = view.warnings.clone();
    let totals = &view.totals;
    if totals.statistics.all.uploads == 0 {
        warnings.push(Warning::new(
            WarningCode::NoUploads,
            format!("{name} has no upload that counts and is selected, so the profile is empty"),
        ));
    }

    let (mut catalog, mut profile) = (view.catalog.clone(), totals.profile.clone());
    if let Some(target) = target {
        let new = destination(builds, target)?;
        let carried = retarget(
            &view.entries(),
            &new.catalog,
            |object| new.history.shape(object),
            params.same_source,
        )?;
        (options.without_value_profiles, options.prefix_path) =
            (carried.without_value_profiles, new.history.prefix_path);
        (catalog, profile, options.has_gaps) = (new.catalog, carried.profile, carried.has_gaps);
        warnings.extend(carried.warnings);
    }
    let registered_in = options.prefix_path.take();
    options.prefix_path = params.prefix_path.clone().or(registered_in.clone());
    options.is_prefix_path_registered = params.prefix_path.is_none();
    options.is_for_gcov = params.with_notes;
    let rendered = render(&profile.entries(&catalog), &options);
    let mut files = rendered.files;
    if let Some(file) =
        files.iter().find(|file| params.layout == Layout::Flat && file.path.as_bytes().len() > 255)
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
    if params.with_notes && !options.without_files {
        if params.layout == Layout::Flat || matches!(target, Some(Target::Notes(_))) {
            return Err(bad_request(
                "notes come only with the tree layout, and only those of a registered build",
            ));
        }
        files.extend(match &params.target {
            Some(target) => notes_files(builds, target, &catalog, u64::MAX)?,
            None => notes_files(builds, name, &catalog, totals.position)?,
        });
        files.sort_by(|a, b| a.path.cmp(&b.path));
    }
    Ok(ProfileFiles { params: params.clone(), info, files, archives: Mutex::default() })
}

/// Notes are bulky and seldom wanted, so they are read from the journal each time.
fn notes_files(
    builds: &LoadedBuilds,
    name: &BuildName,
    catalog: &Catalog,
    through: u64,
) -> Result<Vec<File>> {
    builds.with(name, |build| {
        let mut positions = build.index.read().history.notes_records.clone();
        positions.retain(|&position| position <= through);
        read_notes_files(&*build.journal, &positions, catalog)
    })
}
