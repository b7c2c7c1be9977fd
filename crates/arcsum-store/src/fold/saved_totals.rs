//! Totals of all uploads that count, saved along the journal. A fold to an earlier position, or after
//! a drop, starts from the nearest that still holds, and so gives the bytes of a whole fold.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::replay::Replay;
use super::totals::Totals;
use crate::cache::LargeValues;
use crate::error::Result;
use crate::index::Base;
use crate::schema::short_hash;

/// The journal is cut into at most this many stretches, and totals are saved once in each.
const MOST_STRETCHES: u64 = 64;

/// Fewer records than this fold about as fast as totals are saved.
pub(crate) const SHORTEST_STRETCH: u64 = 256;

/// The name of saved totals. They hold for any fold that has the same uploads dropped up to their
/// position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    position: u64,
    /// A hash of the dropped uploads' positions.
    drops: u128,
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let (position, drops) = text.split_once('-')?;
        Some(Self {
            position: position.parse().ok()?,
            drops: u128::from_str_radix(drops, 16).ok()?,
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:x}", self.position, self.drops)
    }
}

#[derive(Serialize, Deserialize)]
struct Content {
    /// The fingerprint of the journal's record at the totals' position.
    fingerprint: u32,
    totals: Totals,
}

pub(crate) struct SavedTotals<'a> {
    /// The replay's filter must leave out only the dropped uploads.
    replay: Replay<'a>,
    values: LargeValues,
    stretch: u64,
}

impl<'a> SavedTotals<'a> {
    pub(crate) fn new(replay: Replay<'a>, values: LargeValues, head: u64) -> Self {
        Self {
            replay,
            values,
            stretch: (head.next_power_of_two() / MOST_STRETCHES).max(SHORTEST_STRETCH),
        }
    }

    /// Where a fold to `position` starts.
    pub(crate) fn start(&self, base: Option<Base>, position: u64) -> Result<Totals> {
        self.latest_within(0..=position)?.map_or_else(|| self.replay.start(base), Ok)
    }

    /// Saved totals that are far enough past `reached` to be worth loading, on the way to `position`.
    pub(crate) fn shortcut(&self, reached: u64, position: u64) -> Result<Option<Totals>> {
        let worthwhile = reached + SHORTEST_STRETCH / 4..=position;
        if worthwhile.is_empty() { Ok(None) } else { self.latest_within(worthwhile) }
    }

    fn latest_within(&self, positions: RangeInclusive<u64>) -> Result<Option<Totals>> {
        let names = self.names().into_keys().rev();
        for name in names.filter(|name| positions.contains(&name.position) && self.holds(*name)) {
            let Some(Content { fingerprint, totals }) = self.values.get(&name.to_string()) else {
                continue;
            };
            if fingerprint == self.replay.records.fingerprint(name.position)? {
                return Ok(Some(totals));
            }
            self.values.remove(&name.to_string());
        }
        Ok(None)
    }

    /// Folds up to `position`, and saves the totals at each stretch that it enters.
    pub(crate) fn advance(&self, totals: &mut Totals, position: u64) -> Result<()> {
        loop {
            let next_stretch = (totals.position + 1).next_multiple_of(self.stretch);
            self.replay.advance(totals, next_stretch.min(position))?;
            if next_stretch > position {
                return Ok(());
            }
            self.save_if_due(totals)?;
        }
    }

    /// Saves `totals` unless their stretch has valid ones from no later. Returns false if saving
    /// fails.
    pub(crate) fn save_if_due(&self, totals: &Totals) -> Result<bool> {
        let position = totals.position;
        let stretch_so_far = position - position % self.stretch..=position;
        let is_covered = |name: Name| stretch_so_far.contains(&name.position) && self.holds(name);
        if position >= self.stretch && !self.names().into_keys().any(is_covered) {
            let content = Content {
                fingerprint: self.replay.records.fingerprint(position)?,
                totals: totals.clone(),
            };
            let is_saved = self.values.put(&self.name_at(position).to_string(), &content);
            self.thin_out();
            return Ok(is_saved);
        }
        Ok(true)
    }

    /// Leaves two files in each stretch: the earliest totals that hold, and the last saved of those
    /// that do not. The latter serve a restore, or a read from before a drop.
    fn thin_out(&self) {
        let (mut stretches, written) = (BTreeMap::<_, Vec<_>>::new(), self.names());
        for &name in written.keys() {
            stretches.entry(name.position / self.stretch).or_default().push(name);
        }
        for names in stretches.into_values().filter(|names| names.len() > 1) {
            let (holding, mut others): (Vec<_>, Vec<_>) =
                names.into_iter().partition(|name| self.holds(*name));
            others.sort_by_key(|name| written[name]);
            others.pop();
            for name in holding.iter().skip(1).chain(&others) {
                self.values.remove(&name.to_string());
            }
        }
    }

    /// The names of the saved totals, each with the time when it was saved.
    fn names(&self) -> BTreeMap<Name, SystemTime> {
        self.values
            .list()
            .iter()
            .filter_map(|blob| Some((Name::parse(&blob.name)?, blob.written)))
            .collect()
    }

    fn name_at(&self, position: u64) -> Name {
        let dropped = self.replay.filter.dropped.range(..=position);
        let bytes: Vec<_> = dropped.flat_map(|upload| upload.to_le_bytes()).collect();
        Name { position, drops: u128::from_le_bytes(short_hash(blake3::hash(&bytes))) }
    }

    fn holds(&self, name: Name) -> bool {
        name == self.name_at(name.position)
    }
}
