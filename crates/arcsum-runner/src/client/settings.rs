//! How to reach the daemon.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::requests::Client;
use super::transport::Transport;
use crate::{Events, Result};

const DEFAULT_RETRIES: usize = 7;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);

/// A client stays on its thread, so each thread opens its own from these.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub server: String,
    pub ca_cert: Option<PathBuf>,
    pub retries: Option<usize>,
    pub timeout: Option<Duration>,
}

impl Settings {
    /// For a caller with a spool to fall back on.
    pub fn impatient(&self) -> Self {
        Self {
            retries: self.retries.or(Some(2)),
            timeout: self.timeout.or(Some(Duration::from_secs(30))),
            ..self.clone()
        }
    }

    pub fn client(&self, events: Events) -> Result<Client> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let authorities = self.ca_cert.clone().or(variable("CURL_CA_BUNDLE").map(PathBuf::from));
        let transport = Transport::new(
            &self.server,
            variable("ARCSUM_TOKEN").as_deref().map(str::trim),
            authorities.as_deref(),
            self.timeout.unwrap_or(DEFAULT_TIMEOUT),
            events,
        )?;
        Ok(Client::new(transport, self.retries.unwrap_or(DEFAULT_RETRIES), events))
    }
}
