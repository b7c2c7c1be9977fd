//! Connections and TLS.

pub(crate) mod connection;
pub(crate) mod socket;
pub(crate) mod sockets;
pub(crate) mod tls;
