//! Carries a profile over to another build. `check` and `retarget` share one pairing, so what the
//! first says is what the second does.

mod check;
mod pairing;
mod retarget;

use std::borrow::Cow;
use std::collections::HashMap;

use arcsum_format::FunctionNotes;
use arcsum_model::{Code, Problem};

pub use self::check::check;
pub(crate) use self::pairing::pair_objects;
pub use self::retarget::{Retargeted, retarget};
use crate::flow::recount;
use crate::functions::{counts_of, share};
use crate::merge::{CarriedFunction, FunctionTotal};
use crate::{Catalog, Entry, Object, ObjectId, ObjectTotal, Profile};

struct ObjectPair<'a> {
    id: ObjectId,
    path: &'a arcsum_model::ObjectPath,
    new: &'a Object,
    old: Option<Entry<'a>>,
    /// One for each function of `new`.
    functions: Vec<FunctionPair<'a>>,
}

struct FunctionPair<'a> {
    new: &'a FunctionNotes,
    old: Option<&'a FunctionNotes>,
    total: Option<FunctionTotal<'a>>,
    /// The old counts as `new` counts them, unless the control flow has changed.
    arcs: Option<Cow<'a, [i64]>>,
}

impl<'a> FunctionPair<'a> {
    fn new(
        new: &'a FunctionNotes,
        old: Option<&'a FunctionNotes>,
        total: Option<FunctionTotal<'a>>,
    ) -> Self {
        let counters = total.and_then(FunctionTotal::arcs).map_or(&[][..], |arcs| arcs.counters);
        Self { new, old, total, arcs: old.and_then(|old| recount(counters, old, new)) }
    }

    fn is_stale(&self) -> bool {
        self.old.is_some() && self.arcs.is_none()
    }

    /// The old counts, if they go into the new profile.
    fn carried(&self) -> Option<FunctionTotal<'a>> {
        self.total.filter(|total| !self.is_stale() && total.arcs().is_some())
    }

    fn rewritten(&self) -> Option<CarriedFunction<'_>> {
        let arcs = self.arcs.as_deref()?.into();
        Some(CarriedFunction { id: self.new.id, total: self.carried()?, arcs })
    }
}

/// The share of the counts of `old` that go into the new profile.
fn matched_share(old: &[Entry<'_>], pairs: &[ObjectPair<'_>]) -> f64 {
    let carried =
        pairs.iter().flat_map(|object| &object.functions).filter_map(FunctionPair::carried);
    share(carried.map(FunctionTotal::exact_counts).sum(), counts_of(old))
}

fn pair<'a>(old: &[Entry<'a>], new: &'a Catalog) -> Result<Vec<ObjectPair<'a>>, Problem> {
    let partners = pair_objects(old, &Profile::default().entries(new));
    let mut pairs = Vec::new();
    for ((id, path, object), partner) in new.iter().zip(partners) {
        let old = partner.map(|index| old[index]);
        let mut by_name = HashMap::new();
        if let Some(notes) = old.and_then(|old| old.object).map(Object::notes) {
            let (from, to) = (notes.dialect, object.notes().dialect);
            let rules =
                |d: arcsum_format::Dialect| (d.producer, d.site_layout(), d.has_object_summary());
            if rules(from) != rules(to) {
                let detail = format!(
                    "{path} is from {to}, whose counters differ from those of the profile's {from}"
                );
                return Err(Problem::new(
                    Code::VersionMismatch,
                    detail,
                    "train a new profile with that compiler",
                ));
            }
            let totals = ObjectTotal::along(old.and_then(|old| old.total), notes);
            by_name.extend(
                notes
                    .functions
                    .iter()
                    .zip(totals)
                    .map(|(function, total)| (&function.name, (function, total))),
            );
        }
        let functions =
            object.notes().functions.iter().map(|new| match by_name.remove(&new.name) {
                Some((old, total)) => FunctionPair::new(new, Some(old), total),
                None => FunctionPair::new(new, None, None),
            });
        pairs.push(ObjectPair { id, path, new: object, old, functions: functions.collect() });
    }
    Ok(pairs)
}
