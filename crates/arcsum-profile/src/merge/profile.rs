use std::sync::Arc;

use arcsum_format::{CounterKind, Dialect, FunctionNotes, Notes};
use arcsum_model::{Code, ObjectPath, Problem};
use serde::{Deserialize, Serialize};

use super::object::ObjectTotal;
use super::view::FunctionTotal;
use crate::catalog::{Catalog, Object, ObjectId};
use crate::counts::{Counts, FileCounts};
use crate::training::is_for_coverage;
use crate::value_sites::site_sizes;

/// One total for each object that has data. A clone shares the totals until either side changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub(super) objects: Vec<Option<Arc<ObjectTotal>>>,
}

/// An object as reports see it. Files merged without notes have no [`Object`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Entry<'a> {
    pub path: &'a ObjectPath,
    pub object: Option<&'a Object>,
    pub total: Option<&'a ObjectTotal>,
}

impl<'a> Entry<'a> {
    /// For each function of its notes, its plain counters of `kind`. They are empty if all are zero.
    pub fn counters(&self, kind: CounterKind) -> impl Iterator<Item = &'a [i64]> + use<'a> {
        self.function_totals().map(move |total| total.map_or(&[][..], |total| total.counters(kind)))
    }

    /// The functions of its notes, if it has notes.
    pub(crate) fn functions(&self) -> &'a [FunctionNotes] {
        self.object.map_or(&[], |object| &object.notes().functions)
    }

    /// For each function of its notes, its total if it has one.
    pub(crate) fn function_totals(self) -> impl Iterator<Item = Option<FunctionTotal<'a>>> {
        ObjectTotal::in_notes_order(self.total, self.functions())
    }

    /// The notes' dialect is preferred, since a kernel's data does not show its producer.
    pub(crate) fn dialect(&self) -> Option<Dialect> {
        let of_notes = self.object.map(|object| object.notes().dialect);
        of_notes.or(self.total.map(|total| total.header.dialect))
    }
}

pub(super) fn other_shape() -> Problem {
    Problem::new(
        Code::CounterMismatch,
        "a file does not have the shape of its object's total",
        "run `arcsum verify`",
    )
}

impl Profile {
    /// Merges `counts` as the newest execution, `weight` times over. It fails, part way, only if
    /// their shapes were not checked first, or they were damaged in storage.
    pub fn add(&mut self, counts: &Counts, weight: u64) -> Result<(), Problem> {
        for file in &counts.files {
            self.room_for(file).add(file, weight).ok_or_else(other_shape)?;
        }
        Ok(())
    }

    /// The total of the file's object, with room for all its functions.
    pub(crate) fn room_for(&mut self, file: &FileCounts) -> &mut ObjectTotal {
        let slot = self.slot(file.object);
        let total = ObjectTotal::change(
            slot.get_or_insert_with(|| Arc::new(ObjectTotal::shaped_like(file))),
        );
        total.make_room_for(file);
        total
    }

    fn slot(&mut self, object: ObjectId) -> &mut Option<Arc<ObjectTotal>> {
        if self.objects.len() <= object.index() {
            self.objects.resize(object.index() + 1, None);
        }
        &mut self.objects[object.index()]
    }

    pub(crate) fn set(&mut self, object: ObjectId, total: ObjectTotal) {
        *self.slot(object) = Some(Arc::new(total));
    }

    /// Equal profiles have equal stored forms after this, however they were folded.
    pub fn canonical(&self) -> Self {
        let canonical = |total: &Option<Arc<ObjectTotal>>| Some(total.as_ref()?.canonical().into());
        let mut objects: Vec<_> = self.objects.iter().map(canonical).collect();
        while objects.pop_if(|total| total.is_none()).is_some() {}
        Self { objects }
    }

    pub fn get(&self, object: ObjectId) -> Option<&ObjectTotal> {
        self.objects.get(object.index())?.as_deref()
    }

    pub fn objects_with_data(&self) -> usize {
        self.objects.iter().flatten().count()
    }

    /// Whether it has data, and all of that is from `--coverage`.
    pub fn is_for_coverage(&self) -> bool {
        is_for_coverage(self.objects.iter().flatten().map(|total| &total.kinds[..]))
    }

    /// About how many bytes it takes, if it shares nothing.
    pub fn memory(&self) -> u64 {
        self.objects.iter().flatten().map(|total| total.memory() as u64).sum()
    }

    /// Whether a profile that was read back from storage holds together.
    pub fn is_sound(&self) -> bool {
        self.objects.iter().flatten().all(|total| total.is_sound())
    }

    /// Whether a profile from an untrusted file could be of `catalog`.
    pub fn fits(&self, catalog: &Catalog) -> bool {
        self.objects.len() <= catalog.len()
            && catalog
                .iter()
                .all(|(id, _, object)| self.get(id).is_none_or(|total| fits(total, object.notes())))
    }

    /// One entry for each object of `catalog`, in its order.
    pub fn entries<'a>(&'a self, catalog: &'a Catalog) -> Vec<Entry<'a>> {
        let entry = |(id, path, object)| Entry { path, object: Some(object), total: self.get(id) };
        catalog.iter().map(entry).collect()
    }
}

fn fits(total: &ObjectTotal, notes: &Notes) -> bool {
    /// A record of zeros takes no room in a stored total, so only this bounds its size.
    const MOST_SITES: u64 = 1 << 24;
    let sites = total.functions().flatten().flat_map(site_sizes).map(u64::from);
    let mut records = total.functions().flatten().flat_map(|function| function.records());
    let mut functions =
        ObjectTotal::in_notes_order(Some(total), &notes.functions).zip(&notes.functions);
    sites.sum::<u64>() <= MOST_SITES
        && total.kinds.is_sorted_by(|earlier, later| earlier < later)
        && records.all(|record| record.size.is_multiple_of(record.kind.site_width()))
        && functions.all(|(total, function)| {
            let arcs = total.and_then(|total| total.arcs());
            arcs.is_none_or(|arcs| Some(arcs.size) == function.implied_counters(arcs.kind))
        })
}
