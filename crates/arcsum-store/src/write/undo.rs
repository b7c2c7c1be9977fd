//! Dropping, restoring and keeping uploads. These only write records; the refold comes with the next read.

use arcsum_api::{
    BuildName, Code, Label, Problem, Selection, UploadChange, UploadChanges, UploadId, counted,
};
use arcsum_profile::ShapeClaims;
use bytes::Bytes;

use super::completion::check_restore;

use crate::build::{LoadedBuilds, Locked, NewRecord};
use crate::error::{Error, Result, bad_request, damaged, refused};
use crate::index::attempts::{Attempts, retry_id};
use crate::index::{Index, LoadedUpload};
use crate::journal::{StoredUpload, each_upload};
use crate::schema::{Event, ToggleMeta};

/// The journal's lock is released after this many changes, so that new uploads get their turn.
const MOST_AT_ONCE: usize = 256;

/// Finds the upload that `id` names. If it is a part of an attempt that was replaced, the same part of
/// the attempt that counts is meant.
fn choose(
    id: &UploadId,
    name: &BuildName,
    locked: &Locked<'_>,
    dropped: bool,
) -> Result<StoredUpload> {
    let (index, records) = (locked.index(), &*locked.writer);
    let named = StoredUpload::read(records, index.position_of(id, name)?)?;
    let Some(rival) = Attempts::rival_of(&named.meta, &index, records)? else { return Ok(named) };
    match index.ids.get(&retry_id(id, &rival)) {
        Some(position) => StoredUpload::read(records, position),
        None if dropped => Ok(named),
        None => Err(refused(
            Code::RestoreConflict,
            format!("upload {id} is a part of an attempt at a test, and another attempt counts"),
            "nothing is missing. To replace that attempt, drop it and run the test again",
        )),
    }
}

pub(crate) fn toggle(
    builds: &LoadedBuilds,
    name: &BuildName,
    id: &UploadId,
    dropped: bool,
) -> Result<UploadChange> {
    builds.with(name, |build| {
        build.read_ids()?;
        let locked = build.lock()?;
        let chosen = choose(id, name, &locked, dropped)?;
        let (id, position) = (chosen.meta.id, locked.writer.head());
        let unchanged = UploadChange { id, position, dropped, changed: false };
        Ok(toggle_all(locked, &[chosen.position], dropped)?.pop().unwrap_or(unchanged))
    })
}

/// Denies that a later upload has this one's runs too. If none seems to, nothing is written.
pub(crate) fn keep(builds: &LoadedBuilds, name: &BuildName, id: &UploadId) -> Result<UploadChange> {
    builds.with(name, |build| {
        build.read_ids()?;
        let locked = build.lock()?;
        let (index, head) = (locked.index(), locked.writer.head());
        let upload = index.position_of(id, name)?;
        let dropped = index.history.dropped.contains(&upload);
        let links = index.history.pushes.links(head);
        let changed = links.iter().any(|link| link.earlier == upload && !link.is_denied);
        drop(index);
        if changed {
            locked.append(vec![NewRecord::new(Event::Keep { upload }, Bytes::new())])?;
        }
        Ok(UploadChange { id: id.clone(), position: head + u64::from(changed), dropped, changed })
    })
}

pub(crate) fn toggle_by_label(
    builds: &LoadedBuilds,
    name: &BuildName,
    labels: &[Label],
    dropped: bool,
) -> Result<UploadChanges> {
    if labels.is_empty() {
        return Err(bad_request("name the uploads with at least one label"));
    }
    let mut selection = Selection::default();
    selection.labels = labels.to_vec();
    builds.with(name, |build| {
        let mut chosen = Vec::new();
        build.read_ids()?;
        build.catch_up()?;
        each_upload(&*build.journal, 1..=build.position(), |recorded| {
            if selection.admits(&recorded.upload.labels) {
                chosen.push(recorded.position);
            }
        })?;
        if chosen.is_empty() {
            let labels = labels.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
            let hint = format!("`arcsum uploads {name}` shows each upload's labels");
            return Err(refused(
                Code::UploadNotFound,
                format!("{name} has no upload labelled {labels}"),
                hint,
            ));
        }
        // Compacted uploads are the oldest, so they fail in the first group, before anything has
        // changed.
        let mut changes = Vec::new();
        for group in chosen.chunks(MOST_AT_ONCE) {
            match toggle_all(build.lock()?, group, dropped) {
                Err(Error::Refused(mut problem)) if !changes.is_empty() => {
                    problem.hint += &format!(
                        ", and ask again; {} changed already",
                        counted(changes.len(), "upload")
                    );
                    return Err(problem.into());
                }
                changed => changes.extend(changed?),
            }
        }
        Ok(UploadChanges::new(changes))
    })
}

