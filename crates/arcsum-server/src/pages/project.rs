//! A project: its builds over time, and what pooling them gives one of them.

use arcsum_api::{
    BuildName, BuildSummary, CheckReport, Code, PoolParams, Problem, ProfileParams, ProjectName,
    ProjectStatus, Purpose, Query, counted, grouped, percent,
};
use arcsum_coverage::wording::change;
use arcsum_store::{CoveredLines, Donors, Store};
use maud::{Markup, html};

use super::builds::out_of_service;
use super::charts::{Column, columns};
use super::layout::{self, Document};
use super::paging::{Paging, Rows};
use super::parts;
use super::selecting::{hidden_fields, selection_form};
use super::verdict::verdict;
use super::visit::Visit;
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::auth::tokens::Scope;
use crate::extract::ProjectToRead;
use crate::reply::Reply;

/// Each needs its coverage counted. It is also as many as a pool takes.
const BUILDS_IN_A_PAGE: usize = 16;

struct Row {
    summary: BuildSummary,
    counted: Result<CoveredLines, Problem>,
}

pub(super) async fn page(
    work: Work,
    ProjectToRead(project): ProjectToRead,
    mut visit: Visit,
) -> Reply<Document> {
    let (mut paging, chosen) =
        visit.parameters(|query| Ok((Paging::take(query)?, query.take::<BuildName>("for")?)))?;
    visit.caller.require(Scope::Read, chosen.as_ref())?;
    visit.selection = visit.selection_elsewhere();
    paging.page.limit = Some(BUILDS_IN_A_PAGE);
    let rendered = work.run(Lane::Fold, move |store| {
        let ProjectStatus { list, verdict: readiness, .. } = store.project_status(&project, &PoolParams::default(), &visit.selection)?;
        let is_for_coverage = readiness.as_ref().is_some_and(|readiness| readiness.purpose == Purpose::Coverage);
        let (shown, next_cursor) = paging.page.of(&list.builds, BUILDS_IN_A_PAGE, |_| true)?;
        let rows = rows(store, &visit, shown)?;
        let target = chosen.as_ref().or(list.builds.first().map(|newest| &newest.build)).filter(|_| !is_for_coverage);
        let pool = target.map(|target| unless_busy(pool(store, &visit, &project, target))).transpose()?;
        let own = Query::default().with("for", &chosen);
        let content = html! {
            h1 { (project) " " small { (counted(list.builds.len(), "build")) } }
            (selection_form(&visit.selection, &own, false))
            (out_of_service(&list.out_of_service))
            @if let Some(readiness) = &readiness { (verdict(&visit, readiness)) }
            (charts(&rows))
            @if let Some((target, pool)) = target.zip(pool.as_ref()) { (pooling(&visit, &list.builds, target, pool)) }
            section { (table(&visit, &rows, pool.as_ref().and_then(|pool| pool.as_ref().ok()))) }
            (paging.pager(&visit.query().with("for", &chosen), Rows { shown: rows.len(), total: Some(list.builds.len() as u64), next_cursor }))
        };
        Ok(layout::page(project.as_str(), &visit, content))
    });
    rendered.await
}

/// The page waits for memory, and shows any other failure in its place.
fn unless_busy<T>(result: Result<T, Problem>) -> Result<Result<T, Problem>, Problem> {
    match result {
        Err(problem) if problem.code == Code::Busy => Err(problem),
        other => Ok(other),
    }
}

fn rows(store: &Store, visit: &Visit, shown: Vec<BuildSummary>) -> Result<Vec<Row>, Problem> {
    let names = Vec::from_iter(shown.iter().map(|summary| summary.build.clone()));
    let mut rows = Vec::new();
    for (summary, counted) in shown.into_iter().zip(store.covered_lines(&names, &visit.selection)?)
    {
        rows.push(Row { summary, counted: unless_busy(counted)? });
    }
    Ok(rows)
}

fn pool(
    store: &Store,
    visit: &Visit,
    project: &ProjectName,
    target: &BuildName,
) -> Result<CheckReport, Problem> {
    let mut params = ProfileParams::default();
    (params.selection, params.target) = (visit.selection.clone(), Some(target.clone()));
    store.pooled_check(Donors::Project(project), &params, None)
}

