//! The list of builds.

use arcsum_api::{BuildSummary, Query, grouped};
use axum::http::HeaderMap;
use maud::{Markup, html};

use super::layout::{self, Document};
use super::parts;
use crate::access::Caller;
use crate::extract::Params;
use crate::lanes::Lane;
use crate::reply::Reply;
use crate::tokens::Scope;
use crate::work::Work;

pub(super) async fn page(
    work: Work,
    caller: Caller,
    params: Params,
    headers: HeaderMap,
) -> Reply<Document> {
    caller.require(Scope::Read, None)?;
    let (page, server) =
        (params.read(arcsum_api::Page::take)?, parts::server_option(work.app.scheme, &headers));
    let rendered = work.run(Lane::Read, move |store| {
        let mut list = store.builds(&page, |build| caller.may_read(build))?;
        let rows = list.builds.len() + list.out_of_service.len();
        if rows == 0 && page == arcsum_api::Page::default() {
            return Ok(layout::page("Get started", &caller, getting_started(&server)));
        }
        list.builds.sort_by(|a, b| a.build.project().cmp(b.build.project()).then(b.last_upload.cmp(&a.last_upload)));
        let content = html! {
            h1 { "Builds" }
            (parts::filter_form(&page, "Project or build name", html! {}))
            @for broken in &list.out_of_service { p.notice { strong { (broken.build) " is out of service. " } (parts::sentence(&broken.detail)) } }
            @for builds in list.builds.chunk_by(|a, b| a.build.project() == b.build.project()) { (project(builds)) }
            (parts::pager(&page, Query::default(), rows, list.next_cursor))
        };
        Ok(layout::page("Builds", &caller, content))
    });
    rendered.await
}

fn project(builds: &[BuildSummary]) -> Markup {
    html! {
        section {
            @if let Some(first) = builds.first() { h2 { (first.build.project()) } }
            table.even {
                tr { th { "Build" } th.number { "Runs" } th.number { "Objects with data" } th.number.wide { "Last upload" } }
                @for build in builds {
                    tr {
                        td { a href={ "/builds/" (build.build) } { (build.build.name()) } " " (parts::badges(&build.warnings)) }
                        td.number { (grouped(build.runs)) }
                        td.number { (grouped(build.objects_with_data)) " of " (grouped(build.objects_with_code())) }
                        td.number.wide { @if let Some(time) = build.last_upload { (parts::ago(time)) } @else { span.quiet { "never" } } }
                    }
                }
            }
        }
    }
}

fn getting_started(server: &str) -> Markup {
    html! {
        h1 { "No builds yet" }
        section {
            p { "Compile and link with instrumentation, and with notes:" }
            pre { "gcc -O2 -fprofile-generate -ftest-coverage -c app.c -o build/app.o\ngcc -fprofile-generate build/app.o -o build/app" }
            p { "Register the notes, under a project and a build name:" }
            pre { "arcsum register" (server) " app/v1 build/" }
            p { "Run your workloads, on any number of hosts:" }
            pre { "arcsum run" (server) " app/v1 -- build/app" }
            p { "Pull the profile, and compile again with the flags that this prints:" }
            pre { "arcsum pull" (server) " app/v1 --into build/" }
        }
    }
}
