//! A daemon on a free loopback port.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use ureq::http::{HeaderMap, Request};

pub(crate) struct Daemon {
    child: Child,
    log: PathBuf,
    pub(crate) url: String,
    pub(crate) banner: String,
}

pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Answer {
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The JSON of an answer that must have this status.
    #[track_caller]
    pub(crate) fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The problem of an answer that must have this status and code.
    #[track_caller]
    pub(crate) fn fails(&self, status: u16, code: &str) -> Value {
        let problem = self.is(status);
        assert_eq!(
            (problem["code"].as_str(), self.header("content-type")),
            (Some(code), "application/problem+json"),
            "{problem}"
        );
        problem
    }
}

impl Daemon {
    /// Does not wait for it to listen.
    pub(super) fn spawn(mut command: Command, log: PathBuf) -> Self {
        let child = command
            .stdout(Stdio::piped())
            .stderr(File::options().create(true).append(true).open(&log).unwrap())
            .spawn()
            .unwrap();
        Self { child, log, url: String::new(), banner: String::new() }
    }

    pub(crate) fn ready(self) -> Self {
        let log = self.log.clone();
        self.try_ready()
            .unwrap_or_else(|| panic!("the daemon did not start: {:?}", fs::read_to_string(log)))
    }

    /// `None` if it exits instead.
    pub(crate) fn try_ready(mut self) -> Option<Self> {
        let lines = BufReader::new(self.child.stdout.take().unwrap()).lines().take(2);
        self.banner = lines.map(Result::unwrap).collect::<Vec<_>>().join("\n");
        self.url = self.banner.split_whitespace().find(|word| word.starts_with("http"))?.into();
        Some(self)
    }

    pub(crate) fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn stop(mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.child.wait().unwrap()
    }

    /// `None` if there was no answer.
    pub(crate) fn try_request(
        url: &str,
        method: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Option<Answer> {
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        let agent = config.timeout_global(Some(Duration::from_secs(120))).build().new_agent();
        let request = headers
            .iter()
            .fold(Request::builder().method(method).uri(url), |request, (name, value)| {
                request.header(*name, *value)
            });
        let response = if method == "POST" {
            agent.run(request.body(body).unwrap())
        } else {
            agent.run(request.body(()).unwrap())
        };
        let (parts, mut body) = response.ok()?.into_parts();
        Some(Answer {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: body.with_config().limit(u64::MAX).read_to_vec().ok()?,
        })
    }

    pub(crate) fn request(
        &self,
        method: &str,
        route: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Answer {
        Self::try_request(&format!("{}{route}", self.url), method, headers, body)
            .unwrap_or_else(|| panic!("no answer: {}", self.log()))
    }

    /// Sends a request's head, and leaves the rest to the caller.
    pub(crate) fn begin(&self, method: &str, route: &str, length: usize) -> TcpStream {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        let head = format!(
            "{method} {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    /// The value of a metric without labels.
    pub(crate) fn metric(&self, name: &str) -> u64 {
        let (text, start) = (self.get("/metrics").text(), format!("arcsum_{name} "));
        text.lines().find_map(|line| line.strip_prefix(&start)).unwrap().parse().unwrap()
    }

    pub(crate) fn threads(&self) -> usize {
        fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap().count()
    }

    pub(crate) fn get(&self, route: &str) -> Answer {
        self.request("GET", route, &[], &[])
    }

    pub(crate) fn post(&self, route: &str, body: &[u8]) -> Answer {
        self.request("POST", route, &[], body)
    }
}

/// Dropping a daemon is `kill -9`.
impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The first line of the answer. Empty if the connection ends first.
pub(crate) fn status_line(stream: &TcpStream) -> String {
    BufReader::new(stream).lines().next().and_then(Result::ok).unwrap_or_default()
}
