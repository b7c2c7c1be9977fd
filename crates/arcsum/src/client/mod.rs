//! The HTTP client. Every write that it retries carries an id or is harmless to repeat.

mod exchange;
mod requests;
mod settings;
mod transport;

pub(crate) use self::exchange::Body;
pub(crate) use self::requests::{Client, build_route, upload_route};
pub(crate) use self::settings::Settings;
pub(crate) use self::transport::Request;
