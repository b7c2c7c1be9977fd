//! Serves one connection, until it ends or is told to.

use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::net::socket::{Socket, SocketIo};
use crate::net::sockets::BUFFER_BYTES;
use crate::net::tls::Tls;

const LINGER: Duration = Duration::from_secs(2);

pub(crate) struct Connection {
    pub(crate) socket: Arc<Socket>,
    pub(crate) router: Router,
    pub(crate) tls: Option<Tls>,
    /// The longest that the TLS handshake may take.
    pub(crate) patience: Duration,
    pub(crate) stopping: watch::Receiver<()>,
}

impl Connection {
    pub(crate) async fn serve(self) {
        let socket = self.socket.clone();
        tokio::select! {
            () = self.shake_hands_and_answer() => {}
            () = socket.closing.notified() => {}
        }
    }

    async fn shake_hands_and_answer(mut self) {
        let stream = SocketIo(self.socket.clone());
        let Some(tls) = self.tls.take() else { return self.answer(stream).await };
        match timeout(self.patience, tls.accept(stream)).await {
            Ok(Ok(stream)) => {
                self.socket.become_idle();
                self.answer(stream).await;
            }
            _ => tracing::debug!(peer = %self.socket.peer, "a TLS handshake failed"),
        }
    }

    async fn answer(mut self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = TowerToHyperService::new(tower_layer::Layer::layer(
            &Extension(self.socket),
            self.router,
        ));
        let mut http = hyper::server::conn::http1::Builder::new();
        // Without `writev`, a download would be copied for each client.
        http.header_read_timeout(None).half_close(true).max_buf_size(BUFFER_BYTES).writev(true);
        {
            let mut connection =
                std::pin::pin!(http.serve_connection(TokioIo::new(&mut stream), service));
            tokio::select! {
                _ = connection.as_mut() => {}
                _ = self.stopping.changed() => {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            }
        }
        drop(self.stopping);
        // Closing on a body that is still coming would reset the connection, and the client would
        // never see why it was refused.
        let _ = timeout(LINGER, async {
            let _ = stream.shutdown().await;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        })
        .await;
    }
}
