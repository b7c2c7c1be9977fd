//! What is stored: the frozen types of each format version, and the way to and from them.

mod bundle;
mod bundle_v1;
mod codec;
mod content;
mod convert;
mod export;
mod frame;
mod record;
mod refusal;
mod sources;
pub(crate) mod v1;
mod v2;
mod v3;
mod value_sites;

pub use self::bundle::{BundleReader, BundledBuild, is_bundle, read_bundle};
pub(crate) use self::codec::{
    compress, compress_quickly, decode, decompress_whole, encode, short_hash,
};
pub(crate) use self::content::{Payload, memory_to_parse};
pub(crate) use self::export::{ExportReader, ExportWriter, bad_export};
pub(crate) use self::frame::Framed;
pub(crate) use self::record::{
    AddedNotes, Content, Event, FORMAT_VERSION, Growth, Meta, NewLayout, NotesMeta, PartMeta,
    RawRecord, Remarks, SnapshotMeta, ToggleMeta, UploadMeta,
};
pub(crate) use self::refusal::{decode_refusal, encode_refusal};
pub(crate) use self::sources::StoredSource;
pub(crate) use self::value_sites::StoredSites;
