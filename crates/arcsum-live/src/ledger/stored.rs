//! A ledger as it is kept between readings. Fields may be added, with defaults, and never changed.

use arcsum_format::DataFile;
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::row::Row;
use crate::counts::Counts;

#[derive(Default, Serialize, Deserialize)]
pub struct StoredLedger {
    objects: Vec<StoredRow>,
}

#[derive(Serialize, Deserialize)]
struct StoredRow {
    #[serde(with = "hex")]
    name: Vec<u8>,
    stamp: u32,
    module: usize,
    is_counted: bool,
    /// A data file, or nothing.
    #[serde(with = "hex")]
    level: Vec<u8>,
    was_dumped: bool,
    counted_arcs: Vec<i64>,
}

impl Ledger {
    pub fn to_stored(&self) -> StoredLedger {
        let stored = |row: &Row| {
            let (level, was_dumped) = match &row.in_memory {
                Some(memory) => (&memory.counts, memory.is_dumped),
                None => (&row.level, row.was_dumped),
            };
            StoredRow {
                name: row.name.clone(),
                stamp: row.stamp,
                module: row.module,
                is_counted: row.is_counted,
                level: level.as_ref().map(|level| level.to_bytes(0, 0)).unwrap_or_default(),
                was_dumped,
                counted_arcs: row.counted_arcs.clone(),
            }
        };
        StoredLedger { objects: self.rows.iter().map(stored).collect() }
    }

    /// `None` if it is damaged.
    pub fn from_stored(stored: StoredLedger) -> Option<Self> {
        let mut rows = Vec::new();
        for StoredRow { name, stamp, module, is_counted, level, was_dumped, counted_arcs } in
            stored.objects
        {
            let level = if level.is_empty() {
                None
            } else {
                Some(Counts::of_file(&DataFile::parse(level.into()).ok()?)?)
            };
            if counted_arcs.iter().any(|&count| count < 0) {
                return None;
            }
            rows.push(Row {
                name,
                stamp,
                module,
                is_counted,
                level,
                was_dumped,
                counted_arcs,
                in_memory: None,
            });
        }
        Some(Self { rows, known_gaps: 0 })
    }
}