/// Drops or restores each upload that is not so already, or none if one cannot be changed. Parts of
/// attempts that do not count stay dropped.
fn toggle_all(locked: Locked<'_>, positions: &[u64], dropped: bool) -> Result<Vec<UploadChange>> {
    let (index, records) = (locked.index(), &*locked.writer);
    let mut changing = Vec::new();
    for &position in positions {
        if index.history.dropped.contains(&position) == dropped {
            continue;
        }
        let upload = StoredUpload::read(records, position)?;
        if !dropped {
            if Attempts::rival_of(&upload.meta, &index, records)?.is_some() {
                continue;
            }
            check_restore(&upload, &changing, &index, records)?;
        }
        changing.push(upload);
    }
    let new_records = toggles(&index, &locked, &changing, dropped)?.into_iter().map(toggle_record);
    let mut changes = Vec::new();
    for (upload, position) in changing.into_iter().zip(index.history.position + 1..) {
        changes.push(UploadChange { id: upload.meta.id, position, dropped, changed: true });
    }
    drop(index);
    locked.append(new_records.collect()).map(|()| changes)
}

pub(super) fn toggle_record(toggle: ToggleMeta) -> NewRecord {
    NewRecord::new(Event::Toggle(toggle), Bytes::new())
}

/// The records that drop or restore `uploads`, leaving out any that is so already.
pub(super) fn toggles(
    index: &Index,
    locked: &Locked<'_>,
    uploads: &[StoredUpload],
    dropped: bool,
) -> Result<Vec<ToggleMeta>> {
    let history = &index.history;
    let (mut toggles, mut claims) = (Vec::new(), ShapeClaims::default());
    for StoredUpload { position, meta, .. } in uploads {
        if history.dropped.contains(position) == dropped {
            continue;
        }
        if *position <= history.compacted_through() {
            return Err(refused(
                Code::Compacted,
                format!(
                    "upload {} has been compacted, so it can no longer be dropped or restored",
                    meta.id
                ),
                "nothing was changed; name later uploads by their ids, or import a backup from before the compaction",
            ));
        }
        if !dropped {
            let loaded = history.layouts.load(&*locked.writer, *position, locked.budget())?;
            reclaim_shapes(index, loaded, &mut claims)?;
        }
        toggles.push(ToggleMeta::of(*position, meta, dropped));
    }
    // The first record has the shapes of all, since a crash may lose any number of the later ones.
    if let Some(first) = toggles.first_mut() {
        first.shapes = claims.into_shapes();
    }
    Ok(toggles)
}

/// While the upload was dropped, others may have given its objects another shape.
fn reclaim_shapes(index: &Index, loaded: LoadedUpload, claims: &mut ShapeClaims) -> Result<()> {
    let (LoadedUpload { upload, counts }, mut conflicts) = (loaded, Vec::new());
    for file in counts.files() {
        let claimed = claims
            .admit_again(file, index.history.shape(file.object()), &index.catalog)
            .ok_or_else(|| damaged("an upload does not fit the notes that it was accepted for"))?;
        conflicts.extend(claimed.err());
    }
    if conflicts.is_empty() {
        return Ok(());
    }
    let detail = format!("upload {} no longer fits the uploads that count now", upload.meta.id);
    Err(Problem::new(Code::RestoreConflict, detail, "drop the uploads that conflict with it first")
        .with_files(conflicts)
        .into())
}
