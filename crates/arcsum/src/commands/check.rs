use std::path::PathBuf;
use std::process::ExitCode;

use arcsum_api::{BuildName, CheckReport, Query, Selection, percent};
use clap::Args;

use super::lists::function_cell;
use crate::Result;
use crate::build_tree::NotesTree;
use crate::client::{Client, build_route};
use crate::console::{Console, table};
use crate::inputs::BuildOrPath;
use crate::min_match::{falls_short, percentage};
use crate::selecting::Selecting;

#[derive(Args)]
pub(crate) struct Check {
    /// The build that has the profile
    build: BuildName,
    /// The build to be optimised, or a directory of its .gcno files
    #[arg(long = "for", value_name = "BUILD|DIR")]
    target: PathBuf,
    /// Exit with 1 if less than this share of the counts still applies
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_match: Option<f64>,
    #[command(flatten)]
    selection: Selecting,
}

impl Check {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<ExitCode> {
        let query = Selection::from(self.selection).add_to(Query::default(), "");
        let route = |query: Query| build_route(&self.build, format_args!("/check{query}"));
        let report: CheckReport = match BuildOrPath::of(&self.target)? {
            BuildOrPath::Build(target) => client.get(&route(query.with("for", [target])))?,
            BuildOrPath::Path(path) => {
                client.post(&route(query), NotesTree::read(path, console)?.pack()?)?
            }
        };
        let matched = percent(report.matched_share);
        console.result_lines(&report, || {
            let CheckReport { used, retarget, stale, new, never_ran, .. } = report;
            let rows = report.functions.iter().map(|row| [row.status.to_string(), percent(row.share), function_cell(&row.function)]);
            let mut lines = table(["STATUS", ">SHARE", "FUNCTION"], rows);
            lines.push(String::new());
            lines.push(format!("{matched} of the counts still apply. Functions: {used} used, {retarget} to retarget, {stale} stale, {new} new, {never_ran} never ran."));
            lines
        })?;
        let hint = "train a fresh profile on the new build";
        if let Some(problem) =
            falls_short(report.matched_share, self.min_match, "of the counts still apply", hint)
        {
            console.error(&problem);
            return Ok(ExitCode::FAILURE);
        }
        if report.retarget + report.stale > 0 {
            let target = self.target.display();
            console.hint(format_args!(
                "Next: arcsum pull {} --for {target} --into {}, with --same-source if the source is unchanged", self.build, if self.target.is_dir() { target.to_string() } else { "BUILD_DIR".into() }
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}
