//! Gives each file of an upload a verdict.

mod against_notes;
mod claims;
mod matching;
mod messages;
mod upload;
mod verdict;

pub(crate) use self::against_notes::check_header_checksum;
pub use self::claims::ShapeClaims;
pub(crate) use self::matching::{SEEDED_STAMP, suffix_score};
pub(crate) use self::messages::{Mismatch, newer_compiler_warning, unreadable, unreadable_notes};
pub use self::upload::{Claimed, ValidUpload};
pub(crate) use self::verdict::parse_data;
pub use self::verdict::{
    Accepted, Verdict, flow_warning, refuse_upload, validate, validate_partial,
};
