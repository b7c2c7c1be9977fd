//! Carries a profile over to another build. `check` and `retarget` share one pairing, so what the
//! first says is what the second does.

mod check;
mod pairing;
mod retarget;

use std::collections::HashMap;

use arcsum_api::{Code, Problem};
use arcsum_format::{CounterKind, FunctionNotes};

pub use self::check::check;
pub(crate) use self::pairing::pair_objects;
pub use self::retarget::{Retargeted, retarget};
use crate::merge::FunctionTotal;
use crate::{Catalog, Entry, Object, ObjectId, ObjectTotal, Profile};

struct ObjectPair<'a> {
    id: ObjectId,
    path: &'a arcsum_api::ObjectPath,
    new: &'a Object,
    old: Option<Entry<'a>>,
    /// One for each function of `new`.
    functions: Vec<FunctionPair<'a>>,
}

#[derive(Clone, Copy)]
struct FunctionPair<'a> {
    new: &'a FunctionNotes,
    old: Option<&'a FunctionNotes>,
    total: Option<FunctionTotal<'a>>,
}

impl<'a> FunctionPair<'a> {
    fn is_stale(self) -> bool {
        let graph = |f: &FunctionNotes| (f.id.cfg_checksum, f.implied_counters(CounterKind::Arcs));
        self.old.is_some_and(|old| graph(old) != graph(self.new))
    }

    /// The counts that go into the new profile.
    fn carried(self) -> Option<FunctionTotal<'a>> {
        self.total.filter(|total| !self.is_stale() && total.arcs().is_some())
    }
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
        let functions = object.notes().functions.iter().map(|new| {
            let found = by_name.remove(&new.name);
            FunctionPair {
                new,
                old: found.map(|found| found.0),
                total: found.and_then(|found| found.1),
            }
        });
        pairs.push(ObjectPair { id, path, new: object, old, functions: functions.collect() });
    }
    Ok(pairs)
}
