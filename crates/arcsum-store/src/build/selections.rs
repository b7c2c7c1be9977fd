//! The folds of the selections that were read last.

use std::collections::VecDeque;
use std::sync::Arc;

use arcsum_api::Selection;
use parking_lot::Mutex;

use crate::fold::SelectedFold;

/// Each holds a whole profile.
const MOST_KEPT: usize = 4;

type Slot = Arc<Mutex<Option<SelectedFold>>>;

/// The latest first.
#[derive(Default)]
pub(super) struct Selections(VecDeque<(Selection, Slot)>);

impl Selections {
    pub(super) fn slot(&mut self, selection: &Selection) -> Slot {
        let place = self.0.iter().position(|(kept, _)| kept == selection);
        let slot =
            place.and_then(|place| self.0.remove(place)).map(|(_, slot)| slot).unwrap_or_default();
        self.0.push_front((selection.clone(), slot.clone()));
        self.0.truncate(MOST_KEPT);
        slot
    }
}
