//! Carries a bundle to one unit. The result follows from those two alone, so units can be compiled
//! in any order, or not at all.

use std::collections::HashSet;
use std::io::{Read, Seek};
use std::sync::Arc;

use arcsum_format::CounterKind;
use arcsum_model::{Code, File, FilePath, ObjectPath, Problem};
use serde::{Deserialize, Serialize};

use super::options::CarryOptions;
use super::pool::{Pool, check_compilers};
use crate::bundle::IndexedBundle;
use crate::catalog::{Catalog, Object};
use crate::dump::{DumpReader, symbol_of};
use crate::estimate::{is_marked, mark_as_estimate};
use crate::hot_threshold::HotThreshold;
use crate::merge::{FunctionTotal, ObjectTotal, Profile};
use crate::value_sites::ValueSites;

/// GCC ignores the stamp, and ccache would take each new one for another profile.
const STAMP: u32 = 0;

/// Whether `bytes` are the data file of a [`CarriedUnit`].
pub fn is_for_one_unit(bytes: &[u8]) -> bool {
    is_marked(bytes) && bytes.get(8..12) == Some(&STAMP.to_le_bytes())
}

/// What a compilation with `-fprofile-generate -ftest-coverage -fdump-ipa-profile` shows of a unit.
pub struct ProbedUnit {
    object: Object,
    sites: ValueSites,
    /// Inline code that is defined elsewhere, such as `std::string`'s. It has no notes or counts.
    without_notes: Vec<UnitFunction>,
}

impl ProbedUnit {
    /// `None` if the dump lacks one of the notes' functions.
    pub fn new(object: Object, dump: &DumpReader) -> Option<Self> {
        let sites = dump.value_sites(&object)?;
        let in_notes: HashSet<_> = object.notes().functions.iter().map(symbol_of).collect();
        let mut without_notes = Vec::new();
        for symbol in dump.symbols.external_bodies().filter(|symbol| !in_notes.contains(*symbol)) {
            let (symbol, counts) = (symbol.into(), UnitCounts::Guessed);
            without_notes.push(UnitFunction { symbol, counts, blocks: 0 });
        }
        Some(Self { object, sites, without_notes })
    }
}

#[non_exhaustive]
pub struct CarriedUnit {
    /// The data file. `None` if the bundle has nothing for the unit.
    pub data: Option<File>,
    /// What the compiler needs beside `-fprofile-use`, `-fprofile-correction` and `-Wno-missing-profile`.
    pub flags: Vec<String>,
    pub functions: Vec<UnitFunction>,
}

#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnitFunction {
    pub symbol: String,
    pub counts: UnitCounts,
    pub blocks: u32,
}

/// What a function was compiled from. Those that most need a look come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnitCounts {
    Guessed,
    Inferred,
    Measured,
    NeverRan,
}

/// `object_path` is absolute, and has no extension and no `..`.
pub fn carry_to_unit(
    bundle: &mut IndexedBundle<impl Read + Seek>,
    object_path: &[u8],
    ProbedUnit { object, sites, without_notes }: ProbedUnit,
) -> Result<CarriedUnit, Problem> {
    let name = &ObjectPath::of(&FilePath::new(FilePath::new(object_path).file_name()))
        .map_err(|cause| Problem::new(Code::UnsafePath, cause, "give the object another name"))?;
    let (mut catalog, object) = (Catalog::default(), Arc::new(object));
    let id = catalog.add(name.clone(), object.clone());
    catalog.set_value_sites(name, sites.into());
    let options = CarryOptions { infers: true, ..CarryOptions::default() };
    let mut pool = Pool::new(&catalog, &Profile::default(), options);

    let builds = bundle.dialects();
    check_compilers(builds.concat(), &catalog)?;
    let lookup = bundle.look_up(object_path, &object)?;
    for (build, dialects) in builds.into_iter().enumerate() {
        if check_compilers(dialects, &catalog).is_ok() {
            pool.add_part(&bundle.part(&lookup, build)?);
        }
    }

    let (carried, notes) = (pool.retargeted(), object.notes());
    let total = carried.profile.get(id);
    let inferred = carried.inferred.get(&id).map_or(&[][..], Vec::as_slice);
    let mut unit = CarriedUnit { data: None, flags: Vec::new(), functions: without_notes };
    let totals = ObjectTotal::in_notes_order(total, &notes.functions);
    for (function, total) in notes.functions.iter().zip(totals) {
        let counts = match total.map(FunctionTotal::exact_counts) {
            None => UnitCounts::Guessed,
            _ if inferred.contains(&function.id.ident) => UnitCounts::Inferred,
            Some(0) => UnitCounts::NeverRan,
            Some(_) => UnitCounts::Measured,
        };
        unit.functions.push(UnitFunction {
            symbol: symbol_of(function),
            counts,
            blocks: function.blocks,
        });
    }
    let Some(total) = total else { return Ok(unit) };
    if total.saturated {
        let detail = format!("a counter for {name} has passed 63 bits, and GCC cannot use it");
        let hint = "lower the weights, or drop the largest uploads, and make the bundle again";
        return Err(Problem::new(Code::NoData, detail, hint));
    }
    // One threshold for all units, since one command may compile several.
    let threshold = HotThreshold::up_to(bundle.highest_sum_max());
    unit.flags.extend(threshold.flag());
    if total.kinds == [CounterKind::Arcs] {
        unit.flags.extend(["-fno-profile-values".into(), "-fno-vpt".into()]);
    }
    let mut total = total.clone();
    total.header.stamp = STAMP;
    let bytes = total.to_bytes(None, threshold.sum_max(&total)).into();
    let mut data = File { path: name.data_file(), bytes };
    mark_as_estimate(&mut data);
    unit.data = Some(data);
    Ok(unit)
}
