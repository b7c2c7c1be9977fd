//! An append-only list of records for each build, in files or in PostgreSQL.

mod decoded;
mod draft;
pub(crate) mod file;
pub(crate) mod postgres;
mod traits;

pub(crate) use self::decoded::{RecordedUpload, StoredUpload, each_meta, each_upload};
pub(crate) use self::draft::Draft;
pub(crate) use self::traits::{
    Blob, Blobs, Bookmark, Journal, JournalId, Journals, Listed, MOST_REFUSALS, Parts, Reached,
    Reader, Records, Refusals, Revision, Sharing, Visit, Writer, random_bytes,
};
