//! A build's uploads, objects and functions, a page at a time.

use std::collections::BTreeSet;

use arcsum_api::{
    BuildName, FunctionInfo, FunctionList, ObjectInfo, ObjectList, Page, Selection, Timestamp,
    UploadId, UploadInfo, UploadList, UploadListParams, UploadStatus, WarningCode,
};

use crate::build::{Build, LoadedBuilds, View, memory_to_copy};
use crate::error::Result;
use crate::index::attempts::Attempts;
use crate::journal::{StoredUpload, each_meta};
use crate::schema::{Event, Meta, UploadMeta};

/// A filter that matches little must not make one request read the whole history.
const MOST_SCANNED: u64 = 10_000;

fn describe(
    build: &Build,
    view: &View,
    dropped: &BTreeSet<u64>,
    position: u64,
    time: u64,
    upload: UploadMeta,
) -> Result<UploadInfo> {
    let status = if dropped.contains(&position) {
        build.read_ids()?;
        match Attempts::rival_of(&upload, &build.index.read(), &*build.journal)? {
            Some(_) => UploadStatus::Replaced,
            None => UploadStatus::Dropped,
        }
    } else if upload.snapshot.is_some() && !view.totals().folded_snapshots.contains(&position) {
        UploadStatus::Replaced
    } else {
        UploadStatus::Counted
    };
    let mut receipt = upload.receipt(position)?;
    if status == UploadStatus::Counted {
        // It stood by for a while, until its attempt passed.
        receipt.warnings.retain(|warning| warning.code != WarningCode::UploadDropped);
    }
    Ok(UploadInfo {
        receipt,
        time: Timestamp::from_nanos(time),
        labels: upload.labels,
        status,
        consistent: upload.consistent,
        cumulative: upload.snapshot.map(|snapshot| snapshot.sender),
        counts: upload.counts,
        compacted: position <= build.index.read().history.compacted_through(),
        share: if status == UploadStatus::Counted {
            // This sum stops at 64 bits, and the history's does not.
            let whole = match view.totals().statistics.all.counts {
                u64::MAX => build.index.read().history.undropped_counts,
                counts => counts.into(),
            };
            (upload.counts as f64 / whole.max(1) as f64).min(1.0)
        } else {
            0.0
        },
    })
}

pub(crate) fn objects(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    page: &Page,
    has_data: Option<bool>,
) -> Result<ObjectList> {
    let (view, limit) =
        (builds.with(name, |build| build.view(selection))?, page.limit.unwrap_or(usize::MAX));
    let all = view.objects(has_data == Some(false))?;
    let _copying = view.budget.reserve(memory_to_copy(all, limit))?;
    let keeps = |object: &ObjectInfo| {
        has_data.is_none_or(|wanted| object.has_data == wanted) && page.keeps(&object.path)
    };
    let (objects, next_cursor) = page.of(all, limit, keeps)?;
    Ok(ObjectList {
        objects,
        next_cursor,
        total: Some(all.iter().filter(|object| keeps(object)).count() as u64),
    })
}

pub(crate) fn functions(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    page: &Page,
) -> Result<FunctionList> {
    let view = builds.with(name, |build| build.view(selection))?;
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
        let dropped = build.index.read().history.dropped.clone();
        describe(
            build,
            &*build.view(&Selection::default())?,
            &dropped,
            position,
            upload.time,
            upload.meta,
        )
    })
}

pub(crate) fn uploads(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &UploadListParams,
    page: &Page,
) -> Result<UploadList> {
    let (selection, newest_first) = (&params.selection, params.newest_first);
    let is_wanted = |upload: &UploadMeta, time| {
        let in_labels =
            || upload.labels.iter().any(|(key, value)| page.keeps(&format!("{key}={value}")));
        let has_flag = |code| {
            upload
                .remarks()
                .is_ok_and(|remarks| remarks.warnings.iter().any(|warning| warning.code == code))
        };
        selection.admits(&upload.labels)
            && selection.admits_time(Timestamp::from_nanos(time))
            && (upload.consistent || !selection.consistent)
            && params.flag.is_none_or(has_flag)
            && (page.keeps(upload.id.as_str()) || in_labels())
    };
    // Shares are of all uploads, so that listing some needs no fold of them.
    let mut all_then = Selection::default();
    all_then.at = selection.at;
    builds.with(name, |build| {
        let view = build.view(&all_then)?;
        let dropped = build.index.read().history.dropped_at(view.totals().position);
        let (head, mut uploads) = (view.totals().position, Vec::new());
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
            for (position, Meta { time, event }) in chunk {
                if uploads.len() == page.rows() {
                    break;
                }
                left = if newest_first { first..=position - 1 } else { position + 1..=last };
                scanned += 1;
                if let Event::Upload(upload) = event
                    && is_wanted(&upload, time)
                {
                    uploads.push(describe(build, &view, &dropped, position, time, upload)?);
                }
            }
        }
        // The first record is always notes, so there is nothing to come back for.
        let has_more = !left.is_empty() && *left.end() > 1;
        let next_cursor =
            has_more.then(|| if newest_first { left.end() } else { left.start() }.to_string());
        let is_everything =
            *selection == Selection::default() && params.flag.is_none() && page.filter.is_none();
        Ok(UploadList {
            uploads,
            next_cursor,
            total: is_everything.then(|| build.index.read().history.uploads),
        })
    })
}
