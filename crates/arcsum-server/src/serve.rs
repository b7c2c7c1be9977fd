//! Listening, signals and shutdown.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arcsum_api::{Code, Problem};
use arcsum_store::{Store, StoreOptions};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep, timeout};

use crate::admission::in_flight::InFlight;
use crate::admission::lanes::Lanes;
use crate::app::App;
use crate::auth::access::Access;
use crate::metrics::Metrics;
use crate::net::connection::Connection;
use crate::net::socket::Socket;
use crate::net::sockets::{Sockets, most_connections};
use crate::net::tls::Tls;

const MAINTENANCE_INTERVAL: Duration = Duration::from_millis(250);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

/// The time allowed for maintenance to end, and again for saving the state. It is limited because a
/// database may have frozen.
const CLOSING_GRACE: Duration = Duration::from_secs(5);

/// Maintenance, probes and closing use these threads, which are outside the lanes.
const SPARE_THREADS: usize = 8;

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
    /// The limit for all bodies together. They also count against the store's `max_memory`.
    pub max_in_flight_bytes: u64,
    /// The longest that headers may take, or a body may stall in either direction.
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
            max_in_flight_bytes: u64::MAX,
            body_timeout: Duration::from_secs(30),
        }
    }
}

/// A daemon that has its data directory and its port, and is not answering yet.
pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
    signals: Signals,
    sockets: Sockets,
    runtime: Runtime,
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
    reload: Signal,
}

impl Signals {
    /// Handles SIGXFSZ and SIGHUP, which would otherwise end the process while the store opens.
    fn disarm() -> io::Result<Signal> {
        // Handling SIGXFSZ turns a file size limit into an error, like a full disk.
        const SIGXFSZ: i32 = 25;
        drop(signal(SignalKind::from_raw(SIGXFSZ))?);
        signal(SignalKind::hangup())
    }

    /// Until this is called, SIGTERM and SIGINT end the process at once, even if the start is
    /// stuck.
    fn listen(reload: Signal) -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            reload,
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
        let tls = options.tls.map(|(certificate, key)| Tls::new(&certificate, &key)).transpose()?;
        let cannot_start = |error| {
            Problem::new(
                Code::Failed,
                format!("the daemon cannot start: {error}"),
                "check the process's limits",
            )
        };
        crate::admission::allocator::fit_arenas_to(store.max_memory);
        // A quarter of the connections is never busy, and so can give way to a health check.
        let most_connections = most_connections(store.max_memory);
        let lanes = Lanes::new(most_connections / 4 * 3);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .max_blocking_threads(lanes.most_threads() + SPARE_THREADS)
            .enable_all()
            .build()
            .map_err(cannot_start)?;
        let reload = runtime.block_on(async { Signals::disarm() }).map_err(cannot_start)?;
        let store = Arc::new(Store::open(store)?);
        let signals = runtime.block_on(async { Signals::listen(reload) }).map_err(cannot_start)?;
        let bound = runtime
            .block_on(async { listen_on(listen) })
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
            in_flight: Arc::new(InFlight::new(options.max_in_flight_bytes)),
            lanes,
            probing: Arc::default(),
            metrics: Metrics::new(),
            // A timeout of more than a year could overflow the clock.
            body_timeout: options.body_timeout.min(Duration::from_secs(365 * 86_400)),
            scheme: if tls.is_some() { "https" } else { "http" },
        };
        Ok(Self {
            app: Arc::new(app),
            listener,
            address,
            tls,
            signals,
            sockets: Sockets::new(most_connections),
            runtime,
        })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", self.app.scheme, self.address)
    }

    pub fn has_tokens(&self) -> bool {
        self.app.access.has_tokens()
    }

    /// Serves until SIGTERM or SIGINT, lets the requests in progress finish, and saves the state.
    pub fn run(self) {
        let Self { app, listener, tls, signals, sockets, runtime, .. } = self;
        runtime.block_on(async {
            let (stop, stopping) = watch::channel(());
            // There are two maintenance tasks, so that checkpoints go on during a compaction.
            let maintenance: JoinSet<_> =
                (0..2).map(|_| maintain(app.clone(), stopping.clone())).collect();
            accept(app.clone(), listener, tls, signals, sockets).await;
            drop(stop);
            let _ = timeout(CLOSING_GRACE, maintenance.join_all()).await;
            let closed = app.on_thread(|store| {
                store.close();
                Ok(())
            });
            if timeout(CLOSING_GRACE, closed).await.is_err() {
                tracing::warn!("the state was not saved in time, which will slow the next start");
            }
        });
        runtime.shutdown_background();
        tracing::info!("stopped");
    }
}

/// A burst of runners overflows the usual backlog, and each that it drops waits a second.
fn listen_on(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

async fn maintain(app: Arc<App>, mut stopping: watch::Receiver<()>) {
    while timeout(MAINTENANCE_INTERVAL, stopping.changed()).await.is_err() {
        let round = app.on_thread(|store| {
            store.maintain();
            Ok(())
        });
        let _ = round.await;
    }
}

async fn accept(
    app: Arc<App>,
    listener: TcpListener,
    tls: Option<Tls>,
    mut signals: Signals,
    mut sockets: Sockets,
) {
    let (router, patience) = (crate::routes::router(app.clone()), app.body_timeout);
    let (stop, stopping) = watch::channel(());
    let mut sweep =
        interval((patience / 4).clamp(Duration::from_millis(50), Duration::from_secs(1)));
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    let socket = Arc::new(Socket::new(stream, peer, patience));
                    sockets.add(&socket);
                    let (router, tls, stopping) = (router.clone(), tls.clone(), stopping.clone());
                    tokio::spawn(Connection { socket, router, tls, patience, stopping }.serve());
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(20)).await;
                }
            },
            _ = sweep.tick() => sockets.close_overdue(patience),
            _ = signals.reload.recv() => app.access.reload(),
            _ = signals.terminate.recv() => break,
            _ = signals.interrupt.recv() => break,
        }
    }
    tracing::info!("stopping");
    drop((listener, stopping));
    stop.send_replace(());
    if timeout(SHUTDOWN_GRACE, stop.closed()).await.is_err() {
        tracing::warn!("some requests did not finish in time");
    }
}
