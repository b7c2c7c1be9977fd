//! What the command line and the daemon's settings file may say.

pub(crate) mod cli;
pub(crate) mod config;
pub(crate) mod connection;
pub(crate) mod interval;
pub(crate) mod min_match;
pub(crate) mod pooling;
pub(crate) mod readiness;
pub(crate) mod selecting;
pub(crate) mod spool;
