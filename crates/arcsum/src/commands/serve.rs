use std::io::IsTerminal;
use std::path::PathBuf;

use arcsum_server::Server;
use clap::Args;
use tracing_subscriber::EnvFilter;

use crate::Result;
use crate::args::config::{LogFormat, Settings};
use crate::ui::console::Console;

#[derive(Args)]
pub(crate) struct Serve {
    /// A TOML file of settings, which flags and environment variables override
    #[arg(long, env = "ARCSUM_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

impl Serve {
    pub(crate) fn run(self, console: Console) -> Result<()> {
        let settings = self.settings.over_file(self.config.as_deref())?;
        start_log(
            settings.log_format.unwrap_or(if console.json {
                LogFormat::Json
            } else {
                LogFormat::Text
            }),
            console,
        );
        let server = Server::bind(settings.server_options()?, settings.store_options()?)?;
        let url = server.url();
        console.result_lines(&serde_json::json!({ "url": url }), || {
            let token = if server.has_tokens() { "ARCSUM_TOKEN=… " } else { "" };
            let reachable = url.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]");
            let option = if reachable == "http://127.0.0.1:7420" { String::new() } else { format!(" --server {reachable}") };
            vec![
                format!("arcsum is listening on {url}"),
                format!("Next, register a build's notes: {token}arcsum register PROJECT/NAME BUILD_DIR{option}"),
            ]
        })?;
        server.run();
        Ok(())
    }
}

fn start_log(format: LogFormat, console: Console) {
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new(if console.quiet { "warn" } else { "info" }));
    // A log that cannot be written, as on a full disk, must not stop the daemon.
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match format {
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
        LogFormat::Text => log.with_target(false).with_ansi(std::io::stderr().is_terminal()).init(),
    }
}
