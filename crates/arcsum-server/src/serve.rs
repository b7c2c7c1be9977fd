//! Listening, signals and shutdown.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use arcsum_api::{Code, Problem};
use arcsum_store::{Store, StoreOptions};
use axum::{Extension, Router};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::access::Access;
use crate::app::App;
use crate::budget::Budget;
use crate::extract::Peer;
use crate::metrics::Metrics;

const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(250);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);
const LINGER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerOptions {
    pub listen: SocketAddr,
    /// Access is by token if this file exists.
    pub tokens_file: PathBuf,
    /// Serve beyond loopback without tokens.
    pub no_auth: bool,
    /// `Host` names to answer to without tokens, beside the loopback ones.
    pub allowed_hosts: Vec<String>,
    /// A PEM certificate chain and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub max_in_flight_bytes: u64,
    /// The longest that headers may take, or a body may stall.
    pub body_timeout: Duration,
}

impl ServerOptions {
    pub fn new(tokens_file: PathBuf) -> Self {
        Self {
            listen: ([127, 0, 0, 1], 7420).into(),
            tokens_file,
            no_auth: false,
            allowed_hosts: Vec::new(),
            tls: None,
            max_in_flight_bytes: 640 << 20,
            body_timeout: Duration::from_secs(30),
        }
    }
}

/// A daemon that has its data directory and its port, and is not answering yet.
pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    signals: Signals,
    runtime: Runtime,
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
    reload: Signal,
}

impl Signals {
    fn listen() -> io::Result<Self> {
        // Handling SIGXFSZ turns a file size limit into an error, like a full disk.
        const SIGXFSZ: i32 = 25;
        drop(signal(SignalKind::from_raw(SIGXFSZ))?);
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            reload: signal(SignalKind::hangup())?,
        })
    }
}

impl Server {
    pub fn bind(options: ServerOptions, store: StoreOptions) -> Result<Self, Problem> {
        let ServerOptions { listen, no_auth, .. } = options;
        let access = Access::new(options.tokens_file, no_auth, options.allowed_hosts)?;
        if !access.has_tokens() && !no_auth && !listen.ip().is_loopback() {
            let hint = "make a token with `arcsum token`, or give --no-auth if everyone on the network may write and delete";
            return Err(Problem::new(
                Code::Failed,
                format!("without tokens arcsum serves only loopback, not {listen}"),
                hint,
            ));
        }
        if access.has_tokens() && no_auth {
            return Err(Problem::new(
                Code::Failed,
                "--no-auth was given, but there is a tokens file",
                "remove one or the other",
            ));
        }
        let tls = options
            .tls
            .map(|(certificate, key)| crate::tls::acceptor(&certificate, &key))
            .transpose()?;
        let cannot_start = |error| {
            Problem::new(
                Code::Failed,
                format!("the daemon cannot start: {error}"),
                "check the process's limits",
            )
        };
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .max_blocking_threads(128)
            .enable_all()
            .build()
            .map_err(cannot_start)?;
        let signals = runtime.block_on(async { Signals::listen() }).map_err(cannot_start)?;
        let store = Arc::new(Store::open(store)?);
        let bound = runtime
            .block_on(TcpListener::bind(listen))
            .and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.map_err(|error| {
            store.close();
            Problem::new(
                Code::Failed,
                format!("cannot listen on {listen}: {error}"),
                "choose another address with --listen",
            )
        })?;
        let app = App {
            store,
            access,
            budget: Arc::new(Budget::new(options.max_in_flight_bytes)),
            metrics: Metrics::new(),
            // A longer one would overflow the clock.
            body_timeout: options.body_timeout.min(Duration::from_secs(365 * 86_400)),
            scheme: if tls.is_some() { "https" } else { "http" },
        };
        Ok(Self { app: Arc::new(app), listener, address, tls, signals, runtime })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", self.app.scheme, self.address)
    }

    pub fn has_tokens(&self) -> bool {
        self.app.access.has_tokens()
    }

    /// Serves until SIGTERM or SIGINT, lets the requests in progress finish, and saves the state.
    pub fn run(self) {
        let Self { app, listener, tls, signals, runtime, .. } = self;
        let (keep_maintaining, stopped) = mpsc::channel::<()>();
        let store = &*app.store;
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while stopped.recv_timeout(MAINTENANCE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    store.maintain();
                }
            });
            runtime.block_on(accept(app.clone(), listener, tls, signals));
            drop(keep_maintaining);
            runtime.shutdown_timeout(SHUTDOWN_GRACE);
        });
        store.close();
        tracing::info!("stopped");
    }
}

async fn accept(
    app: Arc<App>,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    mut signals: Signals,
) {
    let router = crate::routes::router(app.clone());
    let (stop, stopping) = watch::channel(());
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = signals.terminate.recv() => break,
            _ = signals.interrupt.recv() => break,
            _ = signals.reload.recv() => {
                app.access.reload();
                continue;
            }
        };
        let Ok((stream, peer)) =
            accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection"))
        else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let connection = Connection {
            router: router.clone(),
            peer: Peer(peer),
            patience: app.body_timeout,
            stopping: stopping.clone(),
        };
        match tls.clone() {
            None => tokio::spawn(connection.serve(stream)),
            Some(tls) => tokio::spawn(async move {
                match timeout(connection.patience, tls.accept(stream)).await {
                    Ok(Ok(stream)) => connection.serve(stream).await,
                    _ => tracing::debug!(%peer, "a TLS handshake failed"),
                }
            }),
        };
    }
    tracing::info!("stopping");
    drop((listener, stopping));
    stop.send_replace(());
    if timeout(SHUTDOWN_GRACE, stop.closed()).await.is_err() {
        tracing::warn!("some requests did not finish in time");
    }
}

struct Connection {
    router: Router,
    peer: Peer,
    patience: Duration,
    stopping: watch::Receiver<()>,
}

impl Connection {
    async fn serve(mut self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service =
            TowerToHyperService::new(tower_layer::Layer::layer(&Extension(self.peer), self.router));
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(self.patience).half_close(true);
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
