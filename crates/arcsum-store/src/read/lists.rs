//! A build's uploads, objects and functions, a page at a time.

use arcsum_api::{
    BuildName, FunctionList, Label, ObjectList, Page, Selection, Timestamp, UploadId, UploadInfo,
    UploadList, UploadStatus,
};

use crate::build::{Build, LoadedBuilds, View};
use crate::error::Result;
use crate::journal::{Parts, StoredUpload, each_meta};
use crate::schema::{Event, Meta, UploadMeta};

/// A filter that matches little must not make one request read the whole history.
const MOST_SCANNED: u64 = 10_000;

fn describe(
    build: &Build,
    view: &View,
    position: u64,
    time: u64,
    upload: UploadMeta,
) -> Result<UploadInfo> {
    let status = if build.index.read().history.dropped.contains(&position) {
        UploadStatus::Dropped
    } else if upload.snapshot.is_some() && !view.totals().folded_snapshots.contains(&position) {
        UploadStatus::Replaced
    } else {
        UploadStatus::Counted
    };
    Ok(UploadInfo {
        receipt: upload.receipt(position)?,
        time: Timestamp::from_nanos(time),
        labels: upload.labels,
        status,
        consistent: upload.consistent,
        cumulative: upload.snapshot.map(|snapshot| snapshot.source),
        counts: upload.counts,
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
    page: &Page,
    has_data: Option<bool>,
) -> Result<ObjectList> {
    let view = builds.with(name, |build| build.view(&Selection::default()))?;
    let _copying = view.reserve_for_rows(page.limit.unwrap_or(usize::MAX))?;
    let (objects, next_cursor) = page.of(
        view.objects(has_data == Some(false))?,
        page.limit.unwrap_or(usize::MAX),
        |object| {
            has_data.is_none_or(|wanted| object.has_data == wanted) && page.keeps(&object.path)
        },
    )?;
    Ok(ObjectList { objects, next_cursor })
}

pub(crate) fn functions(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    page: &Page,
) -> Result<FunctionList> {
    let view = builds.with(name, |build| build.view(selection))?;
    let limit = page.limit.unwrap_or(page.rows());
    let _copying = view.reserve_for_rows(limit)?;
    let needed = if page.cursor.is_none() && page.filter.is_none() {
        limit.saturating_add(1)
    } else {
        usize::MAX
    };
    let (functions, next_cursor) = page.of(view.functions(needed)?, limit, |info| {
        [&info.function.name, &info.function.source, &info.function.object]
            .iter()
            .any(|text| page.keeps(text))
    })?;
    Ok(FunctionList { functions, next_cursor })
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
        let upload = StoredUpload::read(&*build.journal, position, Parts::Meta)?;
        describe(build, &*build.view(&Selection::default())?, position, upload.time, upload.meta)
    })
}

pub(crate) fn uploads(
    builds: &LoadedBuilds,
    name: &BuildName,
    labels: &[Label],
    page: &Page,
    newest_first: bool,
) -> Result<UploadList> {
    let mut selection = Selection::default();
    selection.labels = labels.to_vec();
    let is_wanted = |upload: &UploadMeta| {
        let in_labels =
            || upload.labels.iter().any(|(key, value)| page.keeps(&format!("{key}={value}")));
        selection.admits(&upload.labels) && (page.keeps(upload.id.as_str()) || in_labels())
    };
    builds.with(name, |build| {
        let view = build.view(&Selection::default())?;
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
                    && is_wanted(&upload)
                {
                    uploads.push(describe(build, &view, position, time, upload)?);
                }
            }
        }
        // The first record is always notes, so there is nothing to come back for.
        let has_more = !left.is_empty() && *left.end() > 1;
        let next_cursor =
            has_more.then(|| if newest_first { left.end() } else { left.start() }.to_string());
        Ok(UploadList { uploads, next_cursor })
    })
}
