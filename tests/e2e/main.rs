//! End-to-end tests: the real binary, over HTTP, with the system's GCC and the committed fixtures.
//! Those marked `ignore` need more than that, and `.ci/run` runs them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::zombie_processes)]

mod access;
mod attaching;
mod attempts;
mod auditing;
mod browser;
mod bundles;
mod carrying;
mod coverage;
mod cumulative;
mod damage;
mod durability;
mod finding;
mod health;
mod identity;
mod inferring;
mod interruptions;
mod leftovers;
mod limits;
mod live;
mod main_loop;
mod model;
mod network;
mod offline;
mod operations;
mod overload;
mod packaging;
mod pages;
mod pooling;
mod postgres;
mod postgres_options;
mod postgres_trouble;
mod pulling;
mod refusals;
mod retention;
mod retrying;
mod running;
mod selection;
mod spooling;
mod support;
mod third_parties;
mod untrusted;
mod upgrading;
mod verdict;
mod watching;
