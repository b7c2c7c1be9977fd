//! A build's overview.

use arcsum_api::{
    BuildName, BuildStatus, LabelGroup, ObjectList, Page, Problem, ProfileInfo, ProfileParams,
    Purpose, Query, Selection, WarningCode, counted, grouped, printable,
};
use arcsum_store::Store;
use maud::{Markup, html};

use super::layout::{Document, Tab, build_page};
use super::verdict::verdict;
use super::visit::Visit;
use super::{charts, parts};
use crate::admission::work::Work;
use crate::extract::ToRead;
use crate::reply::Reply;

const ROWS: usize = 8;

pub(super) async fn page(work: Work, ToRead(build): ToRead, visit: Visit) -> Reply<Document> {
    let all_refusals = visit.parameters(|query| query.take_flag("all_refusals"))?;
    let rendered = work.read(build, visit.selection.clone(), move |store, build, selection| {
        let mut status = store.selected_status(build, selection, &[])?;
        if all_refusals {
            status.refusals = store.refusals(build, selection)?;
        }
        let is_for_coverage = status.verdict.as_ref().is_some_and(|verdict| verdict.purpose == Purpose::Coverage);
        let unused: Vec<_> = status.summary.warnings.iter().filter(|warning| warning.code == WarningCode::UnusedLabel).cloned().collect();
        let content = html! {
            (parts::warnings(&unused))
            @if let Some(readiness) = &status.verdict { (verdict(&visit, readiness)) }
            (figures(&status))
            @if is_for_coverage {
                p { a href=(visit.link(build, "/coverage", visit.query())) { "Coverage by directory and file →" } }
                div.columns {
                    section { h2 { "Runs over time" } (charts::runs_over_time(&status.timeline)) }
                    section { h2 { "Who contributes" } (contributors(&visit, build, &status.by_label)) }
                }
            }
            @else if status.summary.uploads > 0 { (profile(&visit, store, selection, &status)?) }
            @else if *selection == Selection::default() {
                section { h2 { "No runs yet" } p { "Run the instrumented program through arcsum:" } (visit.command(["run", build.as_str(), "--", "./your-test"])) }
            }
            (flagged(&visit, build, &status))
            (refusals(&visit, &status, all_refusals))
        };
        Ok(build_page(build, Tab::Overview, &visit, &Query::default(), content))
    });
    rendered.await
}

fn profile(
    visit: &Visit,
    store: &Store,
    selection: &Selection,
    status: &BuildStatus,
) -> Result<Markup, Problem> {
    let (build, mut top, mut params) =
        (&status.summary.build, Page::default(), ProfileParams::default());
    top.limit = Some(ROWS);
    // So that all parts are of one moment, and the downloads stay what is shown.
    params.selection = selection.clone();
    params.selection.at = Some(status.summary.position);
    let hottest = store.functions(build, &params.selection, &top)?.functions;
    Ok(html! {
        div.columns {
            section { h2 { "Runs over time" } (charts::runs_over_time(&status.timeline)) }
            section #convergence { h2 { "Convergence " small { "overlap with now, by uploads" } } (charts::convergence(&status.convergence)) }
        }
        div.columns {
            section {
                h2 { "Hottest functions" }
                (parts::function_table(visit, build, &hottest))
                p { a href=(visit.link(build, "/functions", visit.query())) { "All functions →" } }
            }
            section { h2 { "Who contributes" } (contributors(visit, build, &status.by_label)) }
        }
        (download(visit, build, &params.to_query(), &store.profile_info(build, &params, None)?))
        (without_data(visit, status, &store.selected_objects(build, &params.selection, &top, Some(false))?))
    })
}

fn figures(status: &BuildStatus) -> Markup {
    let summary = &status.summary;
    html! {
        dl.figures {
            (parts::figure("Runs", grouped(summary.runs)))
            (parts::figure("Uploads", html! { (grouped(summary.uploads)) @if status.dropped_uploads > 0 { small { " +" (grouped(status.dropped_uploads)) " dropped" } } }))
            (parts::figure("Objects with data", html! { (grouped(summary.objects_with_data)) small { " of " (grouped(summary.objects_with_code())) } }))
            (parts::figure("Last upload", html! { @if let Some(time) = summary.last_upload { (parts::ago(time)) } @else { "never" } }))
            (parts::figure("Compiler", status.compilers.join(", ")))
        }
        @if !summary.labels.is_empty() { p { (parts::labels(&summary.labels)) } }
    }
}

