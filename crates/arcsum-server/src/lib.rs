//! arcsum's HTTP API and pages, over a [`arcsum_store::Store`].
//!
//! Handlers only move bytes and check access. Unpacking, validating and merging run on blocking
//! threads, never on the async workers, and a request that waits for its turn holds no thread.
//!
//! ```
//! use std::io::{Read, Write};
//!
//! use arcsum_server::{Server, ServerOptions};
//! use arcsum_store::StoreOptions;
//!
//! let data = tempfile::tempdir()?;
//! let mut options = ServerOptions::new(data.path().join("tokens.toml"));
//! options.listen = "127.0.0.1:0".parse()?;
//! let server = Server::bind(options, StoreOptions::new(data.path().into()))?;
//! let address = server.url().replace("http://", "");
//! std::thread::spawn(move || server.run());
//!
//! let mut connection = std::net::TcpStream::connect(address)?;
//! connection.write_all(b"GET /readyz HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
//! let mut answer = String::new();
//! connection.read_to_string(&mut answer)?;
//! assert!(answer.starts_with("HTTP/1.0 200"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod admission;
mod app;
mod auth;
mod extract;
mod gate;
mod metrics;
mod net;
mod pages;
mod reply;
mod routes;
mod serve;

pub use auth::tokens::{NewToken, Scope, add_token};
pub use serve::{Server, ServerOptions};
