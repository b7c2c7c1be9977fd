//! What a person reads in the terminal.

pub(crate) mod console;
pub(crate) mod coverage_table;
pub(crate) mod events;
pub(crate) mod help;
pub(crate) mod status;
