//! Which uploads ran some lines.

use std::collections::{BTreeSet, HashMap};

use arcsum_api::{
    BuildName, Code, Covered, Covering, CoveringParams, FileLine, Label, LineTests, Selection,
    Timestamp, Warning, WarningCode, counted,
};
use arcsum_coverage::{ChangedLines, LineIndex, Patch, minimal_cover};
use roaring::{MultiOps, RoaringBitmap};

use super::labels::unused_label;
use crate::build::{Build, LoadedBuilds, UploadLines};
use crate::error::{Result, bad_request, refused};

/// Of the tests of one line.
const NAMED_TESTS: usize = 20;

/// The uploads that count and are selected, with the lines that each ran.
struct Selected<'a> {
    position: u64,
    index: &'a LineIndex,
    uploads: Vec<&'a UploadLines>,
    memory: u64,
}

fn with_selected<T>(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    action: impl Fn(&Build, Selected<'_>) -> Result<T>,
) -> Result<T> {
    let mut selection = selection.clone();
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
            upload.position <= position
                && !dropped.contains(&upload.position)
                && upload.is_in(&selection)
        };
        let uploads = run_lines.uploads.iter().filter(counts).collect();
        action(
            build,
            Selected { position, index: &run_lines.index, uploads, memory: run_lines.memory() },
        )
    })
}

pub(crate) fn covering(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &CoveringParams,
    patch: Option<&Patch>,
) -> Result<Covering> {
    with_selected(
        builds,
        name,
        &params.selection,
        |build, Selected { position, index, uploads, memory }| {
            check_uploads(&uploads, &params.by)?;
            let mut answer = Covering { position, ..Covering::default() };
            let is_unused =
                |label: &&Label| !uploads.iter().any(|upload| label.is_in(&upload.labels));
            answer
                .warnings
                .extend(params.selection.labels.iter().filter(is_unused).map(unused_label));
            let wanted = wanted_lines(index, &params.lines, patch, &mut answer.warnings)?;
            let _sets = build.budget.reserve(if params.minimal { memory } else { 0 })?;
            find_values(&uploads, &wanted.lines, params, &mut answer);
            add_unsure(&uploads, wanted, params, &mut answer);
            Ok(answer)
        },
    )
}

/// For each of `lines`, the values of the label `by` whose uploads ran it. Without `by` it takes the
/// label that most likely names tests, and gives nothing if there is none.
pub(crate) fn tests_of_lines(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    by: Option<&str>,
    lines: &[FileLine],
) -> Result<Vec<LineTests>> {
    if lines.is_empty() {
        return Ok(Vec::new());
    }
    with_selected(builds, name, selection, |build, Selected { index, mut uploads, .. }| {
        let keys: BTreeSet<_> = uploads.iter().flat_map(|upload| upload.labels.keys()).collect();
        let Some(by) = by.or(Label::key_of_tests(keys.into_iter().map(String::as_str))) else {
            return Ok(Vec::new());
        };
        check_uploads(&uploads, by)?;
        uploads.retain(|upload| upload.labels.contains_key(by));
        uploads.sort_by_key(|upload| &upload.labels[by]);
        let longest = uploads.iter().map(|upload| upload.labels[by].len()).max().unwrap_or(0);
        let _names = build.budget.reserve(
            (lines.len() * (200 + NAMED_TESTS.min(uploads.len()) * (50 + longest))) as u64,
        )?;
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, numbers) in index.lines_of_each(lines).into_iter().enumerate() {
            numbers.into_iter().for_each(|number| places.entry(number).or_default().push(place));
        }
        let wanted: RoaringBitmap = places.keys().collect();
        let mut all = vec![LineTests::default(); lines.len()];
        for of_test in uploads.chunk_by(|a, b| a.labels[by] == b.labels[by]) {
            let run =
                of_test.iter().filter_map(|upload| Some(upload.lines.as_ref()? & &wanted)).union();
            for &place in run.iter().flat_map(|number| &places[&number]).collect::<BTreeSet<_>>() {
                let LineTests { tests, test_count } = &mut all[place];
                *test_count += 1;
                tests.extend((tests.len() < NAMED_TESTS).then(|| of_test[0].labels[by].clone()));
            }
        }
        Ok(all)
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
) -> Result<ChangedLines> {
    let mut wanted =
        patch.map(|patch| index.changed_by(patch, warnings)).transpose()?.unwrap_or_default();
    let mut lacks_code = |place: &str| {
        warnings.push(Warning::new(
            WarningCode::LinesWithoutCode,
            format!("the build has no code at {place}"),
        ));
    };
    if patch.is_some() && wanted.lines.is_empty() && wanted.unsure.is_empty() {
        lacks_code("the lines that the patch changes");
    } else if patch.is_none() && places.is_empty() {
        wanted.lines = index.all_lines();
    }
    for place in places {
        let lines = index.lines_at(place)?;
        if lines.is_empty() {
            lacks_code(place);
        }
        wanted.lines |= lines;
    }
    Ok(wanted)
}

/// Errs towards more tests: none that an unsure line could bear on is spared, even by `minimal`.
fn add_unsure(
    uploads: &[&UploadLines],
    wanted: ChangedLines,
    params: &CoveringParams,
    answer: &mut Covering,
) {
    let Some(FileLine { file, line }) = wanted.unsure.first() else { return };
    let is_within_reach = |upload: &&&UploadLines| {
        upload.lines.as_ref().is_some_and(|lines| !lines.is_disjoint(&wanted.within_reach))
    };
    let mut more: BTreeSet<_> =
        uploads.iter().filter(is_within_reach).filter_map(|it| it.labels.get(&params.by)).collect();
    answer.values.iter().for_each(|value| _ = more.remove(value));
    let detail = format!(
        "no code belongs to {}, such as {file}:{line}, so every value is named that the change could bear on",
        counted(wanted.unsure.len(), "changed line"),
    );
    answer.warnings.push(Warning::new(WarningCode::UnsureLines, detail));
    answer.values.extend(more.into_iter().cloned());
    if !params.minimal {
        answer.values.sort();
    }
    answer.unsure = wanted.unsure;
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
