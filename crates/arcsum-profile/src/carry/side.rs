//! The functions of one of the two builds that are being matched.

use std::collections::{HashMap, HashSet};

use arcsum_format::FunctionNotes;

use super::sources::{SourceId, Sources};
use crate::infer::{Body, FunctionOf};
use crate::merge::Entry;

/// A function, by its object's number and its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) object: usize,
    pub(super) function: usize,
}

pub(super) struct Side<'a, 'b> {
    pub(super) entries: &'b [Entry<'a>],
    pub(super) sources: Sources<'a>,
    pub(super) by_name: HashMap<&'a [u8], Vec<Place>>,
    pub(super) ran: HashSet<Place>,
}

impl<'a, 'b> Side<'a, 'b> {
    pub(super) fn new(entries: &'b [Entry<'a>]) -> Self {
        let (mut by_name, mut ran) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for (object, entry) in entries.iter().enumerate() {
            for (function, total) in entry.function_totals().enumerate() {
                let place = Place { object, function };
                by_name.entry(&entry.functions()[function].name[..]).or_default().push(place);
                if total.is_some_and(|total| total.exact_counts() > 0) {
                    ran.insert(place);
                }
            }
        }
        Self { entries, sources: Sources::of(entries), by_name, ran }
    }

    pub(super) fn notes(&self, place: Place) -> &'a FunctionNotes {
        &self.entries[place.object].functions()[place.function]
    }

    pub(super) fn body(&self, place: Place) -> Option<Body> {
        Body::of(FunctionOf { object: self.entries[place.object].object?, number: place.function })
    }

    pub(super) fn source(&self, place: Place) -> SourceId {
        self.sources.of_function[place.object][place.function]
    }

    pub(super) fn has_data(&self, place: Place) -> bool {
        self.entries[place.object].total.is_some()
    }

    /// The functions of this name, in the order of their objects.
    pub(super) fn named(&self, name: &[u8]) -> &[Place] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn in_object(&self, name: &[u8], object: usize) -> Option<Place> {
        let named = self.named(name);
        let first = named.get(named.partition_point(|place| place.object < object));
        first.copied().filter(|place| place.object == object)
    }

    /// The source file that all of `places` are in, if there is exactly one.
    pub(super) fn only_source(&self, places: &[Place]) -> Option<SourceId> {
        let first = self.source(*places.first()?);
        places.iter().all(|&place| self.source(place) == first).then_some(first)
    }

    pub(super) fn by_source(&self, places: &[Place]) -> HashMap<SourceId, Vec<Place>> {
        let mut groups = HashMap::<_, Vec<_>>::new();
        places.iter().for_each(|&place| groups.entry(self.source(place)).or_default().push(place));
        groups
    }
}

pub(super) fn places<'b>(entries: &'b [Entry<'_>]) -> impl Iterator<Item = Place> + 'b {
    let of_object = |(object, entry): (_, &Entry<'_>)| {
        (0..entry.functions().len()).map(move |function| Place { object, function })
    };
    entries.iter().enumerate().flat_map(of_object)
}
