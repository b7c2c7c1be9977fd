#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod damage;
mod exact;
mod laws;
mod stacks;
mod stored;
mod support;
