//! The options that say how to reach the daemon.

use std::path::PathBuf;
use std::time::Duration;

use arcsum_runner::client::{Client, Settings};
use clap::Args;
use http::Uri;

use crate::Result;
use crate::ui::console::Console;

#[derive(Args, Clone)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// The daemon's URL. A token, if it needs one, goes in ARCSUM_TOKEN
    #[arg(long, global = true, env = "ARCSUM_SERVER", default_value = "http://127.0.0.1:7420", value_name = "URL", value_parser = server_url)]
    server: String,
    /// Trust the certificates in this PEM file instead of the system's
    #[arg(long, global = true, env = "ARCSUM_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Tries after the first, while the server is away or busy [default: 7; 2 for run]
    #[arg(long, global = true, env = "ARCSUM_RETRIES", value_name = "N")]
    retries: Option<usize>,
    /// Give up on a request once nothing has moved for this long [default: 1h; 30s for run]
    #[arg(long, global = true, env = "ARCSUM_TIMEOUT", value_name = "DURATION", value_parser = arcsum_api::parse_duration)]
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
    pub(crate) fn settings(&self) -> Settings {
        let Self { server, ca_cert, retries, timeout } = self.clone();
        Settings { server, ca_cert, retries, timeout }
    }

    pub(crate) fn client(&self, console: Console) -> Result<Client> {
        self.settings().client(console.events())
    }
}
