//! Finds and reads notes and data files.

mod inputs;
mod lock;
mod pulled;

pub use self::inputs::{Inputs, Listed, Listing, ReadFile, SET_ASIDE, is_stdin, name_of, read_all};
pub use self::lock::read_locked;
pub use self::pulled::{Sendable, births, pulled_files};
