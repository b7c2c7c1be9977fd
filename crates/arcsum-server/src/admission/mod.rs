//! Lets requests in, and gives them threads and memory in turn.

pub(crate) mod allocator;
pub(crate) mod body;
pub(crate) mod in_flight;
pub(crate) mod lanes;
pub(crate) mod work;
