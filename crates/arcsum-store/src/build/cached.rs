//! The views and folds that reads cache for the next ones. All are dropped when memory is short.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use arcsum_api::Selection;
use parking_lot::Mutex;

use super::view::View;
use crate::budget::Reservation;
use crate::fold::{SelectedFold, SenderStacks};

/// Few selections are cached, since each holds a whole profile.
const MOST_SELECTIONS: usize = 4;

#[derive(Default)]
pub(super) struct Views {
    /// The last view of all uploads at the journal's head.
    last_plain: Option<Arc<View>>,
    last_selected: Option<Arc<View>>,
    /// The two views above, and any that a read still holds.
    alive: Vec<Weak<View>>,
}

impl Views {
    pub(super) fn find(&self, selection: &Selection, position: u64) -> Option<Arc<View>> {
        let mut views = self.alive.iter().filter_map(Weak::upgrade);
        views.find(|view| view.position() == position && view.selection == *selection)
    }

    pub(super) fn insert(&mut self, view: &Arc<View>, is_plain: bool) {
        *self.last(is_plain) = Some(view.clone());
        self.alive.retain(|view| view.strong_count() > 0);
        self.alive.push(Arc::downgrade(view));
    }

    pub(super) fn last(&mut self, is_plain: bool) -> &mut Option<Arc<View>> {
        if is_plain { &mut self.last_plain } else { &mut self.last_selected }
    }
}

/// The fold of a selection that has come furthest.
#[derive(Default)]
pub(super) struct CachedFold {
    pub(super) fold: Option<SelectedFold>,
    pub(super) sender_stacks: SenderStacks,
    pub(super) memory: Option<Reservation>,
}

pub(super) type FoldSlot = Arc<Mutex<CachedFold>>;

/// The cached selections, most recently used first.
#[derive(Default)]
pub(super) struct Selections(VecDeque<CachedSelection>);

struct CachedSelection {
    selection: Selection,
    slot: FoldSlot,
    /// An age such as `1h` means another time at each read, so its fold is of no use to the next.
    has_age: bool,
}

impl CachedSelection {
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.slot) > 1
    }
}

impl Selections {
    /// `selection` has times in the place of any ages.
    pub(super) fn slot(&mut self, selection: &Selection, has_age: bool) -> FoldSlot {
        let place = self.0.iter().position(|cached| cached.selection == *selection);
        let cached = place.and_then(|place| self.0.remove(place)).unwrap_or_else(|| {
            CachedSelection { selection: selection.clone(), slot: FoldSlot::default(), has_age }
        });
        let slot = cached.slot.clone();
        self.0.push_front(cached);
        let mut room = MOST_SELECTIONS;
        self.0.retain(|cached| {
            let has_room = !cached.has_age && room > 0;
            room -= usize::from(has_room);
            has_room || cached.is_in_use()
        });
        slot
    }

    pub(super) fn forget_unused(&mut self) {
        self.0.retain(CachedSelection::is_in_use);
    }
}
