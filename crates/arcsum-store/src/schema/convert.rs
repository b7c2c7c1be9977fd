//! A record's meta to and from its bytes, by way of the frozen types.

use std::sync::Arc;

use arcsum_profile::v3::Layout;
use arcsum_profile::{ObjectId, Shape};
use bytes::Bytes;

use super::codec::{decode, encode};
use super::record::{
    AddedNotes, Content, Event, FileSpan, Meta, NewLayout, NotesMeta, RawRecord, SnapshotMeta,
    ToggleMeta, UploadMeta,
};
use super::{v1, v2, v3};
use crate::error::{Result, damaged, too_new};

impl Meta {
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let version = bytes.first().map_or(v1::VERSION, |&first| first.max(v1::VERSION));
        if version > v3::VERSION {
            return Err(too_new("a record", version, v3::VERSION));
        }
        // Each version only adds events at the end, so the latest type reads all of them.
        let v3::Meta { time, event } = decode(version, bytes)?;
        let event = match event {
            v3::Event::Notes(notes) => Event::Notes(read_notes(notes)?),
            v3::Event::Upload(upload) => Event::Upload(read_upload(upload)?),
            v3::Event::Toggle(toggle) => Event::Toggle(read_toggle(toggle)?),
            v3::Event::Base { through } => Event::Base { through },
            v3::Event::WholeNotes(notes) => Event::WholeNotes(read_notes(notes)?),
            v3::Event::Counts(counts) => Event::Upload(read_counts(counts)?),
            v3::Event::Keep { upload } => Event::Keep { upload },
        };
        Ok(Self { time, event })
    }

    /// A record is written in the first version that can hold it, so that older daemons can read it.
    pub(crate) fn with_payload(&self, payload: Bytes) -> Result<RawRecord> {
        let time = self.time;
        let in_v1 = |event| encode(v1::VERSION, &v1::Meta { time, event });
        let meta = match &self.event {
            Event::Notes(notes) => in_v1(v1::Event::Notes(write_notes(notes))),
            Event::Upload(upload @ UploadMeta { content: Content::Counts(layouts), .. }) => {
                let event = v3::Event::Counts(write_counts(upload, layouts));
                encode(v3::VERSION, &v3::Meta { time, event })
            }
            Event::Upload(upload) => in_v1(v1::Event::Upload(write_upload(upload))),
            Event::Toggle(toggle) => in_v1(v1::Event::Toggle(write_toggle(toggle))),
            &Event::Base { through } => in_v1(v1::Event::Base { through }),
            &Event::Keep { upload } => {
                encode(v3::VERSION, &v3::Meta { time, event: v3::Event::Keep { upload } })
            }
            Event::WholeNotes(notes) => encode(
                v2::VERSION,
                &v2::Meta { time, event: v2::Event::WholeNotes(write_notes(notes)) },
            ),
        };
        Ok(RawRecord { meta: meta?.into(), payload })
    }
}

fn read_object(number: u32) -> ObjectId {
    ObjectId::from_index(number as usize)
}

fn write_object(object: ObjectId) -> u32 {
    object.index() as u32
}

fn read_notes(stored: v1::Notes) -> Result<NotesMeta> {
    let v1::Notes { labels, ignore_stamps, prefix_path, .. } = stored;
    let mut notes = NotesMeta { labels, ignore_stamps, prefix_path, ..NotesMeta::default() };
    for v1::Added { path, length } in stored.added {
        notes.added.push(AddedNotes { path: path.try_into().map_err(damaged)?, length });
    }
    for v1::Renamed { object, path } in stored.renamed {
        notes.renamed.push((read_object(object), path.try_into().map_err(damaged)?));
    }
    Ok(notes)
}

fn write_notes(notes: &NotesMeta) -> v1::Notes {
    let added = notes
        .added
        .iter()
        .map(|file| v1::Added { path: file.path.as_bytes().into(), length: file.length });
    let renamed = notes.renamed.iter().map(|(object, path)| v1::Renamed {
        object: write_object(*object),
        path: path.as_bytes().into(),
    });
    v1::Notes {
        added: added.collect(),
        renamed: renamed.collect(),
        labels: notes.labels.clone(),
        ignore_stamps: notes.ignore_stamps,
        prefix_path: notes.prefix_path.clone(),
    }
}

