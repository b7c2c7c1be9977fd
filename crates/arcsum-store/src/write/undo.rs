//! Dropping and restoring uploads. Both only write a record; the refold comes with the next read.

use arcsum_api::{BuildName, Code, Problem, UploadChange, UploadId};
use arcsum_profile::{Batch, ObjectId, Shape, ShapeClaims};
use bytes::Bytes;

use crate::build::{LoadedBuilds, NewRecord};
use crate::error::{Result, damaged, refused};
use crate::index::Index;
use crate::journal::{Parts, Records, StoredUpload};
use crate::schema::{Event, ToggleMeta};

pub(crate) fn toggle(
    builds: &LoadedBuilds,
    name: &BuildName,
    id: &UploadId,
    dropped: bool,
) -> Result<UploadChange> {
    builds.with(name, |build| {
        build.read_ids()?;
        let locked = build.lock()?;
        let index = locked.index();
        let upload = index.position_of(id, name)?;
        let changed = index.history.dropped.contains(&upload) != dropped;
        let position = index.history.position + u64::from(changed);
        if changed {
            let record = toggle_record(&index, &*locked.writer, upload, dropped)?;
            drop(index);
            locked.append(vec![record])?;
        }
        Ok(UploadChange { id: id.clone(), position, dropped, changed })
    })
}

fn toggle_record(
    index: &Index,
    records: &dyn Records,
    upload: u64,
    dropped: bool,
) -> Result<NewRecord> {
    let stored = StoredUpload::read(records, upload, Parts::All)?;
    if upload <= index.history.compacted_through() {
        return Err(refused(
            Code::Compacted,
            format!(
                "upload {} has been compacted, so it can no longer be dropped or restored",
                stored.meta.id
            ),
            "import a backup from before the compaction",
        ));
    }
    let toggle = ToggleMeta {
        upload,
        dropped,
        objects: stored.meta.objects().collect(),
        counts: stored.meta.counts,
        shapes: if dropped { Vec::new() } else { reclaim_shapes(index, &stored)? },
    };
    Ok(NewRecord::new(Event::Toggle(toggle), Bytes::new(), Batch::default()))
}

/// While the upload was dropped, others may have given its objects another shape.
fn reclaim_shapes(index: &Index, upload: &StoredUpload) -> Result<Vec<(ObjectId, Shape)>> {
    let (mut claims, mut conflicts) = (ShapeClaims::default(), Vec::new());
    for (object, data) in upload.meta.data_files(&upload.payload)? {
        let verdict = claims.readmit(object, &data, index.history.shape(object), &index.catalog);
        conflicts.extend(
            verdict
                .ok_or_else(|| {
                    damaged("an upload does not fit the notes that it was accepted for")
                })?
                .err(),
        );
    }
    if conflicts.is_empty() {
        return Ok(claims.into_shapes());
    }
    let detail = format!("upload {} no longer fits the uploads that count now", upload.meta.id);
    Err(Problem::new(Code::RestoreConflict, detail, "drop the uploads that conflict with it first")
        .with_files(conflicts)
        .into())
}
