//! Writes results to the file system.

pub(crate) mod files;
pub(crate) mod placement;
pub(crate) mod profile;
pub(crate) mod site;
pub(crate) mod sources;
