//! The fold of a journal. Ingest, recovery, undo, selection and compaction all go through [`Replay`].

mod filter;
mod replay;
mod statistics;
mod totals;

pub(crate) use self::filter::Filter;
pub(crate) use self::replay::Replay;
pub(crate) use self::statistics::{dominance_warning, dominates};
pub(crate) use self::totals::Totals;
