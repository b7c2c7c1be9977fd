//! The forms that version 3 of the record format gives to this crate's values. Like those of
//! [`crate::v1`], they never change.

use serde::{Deserialize, Serialize};

use crate::v1::{ByteOrder, ClangForm, Producer, Program};

#[derive(Serialize, Deserialize)]
pub struct Layout {
    /// GCC's number for each kind of counter.
    pub(crate) kinds: Vec<u32>,
    pub(crate) functions: Vec<Option<Function>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Function {
    /// The ident, the lineno checksum and the cfg checksum.
    pub(crate) id: [u32; 3],
    pub(crate) extra: Vec<u8>,
    /// One for each kind.
    pub(crate) sizes: Vec<u32>,
}

/// The counts of one data file.
#[derive(Serialize, Deserialize)]
pub struct File<'a> {
    pub(crate) version: u32,
    pub(crate) order: ByteOrder,
    pub(crate) producer: Producer,
    pub(crate) stamp: u32,
    pub(crate) checksum: u32,
    pub(crate) summary: Summary,
    /// Whether the summary was made for a file that had none.
    pub(crate) is_bare: bool,
    /// The step from each position without data to the next, starting from 0.
    pub(crate) absent: Vec<u32>,
    /// As `counts/numbers.rs` writes them.
    #[serde(with = "serde_bytes")]
    pub(crate) counters: &'a [u8],
    #[serde(with = "serde_bytes")]
    pub(crate) sites: &'a [u8],
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Summary {
    Object { runs: u32, sum_max: u32 },
    Programs(Vec<Program>),
    Clang { runs: u32, form: ClangForm },
}
