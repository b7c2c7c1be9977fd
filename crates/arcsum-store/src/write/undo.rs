//! Dropping and restoring uploads. Both only write records; the refold comes with the next read.

use arcsum_api::{
    BuildName, Code, Label, Problem, Selection, UploadChange, UploadChanges, UploadId, counted,
};
use arcsum_profile::ShapeClaims;
use bytes::Bytes;

use super::completion::check_restore;
use crate::budget::BuildBudget;
use crate::build::{LoadedBuilds, Locked, NewRecord};
use crate::error::{Error, Result, bad_request, damaged, refused};
use crate::index::Index;
use crate::index::attempts::{Attempts, Part, retry_id};
use crate::journal::{Parts, RecordedUpload, StoredUpload, each_upload};
use crate::schema::{Event, ToggleMeta};

/// New uploads get their turn between groups of so many.
const MOST_AT_ONCE: usize = 256;

/// An upload to drop or restore.
pub(super) struct Chosen {
    pub(super) id: UploadId,
    pub(super) position: u64,
}

impl From<&Part> for Chosen {
    fn from(part: &Part) -> Self {
        Self { id: part.id.clone(), position: part.position }
    }
}

/// The id of a part of a test stands for that part of the attempt that counts.
fn choose(id: &UploadId, name: &BuildName, locked: &Locked<'_>, dropped: bool) -> Result<Chosen> {
    let (index, records) = (locked.index(), &*locked.writer);
    let named = Chosen { id: id.clone(), position: index.position_of(id, name)? };
    let upload = StoredUpload::read(records, named.position, Parts::Meta)?.meta;
    let Some(rival) = Attempts::rival_of(&upload, &index, records)? else { return Ok(named) };
    let rivals_id = retry_id(id, &rival);
    match index.ids.get(&rivals_id) {
        Some(position) => Ok(Chosen { id: rivals_id, position }),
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
        let unchanged = UploadChange {
            id: chosen.id.clone(),
            position: locked.writer.head(),
            dropped,
            changed: false,
        };
        Ok(toggle_all(locked, &[chosen], dropped)?.pop().unwrap_or(unchanged))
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
        each_upload(
            &*build.journal,
            1..=build.position(),
            |RecordedUpload { position, upload, .. }| {
                if selection.admits(&upload.labels) {
                    chosen.push(Chosen { id: upload.id.clone(), position });
                }
            },
        )?;
        if chosen.is_empty() {
            let labels = labels.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
            let hint = format!("`arcsum uploads {name}` shows each upload's labels");
            return Err(refused(
                Code::UploadNotFound,
                format!("{name} has no upload labelled {labels}"),
                hint,
            ));
        }
        // Compacted uploads are the oldest, so one of those stops it before anything has changed.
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

/// Changes all those that are not as asked already, or none if one cannot be changed. Parts of
/// attempts that do not count stay dropped.
fn toggle_all(locked: Locked<'_>, chosen: &[Chosen], dropped: bool) -> Result<Vec<UploadChange>> {
    let (index, records) = (locked.index(), &*locked.writer);
    let mut changing = Vec::new();
    for Chosen { id, position } in chosen {
        if index.history.dropped.contains(position) == dropped {
            continue;
        }
        if !dropped {
            let upload = StoredUpload::read(records, *position, Parts::Meta)?.meta;
            if Attempts::rival_of(&upload, &index, records)?.is_some() {
                continue;
            }
            check_restore(&upload, *position, &changing, &index, records)?;
        }
        changing.push(Chosen { id: id.clone(), position: *position });
    }
    let new_records = toggles(&index, &locked, &changing, dropped)?.into_iter().map(toggle_record);
    let changes = changing
        .into_iter()
        .zip(index.history.position + 1..)
        .map(|(chosen, position)| UploadChange { id: chosen.id, position, dropped, changed: true });
    drop(index);
    locked.append(new_records.collect()).map(|()| changes.collect())
}

pub(super) fn toggle_record(toggle: ToggleMeta) -> NewRecord {
    NewRecord::new(Event::Toggle(toggle), Bytes::new())
}

/// One for each that is not as asked already.
pub(super) fn toggles(
    index: &Index,
    locked: &Locked<'_>,
    chosen: &[Chosen],
    dropped: bool,
) -> Result<Vec<ToggleMeta>> {
    let history = &index.history;
    let (mut toggles, mut claims) = (Vec::new(), ShapeClaims::default());
    for Chosen { id, position: upload } in chosen {
        if history.dropped.contains(upload) == dropped {
            continue;
        }
        if *upload <= history.compacted_through() {
            return Err(refused(
                Code::Compacted,
                format!(
                    "upload {id} has been compacted, so it can no longer be dropped or restored"
                ),
                "nothing was changed; name later uploads by their ids, or import a backup from before the compaction",
            ));
        }
        let stored = StoredUpload::read(
            &*locked.writer,
            *upload,
            if dropped { Parts::Meta } else { Parts::All },
        )?;
        if !dropped {
            reclaim_shapes(index, &stored, &mut claims, locked.budget())?;
        }
        toggles.push(ToggleMeta::of(*upload, &stored.meta, dropped));
    }
    // A crash may keep only the first records, and each of those needs its shapes.
    if let Some(first) = toggles.first_mut() {
        first.shapes = claims.into_shapes();
    }
    Ok(toggles)
}

/// While the upload was dropped, others may have given its objects another shape.
fn reclaim_shapes(
    index: &Index,
    upload: &StoredUpload,
    claims: &mut ShapeClaims,
    budget: &BuildBudget,
) -> Result<()> {
    let mut conflicts = Vec::new();
    for file in index.history.layouts.counts(upload.recorded(), &upload.payload, budget)?.files() {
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
