use std::path::PathBuf;

use arcsum_api::{BuildName, CoveringParams, counted};
use arcsum_coverage::share_that_ran;
use arcsum_runner::client::{Client, build_route};
use clap::Args;

use crate::Result;
use crate::args::selecting::Selecting;
use crate::input::named::read_patch;
use crate::ui::console::Console;

#[derive(Args)]
#[command(after_help = "The values alone go to standard output, one on each line.")]
pub(crate) struct Covering {
    /// PROJECT/NAME
    build: BuildName,
    /// Such as src/x.c:120, or src/x.c:120-140 [default: all lines]
    #[arg(value_name = "FILE:LINE")]
    lines: Vec<String>,
    /// The lines that this unified diff changes; - is standard input
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// The label to answer with, such as test
    #[arg(long, value_name = "KEY")]
    by: String,
    /// Only a few of the values, which together ran the same lines
    #[arg(long)]
    minimal: bool,
    #[command(flatten)]
    selection: Selecting,
}

impl Covering {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let mut params = CoveringParams::default();
        (params.selection, params.by, params.lines, params.minimal) =
            (self.selection.into(), self.by, self.lines, self.minimal);
        let route = build_route(&self.build, format_args!("/covering{}", params.to_query()));
        let answer: arcsum_api::Covering =
            match self.patch.as_deref().map(read_patch).transpose()? {
                Some((_, text)) => client.post(&route, text)?,
                None => client.get(&route)?,
            };
        console.warnings(&answer.warnings);
        console.hint(format_args!(
            "{}; {} of {}",
            if answer.lines.total == 0 {
                "No line with code was asked about".into()
            } else {
                share_that_ran(answer.lines, "line")
            },
            counted(answer.values.len(), "value"),
            params.by
        ));
        if answer.values.is_empty() && !console.json {
            return Ok(());
        }
        console.result_lines(&answer, || answer.values.clone())
    }
}
