//! End-to-end tests: the real binary, over HTTP, with the system's GCC and the committed fixtures.
//! Those marked `ignore` need more than that, and `.ci/run` runs them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::zombie_processes)]

mod access;
mod carrying;
mod cumulative;
mod durability;
mod health;
mod identity;
mod limits;
mod main_loop;
mod offline;
mod operations;
mod packaging;
mod pages;
mod postgres;
mod pulling;
mod refusals;
mod retention;
mod running;
mod selection;
mod support;
mod third_parties;
