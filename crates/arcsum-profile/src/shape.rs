//! What the notes cannot tell about an object's data, and its first upload therefore fixes.

use std::collections::BTreeMap;

use arcsum_format::{ByteOrder, CounterKind, DataFile, Dialect};
use arcsum_model::{Code, FileProblem};
use serde::{Deserialize, Serialize};

use crate::functions::demangle;
use crate::validate::{Mismatch, check_functions};
use crate::{Accepted, Catalog, Object, ObjectId};

/// Part of the journal format: changing a field needs a new format version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub(crate) order: ByteOrder,
    /// For each position in the file, the function's number in the notes. `None` has no data.
    pub(crate) functions: Vec<Option<u32>>,
    pub(crate) kinds: Vec<CounterKind>,
    /// The value-profile records that are not empty, as (function number, kind, size), sorted.
    pub(crate) sites: Vec<(u32, CounterKind, u32)>,
}

pub(crate) fn kind_list(kinds: &[CounterKind]) -> String {
    kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ")
}

impl Shape {
    pub(crate) fn sites_of(&self, function: u32) -> &[(u32, CounterKind, u32)] {
        let start = self.sites.partition_point(|site| site.0 < function);
        let rest = &self.sites[start..];
        &rest[..rest.partition_point(|site| site.0 == function)]
    }

    fn size(&self, function: u32, kind: CounterKind) -> u32 {
        self.sites_of(function).iter().find(|site| site.1 == kind).map_or(0, |site| site.2)
    }

    /// The shape that has the functions of both, or what keeps them apart.
    fn joined(&self, found: &Self, object: &Object) -> Result<Self, String> {
        let name = |number: u32| {
            let function = object.notes().functions.get(number as usize);
            function.map(|function| demangle(&function.name)).unwrap_or_default()
        };
        if self.kinds != found.kinds && !self.kinds.is_empty() && !found.kinds.is_empty() {
            let (expected, found) = (kind_list(&self.kinds), kind_list(&found.kinds));
            return Err(format!("expected the counter kinds [{expected}], found [{found}]"));
        }
        if self.functions.len() != found.functions.len() {
            return Err(format!(
                "expected {} functions, found {}",
                self.functions.len(),
                found.functions.len()
            ));
        }
        let mut joined = self.clone();
        joined.kinds = self.kinds.clone().max(found.kinds.clone());
        for (slot, &other) in joined.functions.iter_mut().zip(&found.functions) {
            match (*slot, other) {
                (_, None) => {}
                (None, Some(number)) => {
                    *slot = other;
                    joined.sites.extend(found.sites_of(number));
                }
                (Some(a), Some(b)) if a != b => {
                    return Err(format!("expected function {}, found {}", name(a), name(b)));
                }
                (Some(number), Some(_)) => {
                    let sizes = self
                        .kinds
                        .iter()
                        .map(|&kind| (kind, self.size(number, kind), found.size(number, kind)));
                    if let Some((kind, expected, found)) =
                        sizes.into_iter().find(|(_, a, b)| a != b)
                    {
                        let (width, name) = (kind.site_width(), name(number));
                        let (expected, found) = (expected / width, found / width);
                        return Err(format!(
                            "function {name}: expected {expected} {kind} sites, found {found}"
                        ));
                    }
                }
            }
        }
        // Each file is in order by itself, but they may put one function in different gaps.
        if !joined.functions.iter().flatten().is_sorted_by(|a, b| a < b) {
            return Err("its functions are at other positions".into());
        }
        joined.sites.sort_unstable();
        Ok(joined)
    }
}

/// Checks one upload's files against the shapes that are fixed, and collects those that it fixes.
#[derive(Debug, Default)]
pub struct ShapeClaims(BTreeMap<ObjectId, Shape>);

impl ShapeClaims {
    /// `fixed` is the shape that live uploads have given the file's object, if any.
    pub fn admit(
        &mut self,
        file: &Accepted,
        fixed: Option<&Shape>,
        catalog: &Catalog,
    ) -> Result<(), FileProblem> {
        self.claim(file.object, &file.shape, fixed, catalog)
            .map_err(|mismatch| mismatch.about(&file.path))
    }

    /// As [`Self::admit`], for a file that was accepted before. `None` if it cannot have been.
    pub fn readmit(
        &mut self,
        id: ObjectId,
        data: &DataFile,
        fixed: Option<&Shape>,
        catalog: &Catalog,
    ) -> Option<Result<(), FileProblem>> {
        let (path, object) = catalog.get(id)?;
        let shape = check_functions(data, object.notes(), path).ok()?;
        Some(
            self.claim(id, &shape, fixed, catalog)
                .map_err(|mismatch| mismatch.about(path.data_file())),
        )
    }

    fn claim(
        &mut self,
        id: ObjectId,
        shape: &Shape,
        fixed: Option<&Shape>,
        catalog: &Catalog,
    ) -> Result<(), Mismatch> {
        let known = self.0.get(&id).or(fixed);
        if known == Some(shape) {
            return Ok(());
        }
        let Some((known, (path, object))) = known.zip(catalog.get(id)) else {
            self.0.insert(id, shape.clone());
            return Ok(());
        };
        let source = format!("the first data for {path}");
        if known.order != shape.order {
            let [expected, found] = [known, shape]
                .map(|shape| Dialect { order: shape.order, ..object.notes().dialect });
            return Err(Mismatch::dialect(expected, found, source));
        }
        let joined = known.joined(shape, object).map_err(|difference| {
            let detail = format!(
                "{difference}, going by {source}. This file is from other source or other options, which \
                 need a build of their own; if the earlier upload is the wrong one, drop it"
            );
            Mismatch::new(Code::CounterMismatch, detail)
        })?;
        if joined != *known {
            self.0.insert(id, joined);
        }
        Ok(())
    }

    pub fn into_shapes(self) -> Vec<(ObjectId, Shape)> {
        self.0.into_iter().collect()
    }
}
