//! Requests with retries, and their answers as JSON.

use std::fmt::Display;
use std::rc::Rc;
use std::time::Duration;

use arcsum_api::{BuildName, Code, UploadId};
use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

use super::transport::{Answer, FailedTry, Request, Transport};
use crate::{Event, Events, Result};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub fn build_route(build: &BuildName, rest: impl Display) -> String {
    format!("/v1/builds/{build}{rest}")
}

pub fn upload_route(build: &BuildName, id: &UploadId) -> String {
    let id = utf8_percent_encode(id.as_str(), NON_ALPHANUMERIC);
    build_route(build, format_args!("/uploads/{id}"))
}

#[derive(Clone)]
pub struct Client {
    transport: Rc<Transport>,
    retries: usize,
    events: Events,
}

impl Client {
    pub(super) fn new(transport: Transport, retries: usize, events: Events) -> Self {
        Self { transport: transport.into(), retries, events }
    }

    pub fn server(&self) -> &str {
        &self.transport.server
    }

    pub fn without_retries(&self) -> Self {
        Self { retries: 0, ..self.clone() }
    }

    /// Fails unless the daemon can reach and write its journals.
    pub fn check_ready(&self) -> Result<()> {
        match self.send(Request::get("/readyz"))?.body.as_slice() {
            b"ok\n" => Ok(()),
            _ => Err(self.transport.not_arcsum("something unexpected")),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.json(Request::get(route))
    }

    pub fn post<T: DeserializeOwned>(&self, route: &str, body: Bytes) -> Result<T> {
        self.json(Request::post(route, body))
    }

    pub fn delete<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.json(Request::delete(route))
    }

    pub fn json<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.decode(&self.send(request)?.body)
    }

    pub fn decode<T: DeserializeOwned>(&self, answer: &[u8]) -> Result<T> {
        serde_json::from_slice(answer).map_err(|error| {
            self.transport.not_arcsum(format_args!("something unexpected ({error})"))
        })
    }

    /// Tries again while the server is away or busy, unless a pipe has been read or written.
    pub fn send(&self, mut request: Request) -> Result<Answer> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(3));
        let mut waits = backoff.with_jitter().with_max_times(self.retries).build();
        let mut may_have_arrived = false;
        loop {
            let FailedTry { mut problem, retry_after, can_be_repeated } =
                match self.transport.try_once(&mut request) {
                    Ok(answer) => return Ok(answer),
                    Err(failed) => *failed,
                };
            if may_have_arrived && problem.code == Code::BuildExists {
                problem.hint = format!(
                    "an earlier try, whose answer was lost, may have created it; otherwise {}",
                    problem.hint
                );
            }
            may_have_arrived |= problem.code == Code::Unreachable;
            let is_passing = matches!(problem.status, 408 | 503);
            let Some(wait) =
                waits.next().filter(|_| is_passing && can_be_repeated && request.body.rewind())
            else {
                return Err(problem);
            };
            let wait = wait.max(retry_after.unwrap_or_default().min(LONGEST_WAIT));
            self.events.tell(Event::Retrying { problem: &problem, wait });
            std::thread::sleep(wait);
        }
    }
}
