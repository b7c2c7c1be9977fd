//! The HTTP client. Every write that it retries carries an id or is harmless to repeat.

mod exchange;
mod requests;
mod settings;
mod transport;

pub use self::exchange::Body;
pub use self::requests::{Client, build_route, upload_route};
pub use self::settings::Settings;
pub use self::transport::Request;
