//! Reads `.gcno` notes, and reads and writes `.gcda` data, of GCC 4.9 and later and of clang.
//!
//! The crate does no I/O and no merging. Whatever differs between producers is answered by one
//! [`Dialect`] value. Input is never trusted: no size is allocated before it has been checked
//! against the bytes that are there, and all-zero records stay unexpanded.
//!
//! A file is a header (magic, version, stamp) and then records of a tag, a length and a body, in
//! 32-bit words. A counter is two words, the low one first. Data is in the target's byte order, but
//! a cross compiler writes notes in its own.
//!
//! | | GCC 7, 8 | 9, 10 | 11 | 12 to 16 | clang |
//! |---|---|---|---|---|---|
//! | Lengths count | words | words | words | bytes | words |
//! | Header checksum | | | | yes | |
//! | Summary | one for each program, with a histogram | runs, `sum_max` | the same | the same | runs, after the functions |
//! | All-zero records | in full | in full | a negative length | the same | in full |
//! | Ending | a zero word | the same | the same | the same | two zero words |
//!
//! Bytes after the ending are leftovers of a longer file, and are ignored. But a file that ends in
//! a zero byte must be a whole number of words long, or else bytes were put into its last record.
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
