//! Reads `.gcno` notes, and reads and writes `.gcda` data, of GCC 4.9 and later and of clang.
//!
//! The crate does no I/O and no merging. Whatever differs between producers is answered by one
//! [`Dialect`] value. Input is never trusted: no size is allocated before it has been checked
//! against the bytes that are there, and all-zero records stay unexpanded.
//!
//! ```
//! use arcsum_format::{DataFile, Notes};
//!
//! # std::env::set_current_dir("../../tests/fixtures/sets/gcc-12")?;
//! let notes = Notes::parse(&std::fs::read("notes/alpha.gcno")?)?;
//! let data = DataFile::parse(std::fs::read("runs/1/alpha.gcda")?.into())?;
//! assert_eq!(data.header().stamp, notes.stamp);
//! assert_eq!((data.summary().runs(), data.functions().len()), (Some(1), notes.functions.len()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cursor;
mod data;
mod dialect;
mod error;
mod kind;
mod layout;
mod lines;
mod notes;
mod read_data;
mod released;
mod stream;
mod summary;
mod tag;
mod write;

pub use data::{
    Counters, DataFile, FileRecord, FunctionData, FunctionId, Header, SiteView, checksum,
    name_checksum,
};
pub use dialect::{ByteOrder, Dialect, Producer, SiteLayout, Version};
pub use error::{Cause, FileKind, FormatError};
pub use kind::CounterKind;
pub use layout::{DataLayout, FunctionLayout};
pub use lines::{Condition, FunctionLines, LineRun, read_function_lines};
pub use notes::{FlowArc, FunctionNotes, Notes};
pub use released::{PackedFile, PackedRecords, PlacedRecord};
pub use stream::{StreamEntry, is_stream, split_stream};
pub use summary::{Bucket, ClangForm, Histogram, ProgramSummary, Summary};
pub use write::DataWriter;
