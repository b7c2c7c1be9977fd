//! The gate on a verdict.

use arcsum_api::{
    BuildAt, BuildStatus, Code, PoolParams, Problem, ProfileInfo, ProfileParams, ProjectStatus,
    Purpose, Query, Readiness, WarningCode,
};
use arcsum_runner::client::Client;
use clap::Args;

use crate::Result;
use crate::args::pooling::BuildOrProject;
use crate::output::profile::shell_line;
use crate::ui::console::Console;

#[derive(Args)]
pub(crate) struct ReadinessGate {
    /// Exit with 1 if the verdict has a finding
    #[arg(long)]
    pub(crate) require_ready: bool,
    /// A finding that --require-ready lets pass, such as objects_without_data
    #[arg(long, value_name = "CODE", requires = "require_ready")]
    allow: Vec<WarningCode>,
}

impl ReadinessGate {
    pub(crate) fn check(&self, verdict: Option<&Readiness>) -> Result<()> {
        if !self.require_ready {
            return Ok(());
        }
        let Some(verdict) = verdict else {
            return Err(Problem::new(
                Code::Failed,
                "the daemon gave no verdict",
                "upgrade the daemon",
            ));
        };
        let mut open =
            verdict.findings.iter().filter(|finding| !self.allow.contains(&finding.warning.code));
        let Some(first) = open.next() else { return Ok(()) };
        let mut detail = format!("not ready [{}]: {}", first.warning.code, first.in_full());
        let others = Vec::from_iter(open.map(|finding| finding.warning.code.to_string()));
        if !others.is_empty() {
            detail += &format!(". Also: {}", others.join(", "));
        }
        let hint = format!(
            "run `arcsum {}`, or give --allow {}",
            shell_line(&first.command),
            first.warning.code
        );
        Err(Problem::new(Code::Failed, detail, hint))
    }

    /// Judges just the builds and positions that `info` came from, and warns of wrong counts that
    /// it does not mention. Returns a sentence for the summary.
    pub(crate) fn judge(
        &self,
        client: &Client,
        subject: &BuildOrProject,
        params: &ProfileParams,
        info: &ProfileInfo,
        console: Console,
    ) -> Result<String> {
        let verdict = match verdict_on(client, subject, params, info) {
            Err(problem) if !self.require_ready => return Ok(format!("No verdict: {problem}.")),
            verdict => verdict?,
        };
        self.check(verdict.as_ref())?;
        let Some(verdict) = verdict else { return Ok(String::new()) };
        let mut codes = Vec::new();
        for finding in &verdict.findings {
            if finding.warning.code == WarningCode::RefusedUploads {
                console.warn(&finding.warning.detail);
            }
            let code = finding.warning.code.to_string();
            codes.extend((!codes.contains(&code)).then_some(code));
        }
        let kind = if verdict.purpose == Purpose::Coverage {
            "It was compiled for coverage. "
        } else {
            ""
        };
        Ok(kind.to_owned()
            + &match (verdict.ready, verdict.unchecked.is_empty()) {
                (true, true) => format!("{}.", verdict.headline()),
                (true, false) => {
                    format!(
                        "{}, as far as `arcsum status {subject}` could check.",
                        verdict.headline()
                    )
                }
                (false, _) => format!(
                    "{}: {}; see `arcsum status {subject}`.",
                    verdict.headline(),
                    codes.join(", ")
                ),
            })
    }
}

fn verdict_on(
    client: &Client,
    subject: &BuildOrProject,
    params: &ProfileParams,
    info: &ProfileInfo,
) -> Result<Option<Readiness>> {
    let mut selection = params.selection.clone();
    if let BuildOrProject::Build(_) = subject {
        selection.at = Some(info.position);
        let status: BuildStatus =
            client.get(&subject.route(selection.add_to(Query::default(), "")))?;
        return Ok(status.verdict);
    }
    let of_pool = |pool: &PoolParams| {
        let query = pool.add_to(selection.add_to(Query::default(), ""));
        client.get::<ProjectStatus>(&subject.route(query)).map(|status| status.verdict)
    };
    let mut pinned = PoolParams::default();
    for build in &info.builds {
        let name = build.build.parse().map_err(Problem::bad_request)?;
        pinned.from.push(BuildAt::new(name, Some(build.position)));
    }
    let Some(mut verdict) = of_pool(&pinned)? else { return Ok(None) };
    // A build that was passed over may have had all its uploads refused.
    if info.warnings.iter().any(|warning| warning.code == WarningCode::BuildsPassedOver) {
        for finding in of_pool(&params.pool)?.into_iter().flat_map(|whole| whole.findings) {
            if finding.warning.code == WarningCode::RefusedUploads
                && !verdict.findings.contains(&finding)
            {
                verdict.findings.push(finding);
                verdict.ready = false;
            }
        }
    }
    Ok(Some(verdict))
}
