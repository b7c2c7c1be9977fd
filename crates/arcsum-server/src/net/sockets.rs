//! The open connections. When there are too many, the one that has been idle longest gives way.

use std::sync::{Arc, Weak};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::net::socket::Socket;

/// So many file descriptors are left for journals, the state and the database.
const FILES_FOR_THE_STORE: u64 = 256;

/// The most that a connection buffers in each direction. It is outside the store's budget.
pub(crate) const BUFFER_BYTES: usize = 128 << 10;

/// Raises the limit on open files, and returns how many connections that limit and `memory` allow.
pub(crate) fn most_connections(memory: u64) -> usize {
    let files = getrlimit(Resource::Nofile);
    let raised = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let files = if raised.is_ok() { files.maximum } else { files.current }.unwrap_or(u64::MAX);
    let for_connections = files - FILES_FOR_THE_STORE.min(files / 2);
    let bearable = (memory / (2 * BUFFER_BYTES as u64)).max(1024);
    for_connections.min(bearable).min(1 << 20) as usize
}

pub(crate) struct Sockets {
    most: usize,
    /// This may still list sockets that have closed.
    open: Vec<Weak<Socket>>,
}

impl Sockets {
    pub(crate) fn new(most: usize) -> Self {
        Self { most, open: Vec::new() }
    }

    pub(crate) fn add(&mut self, socket: &Arc<Socket>) {
        if self.open.len() >= self.most {
            self.open.retain(|socket| socket.strong_count() > 0);
        }
        if self.open.len() >= self.most {
            let idle = self.open.iter().enumerate();
            let idle =
                idle.filter_map(|(place, socket)| Some((socket.upgrade()?.idle_since()?, place)));
            if let Some(socket) =
                idle.min().and_then(|(_, place)| self.open.swap_remove(place).upgrade())
            {
                socket.closing.notify_one();
            }
        }
        self.open.push(Arc::downgrade(socket));
    }

    /// Closes the connections that are idle too long, or whose headers take longer than `patience`.
    pub(crate) fn close_overdue(&mut self, patience: Duration) {
        self.open.retain(|socket| socket.strong_count() > 0);
        for socket in self.open.iter().filter_map(Weak::upgrade) {
            if socket.is_overdue(patience) {
                socket.closing.notify_one();
            }
        }
    }
}
