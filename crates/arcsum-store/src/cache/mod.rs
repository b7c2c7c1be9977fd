//! Caches what is derived from the journals. Any failure here is just a miss.

mod database;
mod files;
mod large;
mod value;

pub(crate) use self::database::{Cache, Key, Update};
pub(crate) use self::large::LargeValues;
