//! A build's uploads, objects and functions, a page at a time.

use arcsum_api::{
    BuildName, FunctionInfo, FunctionList, ObjectInfo, ObjectList, Page, Selection, Timestamp,
    UploadId, UploadInfo, UploadList, UploadListParams, UploadStatus,
};

use crate::build::{Build, LoadedBuilds, View, memory_to_copy};
use crate::error::Result;
use crate::index::attempts::Attempts;
use crate::journal::{RecordedUpload, StoredUpload, each_meta};
use crate::readiness::notices;

/// A filter that matches little must not make one request read the whole history.
const MOST_SCANNED: u64 = 10_000;

/// Shares are of `view`, and notices by the findings of `judged`.
fn describe(
    build: &Build,
    view: &View,
    judged: &View,
    recorded: RecordedUpload<'_>,
    is_dropped: bool,
) -> Result<UploadInfo> {
    let RecordedUpload { position, time, upload } = recorded;
    let status = if is_dropped {
        build.read_ids()?;
        match Attempts::rival_of(upload, &build.index.read(), &*build.journal)? {
            Some(_) => UploadStatus::Replaced,
            None => UploadStatus::Dropped,
        }
    } else if upload.snapshot.is_some() && !view.totals().folded_snapshots.contains(&position) {
        UploadStatus::Replaced
    } else {
        UploadStatus::Counted
    };
    let mut receipt = upload.receipt(position)?;
    let counts = status == UploadStatus::Counted;
    receipt.warnings = notices(build, judged, recorded, counts, receipt.warnings)?;
    let history = &build.index.read().history;
    // The view's sum stops at 64 bits, and the history's does not.
    let whole = match view.statistics().all.counts {
        u64::MAX => history.undropped_counts,
        counts => counts.into(),
    };
    let share = (upload.counts as f64 / whole.max(1) as f64).min(1.0);
    Ok(UploadInfo {
        receipt,
        time: Timestamp::from_nanos(time),
        labels: upload.labels.clone(),
        status,
        consistent: upload.consistent,
        cumulative: upload.snapshot.as_ref().map(|snapshot| snapshot.sender.clone()),
        counts: upload.counts,
        compacted: position <= history.compacted_through(),
        share: if status == UploadStatus::Counted { share } else { 0.0 },
    })
}

pub(crate) fn objects(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    page: &Page,
    has_data: Option<bool>,
) -> Result<ObjectList> {
    let (view, limit) = (builds.view(name, selection)?, page.limit.unwrap_or(usize::MAX));
    let all = view.objects(has_data == Some(false))?;
    let _copying = view.budget.reserve(memory_to_copy(all, limit))?;
    let keeps = |object: &ObjectInfo| {
        has_data.is_none_or(|wanted| object.has_data == wanted) && page.keeps(&object.path)
    };
    let (objects, next_cursor) = page.of(all, limit, keeps)?;
    let total = Some(all.iter().filter(|object| keeps(object)).count() as u64);
    Ok(ObjectList { objects, next_cursor, total })
}

pub(crate) fn functions(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    page: &Page,
) -> Result<FunctionList> {
    let view = builds.view(name, selection)?;
    let limit = page.limit.unwrap_or(page.rows());
    let needed = if page.cursor.is_none() && page.filter.is_none() {
        limit.saturating_add(1)
    } else {
        usize::MAX
    };
    let all = view.functions(needed)?;
    let _copying = view.budget.reserve(memory_to_copy(all, limit))?;
    let keeps = |info: &FunctionInfo| {
        [&info.function.name, &info.function.source, &info.function.object]
            .iter()
            .any(|text| page.keeps(text))
    };
    let (functions, next_cursor) = page.of(all, limit, keeps)?;
    let total =
        (needed == usize::MAX).then(|| all.iter().filter(|info| keeps(info)).count() as u64);
    Ok(FunctionList { functions, next_cursor, total })
}

pub(crate) fn upload_info(
    builds: &LoadedBuilds,
    name: &BuildName,
    id: &UploadId,
) -> Result<UploadInfo> {
    builds.with(name, |build| {
        build.read_ids()?;
        build.catch_up()?;
        let position = build.index.read().position_of(id, name)?;
        let upload = StoredUpload::read(&*build.journal, position)?;
        let is_dropped = build.index.read().history.dropped.contains(&position);
        let view = build.view(&Selection::default())?;
        describe(build, &view, &view, upload.recorded(), is_dropped)
    })
}

pub(crate) fn uploads(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &UploadListParams,
    page: &Page,
) -> Result<UploadList> {
    let (selection, newest_first) = (&params.selection, params.newest_first);
    let is_wanted = |recorded @ RecordedUpload { upload, .. }: RecordedUpload<'_>| {
        let in_labels =
            || upload.labels.iter().any(|(key, value)| page.keeps(&format!("{key}={value}")));
        recorded.is_in(selection) && (page.keeps(upload.id.as_str()) || in_labels())
    };
    // Shares are of all uploads, so that listing some needs no fold of them.
    let mut all_then = Selection::default();
    all_then.at = selection.at;
    builds.with(name, |build| {
        let view = build.view(&all_then)?;
        // A finding's link asks for its flag, and must list what that finding is about.
        let judged = if params.flag.is_some() { build.view(selection)? } else { view.clone() };
        let dropped = build.index.read().history.dropped_at(view.position());
        let (head, mut uploads) = (view.position(), Vec::new());
        let mut left = match page.number()? {
            Some(cursor) if newest_first => 1..=cursor.min(head),
            cursor => cursor.unwrap_or(1).max(1)..=head,
        };
        let mut scanned = 0;
        while !left.is_empty() && uploads.len() < page.rows() && scanned < MOST_SCANNED {
            let (first, last) = (*left.start(), *left.end());
            let span = (last - first).min(127);
            let mut chunk = Vec::new();
            let positions = if newest_first { last - span..=last } else { first..=first + span };
            each_meta(&*build.journal, positions, |position, meta| {
                chunk.push((position, meta));
                Ok(())
            })?;
            if newest_first {
                chunk.reverse();
            }
            for (position, meta) in chunk {
                if uploads.len() == page.rows() {
                    break;
                }
                left = if newest_first { first..=position - 1 } else { position + 1..=last };
                scanned += 1;
                if let Some(upload) = RecordedUpload::of(position, &meta)
                    && is_wanted(upload)
                {
                    let info =
                        describe(build, &view, &judged, upload, dropped.contains(&position))?;
                    let has =
                        |code| info.receipt.warnings.iter().any(|warning| warning.code == code);
                    uploads.extend(params.flag.is_none_or(has).then_some(info));
                }
            }
        }
        // The first record is always notes, so there is nothing to come back for.
        let has_more = !left.is_empty() && *left.end() > 1;
        let next_cursor =
            has_more.then(|| if newest_first { left.end() } else { left.start() }.to_string());
        let is_everything =
            *selection == Selection::default() && params.flag.is_none() && page.filter.is_none();
        let total = is_everything.then(|| build.index.read().history.uploads);
        Ok(UploadList { uploads, next_cursor, total })
    })
}
