//! Dropping and restoring uploads. Both only write a record; the refold comes with the next read.

use arcsum_api::{BuildName, Code, Problem, UploadChange, UploadId};
use arcsum_profile::{Batch, ObjectId, Shape, ShapeClaims};
use bytes::Bytes;

use crate::books::Books;
use crate::build::NewRecord;
use crate::error::damaged;
use crate::journal::Parts;
use crate::record::{Event, StoredUpload, ToggleMeta};
use crate::{Result, Store};

pub(super) fn position_of(books: &Books, name: &BuildName, id: &UploadId) -> Result<u64> {
    let missing = || {
        Problem::new(
            Code::UploadNotFound,
            format!("{name} has no upload {id}"),
            format!("`arcsum uploads {name}` lists the ids"),
        )
    };
    books.ids.get(id).ok_or_else(missing)
}

impl Store {
    pub fn drop_upload(&self, name: &BuildName, id: &UploadId) -> Result<UploadChange> {
        self.toggle(name, id, true)
    }

    pub fn restore_upload(&self, name: &BuildName, id: &UploadId) -> Result<UploadChange> {
        self.toggle(name, id, false)
    }

    fn toggle(&self, name: &BuildName, id: &UploadId, dropped: bool) -> Result<UploadChange> {
        self.with_build(name, |build| {
            build.read_ids()?;
            build.commit(|books, records| {
                let (ledger, upload) = (&books.ledger, position_of(books, name, id)?);
                let changed = ledger.dropped.contains(&upload) != dropped;
                let change = UploadChange {
                    id: id.clone(),
                    position: ledger.position + u64::from(changed),
                    dropped,
                    changed,
                };
                if !changed {
                    return Ok((Vec::new(), change));
                }
                if upload <= ledger.compacted_through() {
                    let detail = format!(
                        "upload {id} has been compacted, so it can no longer be dropped or restored"
                    );
                    return Err(Problem::new(
                        Code::Compacted,
                        detail,
                        "import a backup from before the compaction",
                    ));
                }
                let stored = StoredUpload::read(records, upload, Parts::All)?;
                let shapes = if dropped { Vec::new() } else { reclaim_shapes(books, &stored)? };
                let toggle = ToggleMeta {
                    upload,
                    dropped,
                    objects: stored.meta.objects().collect(),
                    counts: stored.meta.counts,
                    shapes,
                };
                Ok((
                    vec![NewRecord::new(Event::Toggle(toggle), Bytes::new(), Batch::default())],
                    change,
                ))
            })
        })
    }
}

/// While the upload was dropped, others may have given its objects another shape.
fn reclaim_shapes(books: &Books, upload: &StoredUpload) -> Result<Vec<(ObjectId, Shape)>> {
    let (mut claims, mut conflicts) = (ShapeClaims::default(), Vec::new());
    for (object, data) in upload.meta.data_files(&upload.payload)? {
        let verdict = claims.readmit(object, &data, books.ledger.shape(object), &books.catalog);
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
        .with_files(conflicts))
}
