//! Dropping and restoring uploads. Both only write records; the refold comes with the next read.

use arcsum_api::{
    BuildName, Code, Label, Problem, Selection, UploadChange, UploadChanges, UploadId, counted,
};
use arcsum_profile::ShapeClaims;
use bytes::Bytes;

use crate::budget::Account;
use crate::build::{LoadedBuilds, Locked, NewRecord};
use crate::error::{Error, Result, bad_request, damaged, refused};
use crate::index::Index;
use crate::journal::{Parts, Placed, StoredUpload, each_upload};
use crate::schema::{Event, ToggleMeta};

/// New uploads get their turn between groups of so many.
const MOST_AT_ONCE: usize = 256;

/// An upload to drop or restore.
struct Chosen {
    id: UploadId,
    position: u64,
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
        let chosen = Chosen { id: id.clone(), position: locked.index().position_of(id, name)? };
        let unchanged = UploadChange {
            id: id.clone(),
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
        build.catch_up()?;
        each_upload(
            &*build.journal,
            1..=build.position(),
            |Placed { position, upload, .. }| {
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

/// Changes all those that are not as asked already, or none if one cannot be changed.
fn toggle_all(locked: Locked<'_>, chosen: &[Chosen], dropped: bool) -> Result<Vec<UploadChange>> {
    let index = locked.index();
    let history = &index.history;
    let (mut toggles, mut changes, mut claims) = (Vec::new(), Vec::new(), ShapeClaims::default());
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
            reclaim_shapes(&index, &stored, &mut claims, locked.account())?;
        }
        let (objects, counts) = (stored.meta.objects().collect(), stored.meta.counts);
        toggles.push(ToggleMeta { upload: *upload, dropped, objects, counts, shapes: Vec::new() });
        let position = history.position + toggles.len() as u64;
        changes.push(UploadChange { id: id.clone(), position, dropped, changed: true });
    }
    drop(index);
    // A crash may keep only the first records, and each of those needs its shapes.
    if let Some(first) = toggles.first_mut() {
        first.shapes = claims.into_shapes();
    }
    let record = |toggle| NewRecord::new(Event::Toggle(toggle), Bytes::new());
    locked.append(toggles.into_iter().map(record).collect()).map(|()| changes)
}

/// While the upload was dropped, others may have given its objects another shape.
fn reclaim_shapes(
    index: &Index,
    upload: &StoredUpload,
    claims: &mut ShapeClaims,
    account: &Account,
) -> Result<()> {
    let mut conflicts = Vec::new();
    for (object, data) in upload.meta.data_files(&upload.payload, account)? {
        let verdict = claims.readmit(object, &data, index.history.shape(object), &index.catalog);
        let verdict = verdict
            .ok_or_else(|| damaged("an upload does not fit the notes that it was accepted for"))?;
        conflicts.extend(verdict.err());
    }
    if conflicts.is_empty() {
        return Ok(());
    }
    let detail = format!("upload {} no longer fits the uploads that count now", upload.meta.id);
    Err(Problem::new(Code::RestoreConflict, detail, "drop the uploads that conflict with it first")
        .with_files(conflicts)
        .into())
}
