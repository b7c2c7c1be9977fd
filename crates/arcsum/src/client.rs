//! The HTTP client. Every write that it retries carries an id or is harmless to repeat.

use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use arcsum_api::{BuildName, Code, Problem, UploadId};
use backon::{BackoffBuilder, ExponentialBuilder};
use clap::Args;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use ureq::http::header::{AUTHORIZATION, CONTENT_LENGTH, EXPECT, RETRY_AFTER};
use ureq::http::{Method, Request, Response, Uri};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body, SendBody};

use crate::Result;
use crate::console::{Console, failed, failed_at};

const DEFAULT_RETRIES: usize = 7;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Above this size, the server gets to refuse a body before it is sent.
const ASK_FIRST_BYTES: usize = 1 << 20;

#[derive(Args, Clone)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// The daemon's URL. A token, if it needs one, goes in ARCSUM_TOKEN
    #[arg(long, global = true, env = "ARCSUM_SERVER", default_value = "http://127.0.0.1:7420", value_name = "URL", value_parser = server_url)]
    server: String,
    /// Trust this PEM certificate authority instead of the system's
    #[arg(long, global = true, env = "ARCSUM_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Tries after the first, while the server is away or busy [default: 7; 2 for run]
    #[arg(long, global = true, env = "ARCSUM_RETRIES", value_name = "N")]
    retries: Option<usize>,
    /// How long to wait for an answer [default: 1h; 30s for run]
    #[arg(long, global = true, env = "ARCSUM_TIMEOUT", value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

fn server_url(text: &str) -> std::result::Result<String, String> {
    let url = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    match url.parse::<Uri>() {
        Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none() => {
            Ok(url.trim_end_matches('/').to_owned())
        }
        _ => Err("expected a URL such as http://127.0.0.1:7420".into()),
    }
}

impl Connection {
    /// For a caller with a spool to fall back on.
    pub(crate) fn impatient(&self) -> Self {
        Self {
            retries: self.retries.or(Some(2)),
            timeout: self.timeout.or(Some(Duration::from_secs(30))),
            ..self.clone()
        }
    }

    pub(crate) fn client(&self, console: Console) -> Result<Client> {
        let timeout = Some(self.timeout.unwrap_or(Duration::from_secs(3600)));
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("arcsum/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(timeout.min(Some(Duration::from_secs(10))))
            .timeout_send_body(timeout)
            .timeout_recv_response(timeout);
        let host = self.server.parse::<Uri>().ok().and_then(|uri| uri.host().map(str::to_owned));
        if matches!(host.as_deref(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            config = config.proxy(None);
        }
        if self.server.starts_with("https") {
            config =
                config.tls_config(TlsConfig::builder().root_certs(self.authorities()?).build());
        }
        let token = std::env::var("ARCSUM_TOKEN")
            .ok()
            .map(|token| token.trim().to_owned())
            .filter(|token| !token.is_empty());
        Ok(Client {
            agent: config.build().into(),
            server: self.server.clone(),
            token,
            retries: self.retries.unwrap_or(DEFAULT_RETRIES),
            console,
        })
    }

    fn authorities(&self) -> Result<RootCerts> {
        let Some(path) = &self.ca_cert else {
            let system: Vec<_> = rustls_native_certs::load_native_certs()
                .certs
                .iter()
                .map(|der| Certificate::from_der(der).to_owned())
                .collect();
            return Ok(if system.is_empty() { RootCerts::WebPki } else { system.into() });
        };
        let pem = fs::read(path).map_err(failed_at("read", path))?;
        let certificate = |item| {
            if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None }
        };
        match ureq::tls::parse_pem(&pem).filter_map(certificate).collect::<Vec<_>>() {
            none if none.is_empty() => Err(failed_at("use", path)("it holds no PEM certificate")),
            all => Ok(all.into()),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    agent: Agent,
    pub(crate) server: String,
    token: Option<String>,
    retries: usize,
    console: Console,
}

pub(crate) fn build_route(build: &BuildName, rest: impl std::fmt::Display) -> String {
    format!("/v1/builds/{build}{rest}")
}

pub(crate) fn upload_route(build: &BuildName, id: &UploadId) -> String {
    build_route(
        build,
        format_args!("/uploads/{}", utf8_percent_encode(id.as_str(), NON_ALPHANUMERIC)),
    )
}

/// Whether the same request may succeed later.
pub(crate) fn is_passing(problem: &Problem) -> bool {
    matches!(problem.status, 408 | 503)
}

/// A failed try, and how long the server asked us to wait.
struct Setback(Problem, Option<Duration>);

impl Client {
    pub(crate) fn without_retries(&self) -> Self {
        Self { retries: 0, ..self.clone() }
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.json(Method::GET, route, &[])
    }

    pub(crate) fn post<T: DeserializeOwned>(&self, route: &str, body: &[u8]) -> Result<T> {
        self.json(Method::POST, route, body)
    }

    pub(crate) fn delete<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.json(Method::DELETE, route, &[])
    }

    pub(crate) fn json<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: &[u8],
    ) -> Result<T> {
        self.decode(&self.fetch(method, route, body)?.1)
    }

    pub(crate) fn decode<T: DeserializeOwned>(&self, answer: &[u8]) -> Result<T> {
        serde_json::from_slice(answer)
            .map_err(|error| self.not_arcsum(format_args!("something unexpected ({error})")))
    }

    /// The status and the whole body.
    pub(crate) fn fetch(&self, method: Method, route: &str, body: &[u8]) -> Result<(u16, Vec<u8>)> {
        self.retrying(|| {
            let sending = self.console.transferring("sending", body.len() as u64);
            let mut reader = sending.wrap_read(body);
            let mut response = self.send(
                &method,
                route,
                (method == Method::POST).then_some((&mut reader, Some(body.len() as u64))),
            )?;
            sending.finish_and_clear();
            let receiving = self
                .console
                .transferring("receiving", response.body().content_length().unwrap_or(0));
            let mut answer = Vec::new();
            receiving
                .wrap_read(response.body_mut().as_reader())
                .read_to_end(&mut answer)
                .map_err(|error| Setback(self.unreachable(error), None))?;
            Ok((response.status().as_u16(), answer))
        })
    }

    /// For a body too large to hold. Only getting started is retried.
    pub(crate) fn download(&self, route: &str) -> Result<impl Read + use<>> {
        self.retrying(|| self.send(&Method::GET, route, None))
            .map(|response| response.into_body().into_reader())
    }

    /// For a body that can be read only once, so there are no retries.
    pub(crate) fn post_stream<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &mut dyn Read,
    ) -> Result<T> {
        let mut response =
            self.send(&Method::POST, route, Some((body, None))).map_err(|setback| setback.0)?;
        self.decode(&response.body_mut().read_to_vec().map_err(|error| self.unreachable(error))?)
    }

