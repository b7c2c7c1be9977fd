//! What the notes cannot tell about an object's data, and its first upload therefore fixes.

use arcsum_format::{ByteOrder, CounterKind};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub(crate) order: ByteOrder,
    /// For each position in the file, the function's number in the notes. `None` has no data.
    pub(crate) functions: Vec<Option<u32>>,
    pub(crate) kinds: Vec<CounterKind>,
    /// The value-profile records that are not empty, sorted.
    pub(crate) sites: Vec<SiteRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SiteRecord {
    pub(crate) function: u32,
    pub(crate) kind: CounterKind,
    pub(crate) size: u32,
}

fn kind_list(kinds: &[CounterKind]) -> String {
    kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ")
}

impl Shape {
    pub(crate) fn sites_of(&self, function: u32) -> &[SiteRecord] {
        let start = self.sites.partition_point(|site| site.function < function);
        let rest = &self.sites[start..];
        &rest[..rest.partition_point(|site| site.function == function)]
    }

    pub(crate) fn size(&self, function: u32, kind: CounterKind) -> u32 {
        self.sites_of(function).iter().find(|site| site.kind == kind).map_or(0, |site| site.size)
    }

    /// The shape that has the functions of both, or what keeps them apart. `name` names a
    /// function by its number.
    pub(crate) fn joined(
        &self,
        found: &Self,
        name: impl Fn(u32) -> String,
    ) -> Result<Self, String> {
        if self == found {
            return Ok(self.clone());
        }
        if self.kinds != found.kinds && !self.kinds.is_empty() && !found.kinds.is_empty() {
            let (expected, found) = (kind_list(&self.kinds), kind_list(&found.kinds));
            return Err(format!("expected the counter kinds [{expected}], found [{found}]"));
        }
        if self.functions.len() != found.functions.len() {
            let (expected, found) = (self.functions.len(), found.functions.len());
            return Err(format!("expected {expected} functions, found {found}"));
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
                    let differs =
                        |kind: &&_| self.size(number, **kind) != found.size(number, **kind);
                    if let Some(&kind) = self.kinds.iter().find(differs) {
                        let sites = |shape: &Self| shape.size(number, kind) / kind.site_width();
                        let (name, expected, found) = (name(number), sites(self), sites(found));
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
