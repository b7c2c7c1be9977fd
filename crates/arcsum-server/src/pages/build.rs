//! A build's overview.

use arcsum_api::{
    BuildName, BuildStatus, LabelGroup, ObjectList, ProfileInfo, ProfileParams, Query, Selection,
    counted, grouped, printable,
};
use axum::http::HeaderMap;
use maud::{Markup, html};

use super::layout::{Document, Tab, build_page};
use super::{charts, parts, readiness};
use crate::access::Caller;
use crate::extract::ToRead;
use crate::lanes::Lane;
use crate::reply::Reply;
use crate::work::Work;

const ROWS: usize = 8;

pub(super) async fn page(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    headers: HeaderMap,
) -> Reply<Document> {
    let server = parts::server_option(work.app.scheme, &headers);
    let rendered = work.run(Lane::Read, move |store| {
        let mut top = arcsum_api::Page::default();
        top.limit = Some(ROWS);
        let status = store.status(&build)?;
        let content = if status.summary.uploads == 0 {
            html! {
                (figures(&status))
                section { h2 { "No runs yet" } p { "Run the instrumented program through arcsum:" } pre { "arcsum run" (server) " " (build) " -- ./your-test" } }
                (trouble(&build, &status))
            }
        } else {
            let profile = store.profile_info(&build, &ProfileParams::default(), None)?;
            let hottest = store.functions(&build, &Selection::default(), &top)?.functions;
            html! {
                (readiness::verdict(&status, &profile))
                (figures(&status))
                div.columns {
                    section { h2 { "Runs over time" } (charts::runs_over_time(&status.timeline)) }
                    section { h2 { "Convergence " small { "overlap with now, by uploads" } } (charts::convergence(&status.convergence)) }
                }
                div.columns {
                    section { h2 { "Hottest functions" } (parts::function_table(&hottest)) p { a href={ "/builds/" (build) "/functions" } { "All functions →" } } }
                    section { h2 { "Who contributes" } (contributors(&build, &status.by_label)) }
                }
                (download(&build, &server, &profile))
                (without_data(&build, &status, &store.objects(&build, &top, Some(false))?))
                (trouble(&build, &status))
            }
        };
        Ok(build_page(&build, Tab::Overview, &caller, content))
    });
    rendered.await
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

fn contributors(build: &BuildName, groups: &[LabelGroup]) -> Markup {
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
                            td { a href={ "/builds/" (build) "/uploads" (Query::default().with("label", [format!("{}={value}", group.key)])) } { (printable(value)) } }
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

fn download(build: &BuildName, server: &str, profile: &ProfileInfo) -> Markup {
    html! {
        section {
            h2 { "Use this profile" }
            p { "Pull it into the build directory, pinned to what this page shows:" }
            pre { "arcsum pull" (server) " " (build) " --at " (profile.position) " --into build/" }
            @if !profile.flags.is_empty() { p { "Then compile with:" } pre { (profile.flags.join(" ")) } }
            p.row {
                span.quiet { "Or download " (counted(profile.files, "file")) ":" }
                @for format in ["tar.gz", "tar.zst", "zip"] {
                    a href={ "/v1/builds/" (build) "/profile." (format) "?at=" (profile.position) } download { (format) }
                }
            }
        }
    }
}

fn without_data(build: &BuildName, status: &BuildStatus, first: &ObjectList) -> Markup {
    html! {
        @if !first.objects.is_empty() {
            section {
                h2 { "Objects without data" }
                ul.files { @for object in &first.objects { li { code { (object.path) } " " span.quiet { (counted(object.functions, "function")) } } } }
                @if first.next_cursor.is_some() {
                    p { a href={ "/builds/" (build) "/objects?has_data=false" } { "All " (grouped(status.summary.objects_lacking_data())) " →" } }
                }
            }
        }
    }
}

fn trouble(build: &BuildName, status: &BuildStatus) -> Markup {
    html! {
        @if !status.flagged.is_empty() {
            section {
                h2 { "Flagged uploads" }
                @for upload in &status.flagged {
                    article {
                        (parts::upload_link(build, &upload.id))
                        @if let Some(host) = &upload.host { span.quiet { " from " (printable(host)) } }
                        p { (parts::sentence(&upload.warning.detail)) }
                    }
                }
            }
        }
        @if !status.refusals.is_empty() {
            section {
                h2 { "Recent refusals" }
                @for refusal in &status.refusals {
                    article {
                        strong { (printable(&refusal.host)) } span.quiet { ", " (parts::ago(refusal.time)) }
                        p { (parts::sentence(&refusal.detail)) }
                        (parts::file_problems(&refusal.files))
                    }
                }
            }
        }
    }
}
