//! arcsum's HTTP API and pages, over a [`arcsum_store::Store`].
//!
//! Handlers only move bytes and check access. Unpacking, validating and merging run on blocking
//! threads, never on the async workers.

mod access;
mod app;
mod body;
mod extract;
mod gate;
mod metrics;
mod pages;
mod reply;
mod routes;
mod serve;
mod tls;
mod tokens;

pub use serve::{Server, ServerOptions};
pub use tokens::{NewToken, Scope, add_token};
