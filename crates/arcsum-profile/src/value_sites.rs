//! How many value sites each function of a compilation has. The notes do not say, and GCC crashes
//! on a profile that has another number.

use std::collections::HashMap;

use arcsum_format::{CounterKind, Notes, SiteLayout};
use serde::{Deserialize, Serialize};

use crate::catalog::Object;
use crate::merge::{FunctionTotal, ObjectTotal};
use crate::shape::Shape;

/// The kinds that belong to sites.
pub(crate) const SITE_KINDS: [CounterKind; 6] = [
    CounterKind::Interval,
    CounterKind::Pow2,
    CounterKind::TopN,
    CounterKind::IndirectCall,
    CounterKind::Average,
    CounterKind::Ior,
];

/// The size of a function's record of each of [`SITE_KINDS`].
pub(crate) type SiteSizes = [u32; 6];

/// The site sizes of each function of an object's notes. A function that was not emitted has
/// `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueSites(Vec<Option<SiteSizes>>);

/// A `.gcsites` file.
#[derive(Serialize, Deserialize)]
struct SitesFile {
    /// The BLAKE3 hash of the notes file, in hex.
    notes: String,
    functions: Vec<Option<SiteSizes>>,
}

pub(crate) fn site_sizes(total: FunctionTotal<'_>) -> SiteSizes {
    SITE_KINDS.map(|kind| total.record(kind).map_or(0, |record| record.size))
}

impl ValueSites {
    /// From an object file's symbols, each with its size in bytes. `None` unless the object was
    /// compiled with `-fprofile-generate`, and with these notes' numbers of arcs.
    pub fn of_symbols<'a>(
        object: &Object,
        symbols: impl Iterator<Item = (&'a [u8], u64)>,
    ) -> Option<Self> {
        let (notes, mut counters) = (object.notes(), HashMap::new());
        for (symbol, bytes) in symbols {
            if let Some([kind @ b'0'..=b'7', b'.', function @ ..]) = symbol.strip_prefix(b"__gcov")
            {
                counters.insert((kind - b'0', function), u32::try_from(bytes / 8).ok()?);
            }
        }
        let width = if notes.dialect.site_layout() == SiteLayout::FourSlots { 9 } else { 3 };
        let mut functions = Vec::new();
        for function in &notes.functions {
            let name = function.name.strip_prefix(b"*").unwrap_or(&function.name);
            let count = |kind: CounterKind| counters.get(&(kind as u8, name)).copied();
            let arcs = count(CounterKind::Arcs);
            if arcs.is_some()
                && (arcs != function.implied_counters(CounterKind::Arcs)
                    || count(CounterKind::TimeProfiler).is_none())
            {
                return None;
            }
            let size = |kind: CounterKind| {
                count(kind).unwrap_or(0) / if kind.tracks_values() { width } else { 1 }
            };
            functions.push(arcs.map(|_| SITE_KINDS.map(size)));
        }
        Self::from_sizes(functions, object).filter(|sites| sites.0.iter().any(Option::is_some))
    }

    /// From data that the compilation wrote. `None` if it was compiled without value profiles.
    pub(crate) fn of_total(total: &ObjectTotal, notes: &Notes) -> Option<Self> {
        let functions = ObjectTotal::in_notes_order(Some(total), &notes.functions)
            .map(|function| function.map(site_sizes));
        total.kinds.contains(&CounterKind::TimeProfiler).then(|| Self(functions.collect()))
    }

    pub(crate) fn of_shape(shape: &Shape, notes: &Notes) -> Option<Self> {
        let mut functions = vec![None; notes.functions.len()];
        for &number in shape.functions.iter().flatten() {
            *functions.get_mut(number as usize)? =
                Some(SITE_KINDS.map(|kind| shape.size(number, kind)));
        }
        shape.kinds.contains(&CounterKind::TimeProfiler).then_some(Self(functions))
    }

    /// `None` unless the sizes fit `object`. Their sum is bounded, since every site is written out.
    pub fn from_sizes(functions: Vec<Option<[u32; 6]>>, object: &Object) -> Option<Self> {
        let all: u64 = functions.iter().flatten().flatten().map(|&size| u64::from(size)).sum();
        let is_whole = |sizes: &SiteSizes| {
            sizes.iter().zip(SITE_KINDS).all(|(size, kind)| size % kind.site_width() == 0)
        };
        let fits = functions.len() == object.notes().functions.len()
            && all <= 4 * object.length as u64
            && functions.iter().flatten().all(is_whole);
        fits.then_some(Self(functions))
    }

    /// For each function, the sizes of its records of GCC's kinds 1 to 6.
    pub fn sizes(&self) -> &[Option<[u32; 6]>] {
        &self.0
    }

    /// As the `.gcsites` file that goes beside the notes of `object` in an archive.
    pub fn to_bytes(&self, object: &Object) -> Vec<u8> {
        let file =
            SitesFile { notes: object.digest.to_hex().to_string(), functions: self.0.clone() };
        serde_json::to_vec(&file).unwrap_or_default()
    }

    pub(crate) fn parse(bytes: &[u8], object: &Object) -> Option<Self> {
        let SitesFile { notes, functions } = serde_json::from_slice(bytes).ok()?;
        Self::from_sizes(functions, object).filter(|_| notes == object.digest.to_hex().as_str())
    }
}