fn charts(rows: &[Row]) -> Markup {
    let (mut runs, mut lines) = (Vec::new(), Vec::new());
    let most = rows
        .iter()
        .filter_map(|row| row.counted.as_ref().ok())
        .map(|counted| counted.runs)
        .max()
        .unwrap_or(0)
        .max(1);
    for row in rows.iter().rev() {
        let (name, Ok(own)) = (row.summary.build.name(), &row.counted) else { continue };
        runs.push(Column {
            name,
            height: Some(own.runs as f64 / most as f64),
            value: counted(own.runs, "run"),
        });
        let (height, value) = match own.runs {
            0 => (None, "no runs".into()),
            _ => (Some(own.lines.share()), percent(own.lines.share())),
        };
        lines.push(Column { name, height, value });
    }
    html! {
        div.columns {
            section { h2 { "Runs " small { "oldest build first" } } (columns("Runs of each build", &counted(most, "run"), &runs)) }
            section { h2 { "Lines covered" } (columns("Line coverage of each build", "100%", &lines)) }
        }
    }
}

fn pooling(
    visit: &Visit,
    all: &[BuildSummary],
    target: &BuildName,
    pool: &Result<CheckReport, Problem>,
) -> Markup {
    let options = visit.query().with("for", [target]).with("into", ["build/"]);
    html! {
        section {
            form.row {
                label.heading for="for" { "One profile for" }
                select #for name="for" { @for other in all { option value=(other.build) selected[other.build == *target] { (other.build.name()) } } }
                (hidden_fields(&visit.query()))
                button { "Pool" }
            }
            @match pool {
                Err(problem) => p { (parts::sentence(&problem.detail)) },
                Ok(pool) => {
                    p {
                        "Of the counts of " (counted(pool.builds.len(), "build")) ", " strong { (percent(pool.matched_share)) } " apply as they were measured, and "
                        strong { (percent(pool.inferred_share)) } " go into functions whose counts are inferred."
                    }
                    (parts::warnings(&pool.warnings))
                    (visit.command_with(&["pull", target.project()], &options))
                }
            }
        }
    }
}

fn table(visit: &Visit, rows: &[Row], pool: Option<&CheckReport>) -> Markup {
    let drawn = |build: &BuildName| {
        Some(pool?.builds.iter().find(|pooled| pooled.build == build.as_str())?.share)
    };
    html! {
        table {
            tr { th { "Build, newest first" } th.number { "Runs" } th.number { "Lines covered" } @if pool.is_some() { th.number { "Share of the pool" } } }
            @for (place, Row { summary, counted }) in rows.iter().enumerate() {
                tr {
                    td {
                        a href=(visit.link(&summary.build, "", visit.query())) { (summary.build.name()) } " " (parts::labels(&summary.labels)) (parts::badges(&summary.warnings))
                        @if let Some(time) = summary.registered { small { (parts::ago(time)) } }
                    }
                    @match counted {
                        Ok(own) => {
                            td.number { (grouped(own.runs)) }
                            td.number {
                                @if own.runs == 0 { span.quiet { "no runs" } } @else {
                                    a href=(visit.link(&summary.build, "/coverage", visit.query())) { (percent(own.lines.share())) }
                                    (since_earlier(visit, &summary.build, own, &rows[place + 1..]))
                                }
                            }
                        }
                        Err(problem) => td.quiet colspan="2" { (parts::sentence(&problem.detail)) },
                    }
                    @if pool.is_some() { td.number { @if let Some(share) = drawn(&summary.build) { (parts::share(share)) } @else { span.quiet { "none" } } } }
                }
            }
        }
    }
}

/// The change since the next older build that has runs, which leads to the lines that were lost.
fn since_earlier(visit: &Visit, build: &BuildName, own: &CoveredLines, older: &[Row]) -> Markup {
    let with_runs = older.iter().find_map(|row| {
        Some((&row.summary.build, row.counted.as_ref().ok().filter(|it| it.runs > 0)?))
    });
    html! {
        @if let Some((base, before)) = with_runs {
            small { (change(own.lines, before.lines)) }
            small { a href={ (visit.link(build, "/coverage", visit.query().with("base", [base]))) "#lost" } { "lost lines" } }
        }
    }
}
