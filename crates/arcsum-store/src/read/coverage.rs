//! A build's coverage, and which uploads gave it.

use std::collections::BTreeMap;

use arcsum_api::{
    BuildName, Code, CoverageParams, CoverageReport, Covered, Covering, CoveringParams, Warning,
    WarningCode, counted,
};
use arcsum_coverage::{Globs, Patch, count, keep_sources, minimal_cover};
use roaring::RoaringBitmap;

use super::labels::check_labels;
use crate::budget::Reservation;
use crate::build::{LoadedBuilds, RunLines};
use crate::error::{Result, bad_request, refused};

/// The reservation is for the report, and for one copy of it in another form.
pub(crate) fn coverage(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &CoverageParams,
    patch: Option<&Patch>,
) -> Result<(CoverageReport, Reservation)> {
    let globs = Globs::new(&params.include, &params.exclude)?;
    builds.with(name, |build| {
        let view = build.view(&params.selection)?;
        let mut info = view.info(name);
        info.warnings.extend(check_labels(builds, name, &view, &params.selection, &params.expect)?);
        let mut memory = view.account.reserve(4 * view.catalog.memory())?;
        let mut report = count(&view.entries(), &build.notes_files(&view, |_| true)?);
        let sources = build.sources(&view, &mut memory)?;
        if !sources.is_empty() {
            keep_sources(&mut report, &sources);
        }
        // A patch is placed among all the files, since few give less to go by.
        let placed = patch.map(|patch| patch.place(&report));
        globs.apply(&mut report);
        report.patch = placed.map(|placed| placed.coverage(&report));
        (report.position, report.runs) = (info.position, info.runs);
        report.warnings.splice(..0, info.warnings);
        Ok((report, memory))
    })
}

pub(crate) fn covering(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &CoveringParams,
    patch: Option<&Patch>,
) -> Result<Covering> {
    let mut selection = params.selection.clone();
    selection.fix_ages();
    builds.with(name, |build| {
        let run_lines = &*build.run_lines()?;
        let position = selection.at.unwrap_or(run_lines.position);
        if !(1..=run_lines.position).contains(&position) {
            return Err(bad_request(format!("there is no position {position}: {name} runs from 1 to {}", run_lines.position)));
        }
        let mut answer = Covering { position, ..Covering::default() };
        let wanted = wanted_lines(run_lines, params, patch, &mut answer.warnings)?;
        let dropped = build.index.read().history.dropped_at(position);
        let (mut by_value, mut unlabelled) = (BTreeMap::<_, RoaringBitmap>::new(), 0_usize);
        let _sets = build.account.reserve(if params.minimal { run_lines.memory() } else { 0 })?;
        let mut run = RoaringBitmap::new();
        for upload in run_lines.uploads.iter().filter(|upload| upload.position <= position && !dropped.contains(&upload.position) && upload.is_in(&selection)) {
            let value = upload.labels.get(&params.by);
            let Some(lines) = &upload.lines else {
                if value.is_none() {
                    continue;
                }
                let detail = format!("the upload at position {} has been compacted, so its lines are no longer known", upload.position);
                return Err(refused(Code::Compacted, detail, "leave the compacted uploads out with --since, or import a backup from before the compaction"));
            };
            match value {
                _ if lines.is_disjoint(&wanted) => {}
                None => unlabelled += 1,
                Some(value) => {
                    let (own, lines) = (by_value.entry(value).or_default(), lines & &wanted);
                    run |= &lines;
                    if params.minimal {
                        *own |= lines;
                    }
                }
            }
        }
        let (values, sets): (Vec<_>, Vec<_>) = by_value.into_iter().unzip();
        let chosen = if params.minimal { minimal_cover(&sets) } else { (0..values.len()).collect() };
        answer.values = chosen.into_iter().map(|place| values[place].clone()).collect();
        answer.lines = Covered { covered: run.len(), total: wanted.len() };
        if unlabelled > 0 {
            let detail = format!("{} without the label {} ran some of these lines too", counted(unlabelled, "upload"), params.by);
            answer.warnings.push(Warning::new(WarningCode::UnlabelledUploads, detail));
        }
        Ok(answer)
    })
}

fn wanted_lines(
    run_lines: &RunLines,
    params: &CoveringParams,
    patch: Option<&Patch>,
    warnings: &mut Vec<Warning>,
) -> Result<RoaringBitmap> {
    let RunLines { index, names, .. } = run_lines;
    if params.lines.is_empty() && patch.is_none() {
        return Ok(index.all_lines(|path| names.is_empty() || names.contains_key(path)));
    }
    let mut wanted = RoaringBitmap::new();
    let mut add = |lines: RoaringBitmap, what: &str| {
        warnings.extend(lines.is_empty().then(|| {
            Warning::new(WarningCode::LinesWithoutCode, format!("the build has no code at {what}"))
        }));
        wanted |= lines;
    };
    for place in &params.lines {
        add(index.lines_at(place, names)?, place);
    }
    patch
        .into_iter()
        .for_each(|patch| add(index.lines_of(patch, names), "the lines that the patch changes"));
    Ok(wanted)
}
