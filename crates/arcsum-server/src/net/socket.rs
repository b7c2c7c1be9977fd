//! A client's TCP connection, which knows how long it has been idle and whether the client is there.

use std::io::{self, IoSlice};
use std::net::{Shutdown, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Notify;

/// Load balancers count on an idle connection for 60 seconds, so this must be longer.
const LONGEST_IDLE: Duration = Duration::from_secs(120);

/// Some clients close their side once they have sent a request, and that looks like leaving. So
/// only a request that has waited this long is let go.
const WAIT_BEFORE_CHECKING: Duration = Duration::from_secs(1);

pub(crate) struct Socket {
    stream: TcpStream,
    pub(crate) peer: SocketAddr,
    phase: Mutex<Phase>,
    pub(crate) closing: Notify,
}

#[derive(Clone, Copy)]
enum Phase {
    /// No request has begun since the last byte was written, at this time.
    Idle(Instant),
    /// A request's headers are coming in, and their first byte was read at this time.
    Headers(Instant),
    Request(Instant),
}

impl Socket {
    /// The kernel ends the connection if the client takes none of its answer for `patience`.
    pub(crate) fn new(stream: TcpStream, peer: SocketAddr, patience: Duration) -> Self {
        let _ = stream.set_nodelay(true);
        let _ = SockRef::from(&stream).set_tcp_user_timeout(Some(patience.min(LONGEST_IDLE)));
        Self {
            stream,
            peer,
            phase: Mutex::new(Phase::Idle(Instant::now())),
            closing: Notify::new(),
        }
    }

    pub(crate) fn begin_request(&self) {
        *self.phase.lock() = Phase::Request(Instant::now());
    }

    pub(crate) fn become_idle(&self) {
        *self.phase.lock() = Phase::Idle(Instant::now());
    }

    /// When the connection last began to wait for a request or its headers. `None` during a
    /// request.
    pub(crate) fn idle_since(&self) -> Option<Instant> {
        match *self.phase.lock() {
            Phase::Idle(since) | Phase::Headers(since) => Some(since),
            Phase::Request(_) => None,
        }
    }

    /// Whether it has been idle too long, or a request's headers have taken longer than `patience`.
    pub(crate) fn is_overdue(&self, patience: Duration) -> bool {
        match *self.phase.lock() {
            Phase::Idle(since) => since.elapsed() > LONGEST_IDLE.max(patience),
            Phase::Headers(since) => since.elapsed() > patience,
            Phase::Request(_) => false,
        }
    }

    pub(crate) fn is_gone(&self) -> bool {
        let has_waited = matches!(*self.phase.lock(), Phase::Request(since) if since.elapsed() >= WAIT_BEFORE_CHECKING);
        let state = || self.stream.ready(Interest::READABLE).now_or_never();
        has_waited
            && state().is_some_and(|state| state.map_or(true, |state| state.is_read_closed()))
    }

    pub(crate) async fn gone(&self) {
        // Nothing reads during a request, so there is no event to wait for.
        while !self.is_gone() {
            tokio::time::sleep(WAIT_BEFORE_CHECKING / 4).await;
        }
    }

    fn poll_write(
        &self,
        context: &mut Context<'_>,
        write: impl Fn(&TcpStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.stream.poll_write_ready(context))?;
            match write(&self.stream) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => {
                    if self.idle_since().is_some() {
                        self.become_idle();
                    }
                    return Poll::Ready(written);
                }
            }
        }
    }
}

/// Reads and writes a shared [`Socket`], and keeps its phase up to date.
pub(crate) struct SocketIo(pub(crate) Arc<Socket>);

impl AsyncRead for SocketIo {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.0.stream.poll_read_ready(context))?;
            match self.0.stream.try_read_buf(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => {
                    let mut phase = self.0.phase.lock();
                    if let Phase::Idle(_) = *phase {
                        *phase = Phase::Headers(Instant::now());
                    }
                    return Poll::Ready(read.map(drop));
                }
            }
        }
    }
}

impl AsyncWrite for SocketIo {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_write(context, |stream| stream.try_write(bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_write(context, |stream| stream.try_write_vectored(parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(SockRef::from(&self.0.stream).shutdown(Shutdown::Write))
    }
}
