//! Packs and unpacks the archives that carry GCC's profile files: tar, zip, gzip, zstd and forms.
//! All of it happens in memory and within limits, since the daemon takes archives from anyone.
//!
//! ```
//! use arcsum_archive::{ArchiveFormat, Unpacker, Wanted, pack};
//! use arcsum_model::{File, FilePath, Limits};
//!
//! let file = |path| File { path: FilePath::new(path), bytes: "content".into() };
//! let archive = pack(&[file("src/a.gcda"), file("src/a.o")], ArchiveFormat::TarZst)?;
//!
//! let found = Unpacker::new(Wanted::Data, &Limits::default(), &mut |_bytes| Ok(()))
//!     .unpack(archive.into(), &FilePath::default())?;
//! assert_eq!(found.files, [file("src/a.gcda")]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod allowance;
mod decompress;
mod error;
mod form;
mod pack;
#[doc(hidden)]
pub mod preface;
mod read_tar;
mod read_zip;
mod role;
mod sniff;
mod sorter;
mod unpack;
mod unpacked;

pub use pack::{ArchiveFormat, pack, pack_data, sent_name};
pub use role::{Role, Wanted};
pub use unpack::Unpacker;
pub use unpacked::{Compressed, Unpacked};
