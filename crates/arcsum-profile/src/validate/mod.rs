//! Accepts or refuses each file of an upload.

mod against_notes;
mod claims;
mod files;
mod matching;
mod messages;
mod upload;

pub(crate) use self::against_notes::{check_header_checksum, list_checksum};
pub use self::claims::ShapeClaims;
pub(crate) use self::files::parse_data;
pub use self::files::{
    Accepted, Validation, flow_warning, refuse_upload, validate, validate_partial,
};
pub(crate) use self::matching::{SEEDED_STAMP, suffix_score};
pub(crate) use self::messages::{Mismatch, newer_compiler_warning, unreadable, unreadable_notes};
pub use self::upload::{Claimed, ValidUpload};
