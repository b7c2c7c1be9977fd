//! Version 2 of the bundle: what carrying needs of some builds, in two sorted tables. One has the
//! functions and one the objects, so a compilation reads only the pages that have its own.

mod counts;
mod graph;
mod numbers;
mod pages;
mod part;
mod partner;
mod read;
mod series;
mod stored;
mod write;

use std::fmt::Display;

use arcsum_model::{Code, Problem};

pub(crate) use self::counts::OF_STATIC_FUNCTION;
pub use self::read::{BuildInBundle, IndexedBundle};
pub use self::write::{BundleWriter, Effort};

/// Every bundle starts with this, and then a byte for its version.
pub const BUNDLE_MAGIC: &[u8; 8] = b"ARCSUMB\n";
pub const BUNDLE_VERSION: u8 = 2;

pub fn bad_bundle(cause: impl Display) -> Problem {
    let hint = "give the whole, unchanged output of `arcsum bundle`; in git, mark it as binary";
    Problem::new(Code::BadArchive, format!("the bundle cannot be read: {cause}"), hint)
}

fn damaged() -> Problem {
    bad_bundle("it is damaged")
}