    fn retrying<T>(
        &self,
        mut attempt: impl FnMut() -> std::result::Result<T, Setback>,
    ) -> Result<T> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(3));
        let mut waits = backoff.with_jitter().with_max_times(self.retries).build();
        loop {
            let Setback(problem, asked) = match attempt() {
                Ok(value) => return Ok(value),
                Err(setback) => setback,
            };
            let Some(wait) = waits.next().filter(|_| is_passing(&problem)) else {
                return Err(problem);
            };
            let wait = wait.max(asked.unwrap_or_default().min(LONGEST_WAIT));
            self.console
                .hint(format_args!("{problem}; trying again in {:.1} s", wait.as_secs_f64()));
            std::thread::sleep(wait);
        }
    }

    fn send(
        &self,
        method: &Method,
        route: &str,
        body: Option<(&mut dyn Read, Option<u64>)>,
    ) -> std::result::Result<Response<Body>, Setback> {
        let mut request = Request::builder().method(method).uri(format!("{}{route}", self.server));
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        let sent = match body {
            None => request.body(()).map(|request| self.agent.run(request)),
            Some((reader, length)) => {
                if let Some(length) = length {
                    request = request.header(CONTENT_LENGTH, length);
                }
                if length.is_none_or(|length| length > ASK_FIRST_BYTES as u64) {
                    request = request.header(EXPECT, "100-continue");
                }
                request.body(SendBody::from_reader(reader)).map(|request| self.agent.run(request))
            }
        };
        let sent = sent.map_err(|error| Setback(failed("make the request")(error), None))?;
        let mut response = sent.map_err(|error| Setback(self.transport_problem(error), None))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let asked = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
        let own = serde_json::from_reader(io::BufReader::new(response.body_mut().as_reader()));
        // Anything else comes from a proxy, or from a server that is not arcsum.
        let problem = own.unwrap_or_else(|_| match status.as_u16() {
            408 | 429 | 502..=504 => self.unreachable(format_args!("the answer was {status}")),
            413 => Problem::new(
                Code::LimitExceeded,
                format!("{} answered {status}", self.server),
                "raise the body size limit of the proxy",
            ),
            _ => self.not_arcsum(status),
        });
        Err(Setback(problem, asked))
    }

    fn transport_problem(&self, error: ureq::Error) -> Problem {
        let is_tls = matches!(&error, ureq::Error::Rustls(_) | ureq::Error::Tls(_))
            || matches!(&error, ureq::Error::Io(io) if io.kind() == io::ErrorKind::InvalidData);
        if !is_tls {
            return self.unreachable(error);
        }
        let hint = "check that the server speaks TLS under that name; for a private authority, give --ca-cert FILE";
        Problem::new(Code::Failed, format!("TLS with {} failed: {error}", self.server), hint)
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Problem {
        let hint =
            "start the daemon with `arcsum serve`, or name another with --server or ARCSUM_SERVER";
        Problem::new(
            Code::Unreachable,
            format!(
                "cannot reach {}: {}",
                self.server,
                cause.to_string().trim_start_matches("io: ")
            ),
            hint,
        )
    }

    fn not_arcsum(&self, answer: impl std::fmt::Display) -> Problem {
        Problem::new(
            Code::Failed,
            format!("{} answered {answer}", self.server),
            "check that --server or ARCSUM_SERVER names an arcsum daemon",
        )
    }
}
