//! Which uploads ran some lines.

use arcsum_api::{
    BuildName, Code, Covered, Covering, CoveringParams, Timestamp, Warning, WarningCode, counted,
};
use arcsum_coverage::{LineIndex, Patch, minimal_cover};
use roaring::{MultiOps, RoaringBitmap};

use super::labels::unused_label;
use crate::build::{LoadedBuilds, UploadLines};
use crate::error::{Result, bad_request, refused};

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
        let (position, head) = (selection.at.unwrap_or(run_lines.position), run_lines.position);
        if !(1..=head).contains(&position) {
            return Err(bad_request(format!(
                "there is no position {position}: {name} runs from 1 to {head}"
            )));
        }
        let dropped = build.index.read().history.dropped_at(position);
        let counts = |upload: &&UploadLines| {
            upload.position <= position && !dropped.contains(&upload.position)
        };
        let uploads: Vec<_> = run_lines
            .uploads
            .iter()
            .filter(counts)
            .filter(|upload| upload.is_in(&selection))
            .collect();
        check_uploads(&uploads, &params.by)?;

        let mut answer = Covering { position, ..Covering::default() };
        let unused = selection
            .labels
            .iter()
            .filter(|label| !uploads.iter().any(|upload| label.is_in(&upload.labels)));
        answer.warnings.extend(unused.map(unused_label));
        let wanted = wanted_lines(&run_lines.index, &params.lines, patch, &mut answer.warnings)?;
        let _sets = build.budget.reserve(if params.minimal { run_lines.memory() } else { 0 })?;
        find_values(&uploads, &wanted, params, &mut answer);
        Ok(answer)
    })
}

/// An empty answer must mean that no test ran the lines.
fn check_uploads(uploads: &[&UploadLines], key: &str) -> Result<()> {
    let is_labelled = |upload: &&UploadLines| upload.labels.contains_key(key);
    if let Some(last) = uploads.iter().rfind(|upload| upload.lines.is_none() && is_labelled(upload))
    {
        let detail = format!(
            "the upload at position {} has been compacted, so its lines are no longer known",
            last.position
        );
        let after = String::from(Timestamp::from_nanos(last.time.saturating_add(1)));
        return Err(refused(
            Code::Compacted,
            detail,
            format!(
                "leave it out with --since {after}, or import a backup from before the compaction"
            ),
        ));
    }
    if !uploads.iter().any(is_labelled) {
        let hint = format!(
            "label each run, as in `arcsum run --label {key}=NAME`; `arcsum status` lists the labels"
        );
        return Err(refused(Code::NoData, format!("no selected upload has a label {key}"), hint));
    }
    Ok(())
}

fn wanted_lines(
    index: &LineIndex,
    places: &[String],
    patch: Option<&Patch>,
    warnings: &mut Vec<Warning>,
) -> Result<RoaringBitmap> {
    if places.is_empty() && patch.is_none() {
        return Ok(index.all_lines());
    }
    let mut parts = Vec::new();
    for place in places {
        parts.push((index.lines_at(place)?, place.as_str()));
    }
    if let Some(patch) = patch {
        parts.push((index.lines_of(patch, warnings)?, "the lines that the patch changes"));
    }
    let mut wanted = RoaringBitmap::new();
    for (lines, place) in parts {
        if lines.is_empty() {
            warnings.push(Warning::new(
                WarningCode::LinesWithoutCode,
                format!("the build has no code at {place}"),
            ));
        }
        wanted |= lines;
    }
    Ok(wanted)
}

/// An upload that ran some of the wanted lines.
struct Hit<'a> {
    value: &'a str,
    lines: &'a RoaringBitmap,
}

fn find_values(
    uploads: &[&UploadLines],
    wanted: &RoaringBitmap,
    params: &CoveringParams,
    answer: &mut Covering,
) {
    let (mut hits, mut unlabelled) = (Vec::new(), 0_usize);
    let mut not_run = wanted.clone();
    for upload in uploads {
        let Some(lines) = upload.lines.as_ref().filter(|lines| !lines.is_disjoint(wanted)) else {
            continue;
        };
        let Some(value) = upload.labels.get(&params.by) else {
            unlabelled += 1;
            continue;
        };
        hits.push(Hit { value, lines });
        not_run -= lines;
    }
    hits.sort_by_key(|hit| hit.value);
    let by_value: Vec<_> = hits.chunk_by(|a, b| a.value == b.value).collect();
    let chosen = if params.minimal {
        let run_by = |hits: &&[Hit<'_>]| hits.iter().map(|hit| hit.lines & wanted).union();
        minimal_cover(&by_value.iter().map(run_by).collect::<Vec<_>>())
    } else {
        (0..by_value.len()).collect()
    };
    answer.values = chosen.into_iter().map(|place| by_value[place][0].value.to_owned()).collect();
    answer.lines = Covered { covered: wanted.len() - not_run.len(), total: wanted.len() };
    if unlabelled > 0 {
        let detail = format!(
            "{} without the label {} ran some of these lines too",
            counted(unlabelled, "upload"),
            params.by
        );
        answer.warnings.push(Warning::new(WarningCode::UnlabelledUploads, detail));
    }
}
