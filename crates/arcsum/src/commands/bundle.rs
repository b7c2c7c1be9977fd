use std::io::Write;
use std::path::PathBuf;

use arcsum_api::{ProfileInfo, ProfileParams, counted, failed_at};
use arcsum_runner::client::{Client, Request};
use arcsum_runner::files::is_stdin;
use clap::Args;

use crate::Result;
use crate::args::pooling::{BuildOrProject, Pooling, builds_table};
use crate::args::selecting::Selecting;
use crate::output::files::write_named;
use crate::ui::console::Console;

#[derive(Args)]
pub(crate) struct Bundle {
    /// PROJECT/NAME, or a PROJECT for its newest builds
    #[arg(value_name = "BUILD|PROJECT")]
    subject: BuildOrProject,
    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    pooling: Pooling,
    #[command(flatten)]
    selection: Selecting,
}

impl Bundle {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let mut params = ProfileParams::default();
        (params.selection, params.pool, params.with_info) =
            (self.selection.into(), (&self.pooling).into(), true);
        let route = self.subject.route(format_args!("/bundle{}", params.to_query()));
        let answer = client.send(Request::get(&route))?.body;
        let mut parts = answer.splitn(2, |&byte| byte == b'\n');
        let info: ProfileInfo = client.decode(parts.next().unwrap_or_default())?;
        let bundle = parts.next().unwrap_or_default();
        console.warnings(&info.warnings);
        if is_stdin(&self.output) {
            return console.raw(bundle);
        }
        write_named(&self.output, |mut file| {
            file.write_all(bundle).map_err(failed_at("write", &self.output))
        })?;
        console.result_lines(&info, || {
            let summary = format!(
                "wrote {} to {}, in {}",
                counted(info.builds.len(), "build"),
                self.output.display(),
                counted(bundle.len(), "byte")
            );
            [summary].into_iter().chain(builds_table(&info.builds)).collect()
        })?;
        console.hint(format_args!(
            "Next, with no server: arcsum carry {} --for BUILD_DIR --into BUILD_DIR",
            self.output.display()
        ));
        Ok(())
    }
}