fn contributors(visit: &Visit, build: &BuildName, groups: &[LabelGroup]) -> Markup {
    const VALUES: usize = 5;
    // A label with one value says little, so it goes last.
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by_key(|group| group.values.len() == 1);
    html! {
        @if groups.is_empty() { p.quiet { "No upload has a label. Add some with " code { "--label suite=NAME" } "." } }
        @for group in groups {
            table {
                tr { th { (group.key) } th.number { "Runs" } th.number { "Share of counts" } }
                @for row in group.abridged(VALUES) {
                    tr {
                        @if let Some(value) = &row.value {
                            td { a href=(visit.link(build, "", visit.query_for(&group.key, value))) { (printable(value)) } }
                        } @else {
                            td.quiet { "all others" }
                        }
                        td.number { (grouped(row.runs)) }
                        td.number { (parts::share(row.share)) }
                    }
                }
            }
        }
    }
}

fn download(visit: &Visit, build: &BuildName, pinned: &Query, profile: &ProfileInfo) -> Markup {
    html! {
        section {
            h2 { "Use this profile" }
            p { "Pull it into the build directory, pinned to what this page shows:" }
            (visit.command_with(&["pull", build.as_str()], &pinned.clone().with("into", ["build/"])))
            @if !profile.flags.is_empty() { p { "Then compile with:" } pre { (profile.flags.join(" ")) } }
            p.row {
                span.quiet { "Or download " (counted(profile.files, "file")) ":" }
                @for format in ["tar.gz", "tar.zst", "zip"] {
                    (parts::download(visit, build, "profile", format, pinned, format))
                }
            }
        }
    }
}

fn without_data(visit: &Visit, status: &BuildStatus, first: &ObjectList) -> Markup {
    let all =
        visit.link(&status.summary.build, "/objects", visit.query().with("has_data", [false]));
    html! {
        @if !first.objects.is_empty() {
            section {
                h2 { "Objects without data" }
                ul.files { @for object in &first.objects { li { code { (object.path) } " " span.quiet { (counted(object.functions, "function")) } } } }
                @if first.next_cursor.is_some() { p { a href=(all) { "All " (grouped(status.summary.objects_lacking_data())) " →" } } }
            }
        }
    }
}

fn part_of(listed: usize, all: u64) -> Markup {
    html! { small { @if (listed as u64) < all { (listed) " of " } (grouped(all)) } }
}

fn flagged(visit: &Visit, build: &BuildName, status: &BuildStatus) -> Markup {
    let all =
        visit.link(build, "/uploads", visit.query().with("flag", [WarningCode::InconsistentFlow]));
    html! {
        @if !status.flagged.is_empty() {
            section #flagged {
                h2 { "Flagged uploads " (part_of(status.flagged.len(), status.flagged_uploads())) }
                @for upload in &status.flagged {
                    article {
                        (parts::upload_link(visit, build, &upload.id))
                        @if let Some(host) = &upload.host { span.quiet { " from " (printable(host)) } }
                        p { (parts::sentence(&upload.warning.detail)) }
                    }
                }
                @if (status.flagged.len() as u64) < status.flagged_uploads() { p { a href=(all) { "All whose counts do not add up →" } } }
            }
        }
    }
}

fn refusals(visit: &Visit, status: &BuildStatus, has_all: bool) -> Markup {
    let all = visit.link(&status.summary.build, "", visit.query().with_flag("all_refusals", true));
    html! {
        @if status.refused_uploads > 0 {
            section #refusals {
                h2 { "Recent refusals " (part_of(status.refusals.len(), status.refused_uploads)) }
                @for refusal in &status.refusals {
                    article {
                        strong { (printable(&refusal.host)) } span.quiet { ", " (parts::ago(refusal.time)) } " "
                        @if let Some(id) = &refusal.id { span.id { "id " (printable(id.as_str())) } " " }
                        (parts::labels(&refusal.labels))
                        @if refusal.made_good { span.chip.well { "made good since" } } @else {
                            p { (parts::sentence(&refusal.detail)) }
                            (parts::file_problems(&refusal.files))
                        }
                    }
                }
                @if (status.refusals.len() as u64) < status.refused_uploads {
                    @if has_all { p.quiet { "No record is kept of the earlier ones." } } @else { p { a href={ (all) "#refusals" } { "All refusals →" } } }
                }
            }
        }
    }
}
