//! The list of builds.

use arcsum_api::{BuildSummary, JudgedList, OutOfService, Page, grouped};
use maud::{Markup, html};

use super::layout::{self, Document};
use super::paging::{Paging, Rows};
use super::parts;
use super::visit::Visit;
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::auth::tokens::Scope;
use crate::reply::Reply;

pub(super) async fn page(work: Work, visit: Visit) -> Reply<Document> {
    visit.caller.require(Scope::Read, None)?;
    let paging = visit.parameters(Paging::take)?;
    let rendered = work.run(Lane::Read, move |store| {
        let judged = store.judge_list(store.latest_builds(&paging.page, |build| visit.caller.may_read(build))?)?;
        let list = &judged.list;
        let shown = list.builds.len() + list.out_of_service.len();
        if shown == 0 && paging.page == Page::default() {
            return Ok(layout::page("Get started", &visit, getting_started(&visit)));
        }
        let page_query = visit.query_elsewhere();
        let content = html! {
            h1 { "Builds " small { "latest activity first" } }
            (paging.filter_form("Project or build name", &page_query, html! {}))
            (out_of_service(&list.out_of_service))
            section { (table(&visit, &judged)) }
            (paging.pager(&page_query, Rows { shown, total: list.total, next_cursor: list.next_cursor.clone() }))
        };
        Ok(layout::page("Builds", &visit, content))
    });
    rendered.await
}

pub(super) fn out_of_service(builds: &[OutOfService]) -> Markup {
    html! { @for broken in builds { p.notice { strong { (broken.build) " is out of service. " } (parts::sentence(&broken.detail)) } } }
}

fn table(visit: &Visit, judged: &JudgedList) -> Markup {
    html! {
        table {
            tr { th { "Project and build" } th.number { "Runs" } th.number { "Objects with data" } th.number.wide { "Last upload" } }
            @for summary @ BuildSummary { build, .. } in &judged.list.builds {
                tr {
                    td {
                        a href=(visit.project_link(build.project())) { (build.project()) } span.quiet { " / " }
                        a href=(visit.link(build, "", visit.query_elsewhere())) { strong { (build.name()) } } " " (parts::badges(judged.findings_of(summary)))
                        @if judged.findings.get(build).is_some_and(Vec::is_empty) { span.chip.well { "ready" } }
                    }
                    td.number { (grouped(summary.runs)) }
                    td.number { (grouped(summary.objects_with_data)) " of " (grouped(summary.objects_with_code())) }
                    td.number.wide { @if let Some(time) = summary.last_upload { (parts::ago(time)) } @else { span.quiet { "never" } } }
                }
            }
        }
    }
}

fn getting_started(visit: &Visit) -> Markup {
    html! {
        @if visit.has_token() {
            h1 { "No builds that this token may read" }
            p { "Either there are none yet, or the token is for other projects. Sign out to use another." }
        } @else {
            h1 { "No builds yet" }
        }
        section {
            p { "Compile and link with instrumentation, and with notes:" }
            pre { "mkdir -p build\ngcc -O2 -fprofile-generate -ftest-coverage -c app.c -o build/app.o\ngcc -fprofile-generate build/app.o -o build/app" }
            p { "Register the notes, under a project and a build name:" }
            (visit.command(["register", "app/v1", "build/", "--sources", "."]))
            p { "Run your workloads, on any number of hosts:" }
            (visit.command(["run", "app/v1", "--", "build/app"]))
            p { "Pull the profile, and compile again with the flags that this prints:" }
            (visit.command(["pull", "app/v1", "--into", "build/"]))
        }
    }
}
