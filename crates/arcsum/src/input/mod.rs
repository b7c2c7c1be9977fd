//! Reads what the user names: build trees, sources, objects and patches.

pub(crate) mod build_tree;
pub(crate) mod counted;
pub(crate) mod dumps;
pub(crate) mod git_diff;
pub(crate) mod named;
pub(crate) mod object_file;
pub(crate) mod old_builds;
pub(crate) mod receipts;
pub(crate) mod reporting;
pub(crate) mod settings;
pub(crate) mod source_tree;
