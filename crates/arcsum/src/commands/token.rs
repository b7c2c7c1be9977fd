use std::path::PathBuf;

use arcsum_server::{Scope, add_token};
use clap::Args;

use crate::Result;
use crate::args::config::Settings;
use crate::ui::console::Console;

#[derive(Args)]
pub(crate) struct Token {
    /// read, upload, register or admin; repeat it, or use commas, for several
    #[arg(long = "scope", required = true, value_delimiter = ',', value_name = "SCOPE")]
    scopes: Vec<Scope>,
    /// The projects that it is for; * and ? are wildcards
    #[arg(long, default_value = "*", value_name = "PATTERN")]
    project: String,
    /// What the log and the tokens file call it
    #[arg(long)]
    name: Option<String>,
    /// The tokens file [default: tokens.toml in the data directory]
    #[arg(long, env = "ARCSUM_TOKENS", value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// The daemon's data directory [default: arcsum-data]
    #[arg(long, env = "ARCSUM_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The daemon's settings, to find either of those
    #[arg(long, env = "ARCSUM_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Token {
    pub(crate) fn run(self, console: Console) -> Result<()> {
        let settings = Settings { tokens: self.tokens, data: self.data, ..Settings::default() };
        let file = settings.over_file(self.config.as_deref())?.tokens_file();
        if let Some(directory) = file
            .parent()
            .filter(|directory| !directory.as_os_str().is_empty() && !directory.exists())
        {
            console.warn(format_args!("no daemon has used {} yet; if yours keeps its data elsewhere, give the same --data or --config", directory.display()));
        }
        let token = add_token(&file, self.name, self.scopes, self.project)?;
        console.result(&token, || token.token.clone())?;
        console.hint(format_args!("Its hash is in {}; the token itself is shown only now. A running daemon takes it up on SIGHUP.", file.display()));
        Ok(())
    }
}
