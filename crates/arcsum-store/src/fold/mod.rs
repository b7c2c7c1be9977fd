//! The fold of a journal. Ingest, recovery, undo, selection and compaction all go through [`Replay`].

mod concerns;
mod filter;
mod read_ahead;
mod replay;
mod saved_totals;
mod selected;
mod senders;
mod statistics;
mod survey;
mod totals;

pub(crate) use self::concerns::{ENOUGH_CONTENTS, Inexact};
pub(crate) use self::filter::Filter;
pub(crate) use self::replay::Replay;
pub(crate) use self::saved_totals::{SHORTEST_STRETCH, SavedTotals};
pub(crate) use self::selected::SelectedFold;
pub(crate) use self::senders::{FinishedTotals, SenderStacks};
pub(crate) use self::statistics::{Statistics, dominance_warning};
pub(crate) use self::totals::Totals;
