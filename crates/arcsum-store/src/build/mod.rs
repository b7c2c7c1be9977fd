//! A build in memory, and the set of them. Locks are taken in the order: journal, a selection's
//! fold, checkpoint, stacks of senders, totals, index, footprint.
//!
//! A build's derived state has two parts. The *index* follows from the notes and the small part of
//! each record, is always current, and is all that a write needs. The *totals* need the payloads,
//! and may lag. So a drop only writes a record, the next read folds again from before that upload,
//! and uploads go on meanwhile.
//!
//! Counts cannot be subtracted, so going back means folding forward from earlier totals. The
//! journal is cut into up to 64 stretches, and the totals in each are saved as a file under
//! `state/totals/`, or in PostgreSQL for all daemons. A file is named by its position and the
//! uploads dropped up to there, and is used only by a fold that agrees on both, so the bytes are
//! those of a whole fold. Each stretch also keeps one file from before the last drop or restore. A
//! build thus has at most about 128 compressed copies of its profile there, and none until it has
//! 256 records.
//!
//! A selection by label or time reads the small parts first, and then only the payloads that it
//! keeps, if those are few. The index has a 128-bit Bloom filter of each upload's labels, so a rare
//! label skips most small parts too.
//!
//! Readers get a *view*: a copy-on-write clone of the totals with each sender's latest snapshot on
//! top, which keeps the last archive and the lists made from it. Convergence needs no refold,
//! because the fold sets aside a sparse copy of the shares at each power of two.
//!
//! With more than 16 senders, their snapshots are held in memory as *stacks* of about 24, with the
//! plain counters added up. This second path stays for its measured gain. A new snapshot makes only
//! one stack anew. Top-N counters depend on their order, so a download still merges those of every
//! snapshot; `status` has no need of them. Convergence is then measured at the end of a stack, near
//! each power of two.
//!
//! Figures of a whole object, such as its sum and whether its counts add up, are kept with its
//! total until that changes. So a read after an upload goes over only the objects that the upload
//! had.
//!
//! The allocator is the system's. With mimalloc the daemon took about twice the memory, and came
//! within 2% of `ulimit -d` under overload.

mod append;
mod cached;
mod checkpoint;
mod doubled;
mod files;
mod folding;
mod folding_claim;
mod footprint;
mod loaded;
mod pending;
mod queue;
mod room;
mod rows;
mod run_lines;
mod saved;
mod set;
mod siblings;
mod source_records;
mod training;
mod view;
mod viewing;

pub(crate) use self::append::{Locked, NewRecord};
pub(crate) use self::files::ProfileFiles;
pub use self::files::{Coverage, Download};
pub(crate) use self::loaded::Build;
pub use self::pending::Stored;
pub(crate) use self::pending::{Compared, Digests, Outcome, PreparedUpload, QueuedUpload};
pub(crate) use self::rows::{COPIES_OF_TEXT, memory_for_names, memory_to_copy};
pub(crate) use self::run_lines::UploadLines;
pub(crate) use self::set::LoadedBuilds;
pub(crate) use self::siblings::{Sibling, current_stamps, siblings};
pub(crate) use self::training::{faults_of_profile, warnings_of_profile};
pub(crate) use self::view::View;
pub use self::viewing::Folded;
