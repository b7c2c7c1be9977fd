use std::process::ExitCode;

use arcsum_api::{
    BuildList, BuildStatus, JudgedList, Label, Page, PoolParams, Problem, ProjectStatus, Query,
    Readiness, Selection, WarningCode,
};
use arcsum_runner::client::Client;
use clap::Args;

use crate::Result;
use crate::args::pooling::{BuildOrProject, Pooling};
use crate::args::readiness::ReadinessGate;
use crate::args::selecting::Selecting;
use crate::ui::console::Console;
use crate::ui::status::{describe, describe_list, verdict_lines};

#[derive(Args)]
pub(crate) struct Status {
    /// PROJECT/NAME, or a PROJECT for its builds and their pool; without it, all builds are listed
    #[arg(value_name = "BUILD|PROJECT")]
    subject: Option<BuildOrProject>,
    /// Fail unless an upload of the build has this label
    #[arg(long, value_name = "K=V", requires = "subject")]
    expect: Vec<Label>,
    /// List all of the build's refusals that are kept, and not only the latest
    #[arg(long, requires = "subject")]
    all_refusals: bool,
    #[command(flatten)]
    gate: ReadinessGate,
    #[command(flatten)]
    pooling: Pooling,
    #[command(flatten)]
    selection: Selecting,
}

fn warn_of_broken_builds(list: &BuildList, console: Console) {
    for broken in &list.out_of_service {
        console.warn(format_args!("{} is out of service: {}", broken.build, broken.detail));
    }
}

impl Status {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<ExitCode> {
        let selection = Selection::from(self.selection.clone()).add_to(Query::default(), "");
        let query = PoolParams::from(&self.pooling).add_to(selection);
        let verdict = match &self.subject {
            Some(build @ BuildOrProject::Build(_)) => {
                self.show_build(build, query, client, console)?
            }
            Some(project) if self.expect.is_empty() && !self.all_refusals => {
                let status: ProjectStatus = client.get(&project.route(query))?;
                warn_of_broken_builds(&status.list, console);
                console.result_lines(&status, || {
                    let verdict = status.verdict.iter().flat_map(verdict_lines);
                    describe_list(&status.list.clone().into())
                        .into_iter()
                        .chain([String::new()])
                        .chain(verdict)
                        .collect()
                })?;
                status.verdict
            }
            Some(_) => {
                return Err(Problem::bad_request(
                    "--expect and --all-refusals are for one build: name it as PROJECT/NAME",
                ));
            }
            None if query != Query::default() || self.gate.require_ready => {
                return Err(Problem::bad_request(
                    "a selection or a gate needs a build or a project",
                ));
            }
            None => {
                let judged = all_builds(client)?;
                warn_of_broken_builds(&judged.list, console);
                console.result_lines(&judged, || describe_list(&judged))?;
                None
            }
        };
        // The result has been printed, so a failed gate must not add a second JSON value.
        let passed =
            self.gate.check(verdict.as_ref()).inspect_err(|problem| console.error(problem));
        Ok(if passed.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn show_build(
        &self,
        build: &BuildOrProject,
        query: Query,
        client: &Client,
        console: Console,
    ) -> Result<Option<Readiness>> {
        if PoolParams::from(&self.pooling) != PoolParams::default() {
            return Err(Problem::bad_request(
                "--from, --build-label and --last choose among a project's builds: name the project",
            ));
        }
        let query = query.with("expect", &self.expect).with_flag("all_refusals", self.all_refusals);
        let status: BuildStatus = client.get(&build.route(query))?;
        for warning in &status.summary.warnings {
            if warning.code == WarningCode::UnusedLabel {
                console.warn(&warning.detail);
            }
        }
        console.result_lines(&status, || describe(&status))?;
        Ok(status.verdict)
    }
}

pub(super) fn all_builds(client: &Client) -> Result<JudgedList> {
    all_pages(|page| client.get(&format!("/v1/builds{}", page.add_to(Query::default()))))
}

pub(super) fn all_pages(read: impl Fn(&Page) -> Result<JudgedList>) -> Result<JudgedList> {
    let mut page = Page::default();
    let mut all = read(&page)?;
    while let Some(cursor) = all.list.next_cursor.take() {
        page.cursor = Some(cursor);
        let JudgedList { list, findings, .. } = read(&page)?;
        all.findings.extend(findings);
        all.list.builds.extend(list.builds);
        all.list.out_of_service.extend(list.out_of_service);
        all.list.next_cursor = list.next_cursor;
    }
    Ok(all)
}
