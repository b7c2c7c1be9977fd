//! Matches the functions of a lone unit with those of old objects other than its partner. Whether
//! those objects still have them is not known, so a namesake must look like the same code.

use super::matching::Matcher;
use super::renames::FURTHEST_EDIT;
use super::side::{Place, places};
use super::sources::{is_header, is_known_by_name};
use crate::flow::has_same_graph;

impl Matcher<'_, '_> {
    pub(super) fn borrow_from_other_objects(&mut self) {
        for new in places(self.new.entries) {
            let own = self.matches[new.object][new.function].donors.first().copied();
            let mut lenders = self.old.named(&self.new.notes(new).name).to_vec();
            lenders.retain(|&old| match own {
                Some(own) => self.adds_to(own, old, new),
                None => self.stands_for(old, new),
            });
            if self.old.only_source(&lenders).is_none() {
                lenders.retain(|&old| self.is_same_file(new, old));
            }
            self.matches[new.object][new.function].donors.extend(lenders);
        }
    }

    /// The linker may keep any copy of a public function, so one that never ran takes the counts of
    /// those that did. So does any function of an object that was not trained, as libtool's twin.
    fn adds_to(&self, own: Place, old: Place, new: Place) -> bool {
        let notes = self.new.notes(new);
        let is_wanted = !self.old.has_data(own)
            || (notes.is_public()
                && !self.old.ran.contains(&own)
                && has_same_graph(self.old.notes(old), notes));
        is_wanted && old != own && self.old.source(old) == self.old.source(own)
    }

    fn stands_for(&self, old: Place, new: Place) -> bool {
        let (before, now) = (self.old.notes(old), self.new.notes(new));
        let is_unchanged = has_same_graph(before, now);
        if is_known_by_name(before) && is_known_by_name(now) {
            let bodies = || self.old.body(old).zip(self.new.body(new));
            return is_unchanged
                || self.is_same_file(new, old)
                || bodies().is_some_and(|(old, new)| old.distance(&new) <= FURTHEST_EDIT);
        }
        let has_moved = self.inherits.contains(&(self.new.source(new), self.old.source(old)));
        is_unchanged && (has_moved || (is_header(&now.source) && self.is_same_file(new, old)))
    }
}
