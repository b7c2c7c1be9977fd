//! Lets requests in, and gives them threads and memory in turn.
//!
//! The store never waits for memory. It estimates what a step will take before it starts. If that
//! does not fit, it gives up caches and unloads builds (`build/room.rs`), and if it still does not,
//! fails with `busy` having changed nothing. The server does the waiting, on no thread, and repeats
//! the call. It shares threads out by project, and within that gives each build its own *lanes*, a
//! few threads for each kind of work. Memory is shared out by size rather than by client, because
//! behind a proxy all clients look alike. `docs/operations.md` has the rules.
//!
//! Three quarters of the connections may have a request in progress, five eighths for one project,
//! and half for one build. A body that has partly arrived waits only a second. A request that has
//! waited a second is dropped if its client has closed its side of the connection.

pub(crate) mod allocator;
pub(crate) mod body;
pub(crate) mod in_flight;
pub(crate) mod lanes;
pub(crate) mod work;
