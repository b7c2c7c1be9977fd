//! All of a data file that stays the same from run to run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{CounterKind, FunctionId};

/// The functions of a data file and the sizes of their records. All runs of one program have equal
/// layouts, so a check of one run's holds for the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataLayout {
    pub(crate) kinds: Vec<CounterKind>,
    /// The functions, by position in the file. `None` is a position without data.
    pub(crate) ids: Vec<Option<FunctionId>>,
    /// For each position, one size for each kind.
    pub(crate) sizes: Vec<u32>,
    /// The bytes that old clang appends to a function's record, by the function's position.
    pub(crate) extras: BTreeMap<usize, Vec<u8>>,
}

/// One function of a [`DataLayout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionLayout<'a> {
    pub id: FunctionId,
    pub extra: &'a [u8],
    /// For each kind, the number of sites if it tracks values, and otherwise of counters.
    pub sizes: &'a [u32],
}

impl DataLayout {
    /// A function that has too few sizes gets zeros for the rest.
    pub fn new<'a>(
        kinds: &[CounterKind],
        functions: impl IntoIterator<Item = Option<FunctionLayout<'a>>>,
    ) -> Self {
        let mut layout = Self { kinds: kinds.into(), ..Self::default() };
        for (position, function) in functions.into_iter().enumerate() {
            layout.ids.push(function.map(|function| function.id));
            if let Some(FunctionLayout { extra, sizes, .. }) = function {
                layout.sizes.extend(sizes);
                layout.extras.extend((!extra.is_empty()).then(|| (position, extra.into())));
            }
            layout.sizes.resize(layout.ids.len() * kinds.len(), 0);
        }
        layout
    }

    /// The kinds of counter, which all its functions have alike. Empty if it has no function.
    pub fn kinds(&self) -> &[CounterKind] {
        &self.kinds
    }

    /// The functions in file order. `None` is a position without data.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Option<FunctionLayout<'_>>> + Clone {
        (0..self.ids.len()).map(|position| self.function(position))
    }

    pub fn function(&self, position: usize) -> Option<FunctionLayout<'_>> {
        let id = (*self.ids.get(position)?)?;
        Some(FunctionLayout { id, extra: self.extra(position), sizes: self.sizes(position) })
    }

    /// The record sizes of the function at `position`, or none if that is past the last.
    #[inline]
    pub fn sizes(&self, position: usize) -> &[u32] {
        let start = position.saturating_mul(self.kinds.len());
        self.sizes.get(start..start.saturating_add(self.kinds.len())).unwrap_or_default()
    }

    pub(crate) fn extra(&self, position: usize) -> &[u8] {
        self.extras.get(&position).map_or(&[], Vec::as_slice)
    }

    /// Whether it has each function of `other`, alike and at the same position.
    pub fn covers(&self, other: &Self) -> bool {
        let mut pairs = self.functions().zip(other.functions());
        self == other
            || (self.ids.len() == other.ids.len()
                && (self.kinds == other.kinds || other.kinds.is_empty())
                && pairs.all(|(ours, theirs)| theirs.is_none() || ours == theirs))
    }

    /// A copy that has the functions of `other` at the positions where this layout has none.
    pub fn filled_from(&self, other: &Self) -> Self {
        let kinds = if self.kinds.is_empty() { &other.kinds } else { &self.kinds };
        let theirs = other.functions().chain(std::iter::repeat(None));
        Self::new(kinds, self.functions().zip(theirs).map(|(ours, theirs)| ours.or(theirs)))
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        let of_extras: usize = self.extras.values().map(|extra| 64 + extra.len()).sum();
        (200 + size_of_val(&self.ids[..]) + size_of_val(&self.sizes[..]) + of_extras) as u64
    }
}
