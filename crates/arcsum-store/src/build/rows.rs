//! The memory that the rows of a list take.

use arcsum_api::{FunctionInfo, FunctionName, ObjectInfo};
use arcsum_profile::Catalog;

/// An overview shows at most this many rows. Their names are too few to be worth measuring first.
pub(super) const FEW_ROWS: usize = 128;

/// The size of a row without its text.
const ROW_BYTES: usize = 250;

/// A demangled name at its longest, with a symbol and two paths.
const LONG_NAME_BYTES: u64 = 8 << 10;

/// Text is in the rows, and up to twice over in the buffer that their JSON grows in.
pub(crate) const COPIES_OF_TEXT: u64 = 3;

pub(crate) trait Row {
    fn memory(&self) -> u64;
}

impl Row for FunctionInfo {
    fn memory(&self) -> u64 {
        let FunctionName { name, symbol, object, source, .. } = &self.function;
        (ROW_BYTES + name.len() + symbol.len() + object.len() + source.len()) as u64
    }
}

impl Row for ObjectInfo {
    fn memory(&self) -> u64 {
        (ROW_BYTES + self.path.len() + self.data_path.len()) as u64
    }
}

/// The memory for a copy of up to `most` of these rows, and for its JSON.
pub(crate) fn memory_to_copy(rows: &[impl Row], most: usize) -> u64 {
    let largest = rows.iter().map(Row::memory).max().unwrap_or(0);
    COPIES_OF_TEXT
        * rows.iter().map(Row::memory).sum::<u64>().min(largest.saturating_mul(most as u64))
}

/// The memory for the names of up to `most` of a catalog's functions, and for their JSON.
pub(crate) fn memory_for_names(catalog: &Catalog, most: usize) -> u64 {
    let at_longest = LONG_NAME_BYTES.saturating_mul(most as u64);
    COPIES_OF_TEXT
        * if most <= FEW_ROWS { at_longest } else { at_longest.min(catalog.bytes_of_names()) }
}
