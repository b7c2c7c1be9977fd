use std::path::PathBuf;
use std::process::ExitCode;

use arcsum_api::{BuildName, CheckReport, Code, Problem, Query, Selection, Wanted, percent};
use clap::Args;

use super::lists::function_cell;
use super::register::pack_notes;
use crate::Result;
use crate::cli::Selecting;
use crate::client::{Client, build_route};
use crate::console::{Console, table};
use crate::inputs::{BuildOrPath, read_all};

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

fn percentage(text: &str) -> std::result::Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or("expected a number from 0 to 100")
}

impl Check {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<ExitCode> {
        let query = Selection::from(self.selection).add_to(Query::default(), "");
        let route = |query: Query| build_route(&self.build, format_args!("/check{query}"));
        let report: CheckReport = match BuildOrPath::of(&self.target)? {
            BuildOrPath::Build(target) => client.get(&route(query.with("for", [target])))?,
            BuildOrPath::Path(path) => {
                client.post(&route(query), &pack_notes(&read_all(path, Wanted::Notes)?)?)?
            }
        };
        let matched = percent(report.matched_share);
        console.result(&report, || {
            let CheckReport { used, retarget, stale, new, never_ran, .. } = report;
            let rows = report.functions.iter().map(|row| [row.status.to_string(), percent(row.share), function_cell(&row.function)]);
            format!(
                "{}\n\n{matched} of the counts still apply. Functions: {used} used, {retarget} to retarget, {stale} stale, {new} new, {never_ran} never ran.",
                table(["STATUS", ">SHARE", "FUNCTION"], rows),
            )
        })?;
        if let Some(least) = self.min_match.filter(|least| 100.0 * report.matched_share < *least) {
            let detail = format!(
                "only {matched} of the counts still apply, and --min-match asks for {least}%"
            );
            console.error(&Problem::new(
                Code::Failed,
                detail,
                "train a fresh profile on the new build",
            ));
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
