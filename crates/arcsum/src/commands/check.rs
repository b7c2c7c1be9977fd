use std::path::PathBuf;
use std::process::ExitCode;

use arcsum_api::{
    Carry, CheckReport, FunctionCheck, ProfileParams, WarningCode, counted, grouped, percent,
};
use arcsum_runner::client::Client;
use clap::Args;

use super::lists::function_cells;
use crate::Result;
use crate::args::pooling::{BuildOrProject, Carrying, Pooling, Target, builds_table};
use crate::args::selecting::Selecting;
use crate::output::profile::shell_line;
use crate::ui::console::{Console, table};

#[derive(Args)]
pub(crate) struct Check {
    /// The build that has the profile, or a project, to pool its builds
    #[arg(value_name = "BUILD|PROJECT")]
    subject: BuildOrProject,
    /// The build to be optimised, or a directory of its .gcno and object files
    #[arg(long = "for", value_name = "BUILD|DIR")]
    target: PathBuf,
    #[command(flatten)]
    carrying: Carrying,
    /// How many functions to list; --json has all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    pooling: Pooling,
    #[command(flatten)]
    selection: Selecting,
}

impl Check {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<ExitCode> {
        let mut params = ProfileParams::default();
        (params.selection, params.pool) = (self.selection.clone().into(), (&self.pooling).into());
        let target = Target::read(&self.target, &self.carrying, &mut params, console)?;
        let route = self.subject.route(format_args!("/check{}", params.to_query()));
        let report: CheckReport = match target.notes {
            Some(notes) => client.post(&route, notes)?,
            None => client.get(&route)?,
        };
        console.result_lines(&report, || self.describe(&report))?;
        console.warnings(&report.warnings);
        if let Err(problem) = self.carrying.check_match(report.matched_share) {
            console.error(&problem);
            return Ok(ExitCode::FAILURE);
        }
        let mut next = [vec![self.subject.to_string()], params.to_query().to_options()].concat();
        let target = self.target.to_string_lossy();
        next.extend(
            params
                .target
                .is_none()
                .then(|| ["--for".into(), target.to_string()])
                .into_iter()
                .flatten(),
        );
        next.extend(
            ["--into", if self.target.is_dir() { &target } else { "BUILD_DIR" }].map(String::from),
        );
        console.hint(format_args!("Next: arcsum pull {}", shell_line(&next)));
        Ok(ExitCode::SUCCESS)
    }

    fn describe(&self, report: &CheckReport) -> Vec<String> {
        let CheckReport { used, retarget, stale, new, never_ran, ref functions, .. } = *report;
        let runs = report.builds.iter().fold(0_u64, |sum, build| sum.saturating_add(build.runs));
        let inferred = functions.iter().filter(|function| function.inferred).count();
        let mut lines = vec![
            verdict(report),
            format!(
                "Training: {} of {}, with {}, reach {} of {}.",
                counted(runs, "run"),
                counted(report.builds.len(), "build"),
                counted(report.counts, "count"),
                grouped(report.trained),
                counted(functions.len(), "function")
            ),
            format!(
                "Functions: {used} used, {retarget} to retarget, {stale} stale, {new} new, {never_ran} never ran; {inferred} with inferred counts."
            ),
            String::new(),
        ];
        if let BuildOrProject::Project(_) = self.subject {
            lines.extend(builds_table(&report.builds));
            lines.push(String::new());
        }
        // A changed function that never ran matters less than a hot one that is kept.
        let mut listed: Vec<_> = functions.iter().collect();
        listed.sort_by_key(|function| function.status == Carry::Stale && function.share == 0.0);
        listed.truncate(self.limit);
        let names = function_cells(listed.iter().map(|row| &row.function).collect());
        let rows =
            listed.iter().zip(names).map(|(row, name)| [status(row), percent(row.share), name]);
        lines.extend(table(["STATUS", ">SHARE", "FUNCTION"], rows));
        if listed.len() < functions.len() {
            lines.push(format!(
                "… and {} more; --limit lists them",
                grouped((functions.len() - listed.len()) as u64)
            ));
        }
        lines.extend(self.renames(functions));
        lines
    }

    fn renames(&self, functions: &[FunctionCheck]) -> Vec<String> {
        let mut renamed: Vec<_> =
            functions.iter().filter(|row| row.renamed_from.is_some()).collect();
        if renamed.is_empty() {
            return Vec::new();
        }
        renamed.sort_by(|a, b| b.share.total_cmp(&a.share));
        let mut lines = vec![
            String::new(),
            format!("Taken as renamed: {}.", counted(renamed.len(), "function")),
        ];
        for row in renamed.into_iter().take(self.limit) {
            lines.push(format!("  {}", row.function.name));
            lines.extend(row.renamed_from.iter().map(|old| format!("    was {old}")));
        }
        lines
    }
}

fn verdict(report: &CheckReport) -> String {
    let mut verdict = format!("{} of the counts still apply", percent(report.matched_share));
    if report.inferred_share > 0.0 {
        verdict += &format!(", and {} more are inferred", percent(report.inferred_share));
    }
    let is_thin = report.warnings.iter().any(|warning| warning.code == WarningCode::ThinTraining);
    verdict + if is_thin { ", but the training is thin." } else { "." }
}

fn status(function: &FunctionCheck) -> String {
    if function.inferred {
        format!("{}, inferred", function.status)
    } else {
        function.status.to_string()
    }
}