fn read_shapes(stored: Vec<v1::FixedShape>) -> Result<Vec<(ObjectId, Shape)>> {
    let shapes = stored
        .into_iter()
        .map(|fixed| Some((read_object(fixed.object), Shape::from_v1(fixed.shape)?)));
    shapes.collect::<Option<_>>().ok_or_else(|| damaged("a shape has an unknown kind of counter"))
}

fn write_shapes(shapes: &[(ObjectId, Shape)]) -> Vec<v1::FixedShape> {
    shapes
        .iter()
        .map(|(object, shape)| v1::FixedShape {
            object: write_object(*object),
            shape: shape.to_v1(),
        })
        .collect()
}

fn read_upload(stored: v1::Upload) -> Result<UploadMeta> {
    let span = |file: &v1::FileSpan| FileSpan { offset: file.offset, length: file.length };
    let snapshot = |v1::Snapshot { sender, read_at, after, reset }| {
        sender.try_into().map(|sender| SnapshotMeta { sender, read_at, after, reset })
    };
    Ok(UploadMeta {
        id: stored.id.try_into().map_err(damaged)?,
        digest: stored.digest,
        labels: stored.labels,
        runs: stored.runs,
        counts: stored.counts,
        consistent: stored.consistent,
        content_length: stored.content_length,
        content: Content::Files(stored.files.iter().map(span).collect()),
        objects: stored.files.iter().map(|file| read_object(file.object)).collect(),
        shapes: read_shapes(stored.shapes)?,
        snapshot: stored.snapshot.map(snapshot).transpose().map_err(damaged)?,
        origin: stored.origin,
        remarks: stored.remarks,
    })
}

fn write_upload(upload: &UploadMeta) -> v1::Upload {
    let spans = if let Content::Files(spans) = &upload.content { &spans[..] } else { &[] };
    let span = |(object, &FileSpan { offset, length })| v1::FileSpan {
        object: write_object(object),
        offset,
        length,
    };
    let snapshot = |SnapshotMeta { sender, read_at, after, reset }| v1::Snapshot {
        sender: sender.as_str().into(),
        read_at,
        after,
        reset,
    };
    v1::Upload {
        id: upload.id.as_str().into(),
        digest: upload.digest,
        labels: upload.labels.clone(),
        runs: upload.runs,
        counts: upload.counts,
        consistent: upload.consistent,
        content_length: upload.content_length,
        files: upload.objects().zip(spans).map(span).collect(),
        shapes: write_shapes(&upload.shapes),
        snapshot: upload.snapshot.clone().map(snapshot),
        origin: upload.origin,
        remarks: upload.remarks.clone(),
    }
}

fn read_counts(stored: v3::Counts) -> Result<UploadMeta> {
    let mut layouts = Vec::new();
    for v3::NewLayout { object, layout } in stored.layouts {
        let layout = layout.read().ok_or_else(|| damaged("a layout is not one of a data file"))?;
        layouts.push(NewLayout { object: read_object(object), layout: Arc::new(layout) });
    }
    Ok(UploadMeta {
        content: Content::Counts(layouts),
        objects: stored.objects.into_iter().map(read_object).collect(),
        ..read_upload(stored.upload)?
    })
}

fn write_counts(upload: &UploadMeta, layouts: &[NewLayout]) -> v3::Counts {
    let layout = |new: &NewLayout| v3::NewLayout {
        object: write_object(new.object),
        layout: Layout::of(&new.layout),
    };
    v3::Counts {
        upload: write_upload(upload),
        objects: upload.objects().map(write_object).collect(),
        layouts: layouts.iter().map(layout).collect(),
    }
}

fn read_toggle(stored: v1::Toggle) -> Result<ToggleMeta> {
    let v1::Toggle { upload, dropped, objects, counts, shapes } = stored;
    let objects = objects.into_iter().map(read_object).collect();
    Ok(ToggleMeta { upload, dropped, objects, counts, shapes: read_shapes(shapes)? })
}

fn write_toggle(toggle: &ToggleMeta) -> v1::Toggle {
    v1::Toggle {
        upload: toggle.upload,
        dropped: toggle.dropped,
        objects: toggle.objects.iter().copied().map(write_object).collect(),
        counts: toggle.counts,
        shapes: write_shapes(&toggle.shapes),
    }
}
