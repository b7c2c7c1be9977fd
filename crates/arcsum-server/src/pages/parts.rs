//! Pieces that several pages use.

use arcsum_api::{
    BuildName, FileProblem, FunctionInfo, FunctionName, Labels, Query, Timestamp, UploadId,
    Warning, counted, grouped, printable,
};
pub(super) use arcsum_coverage::html::{figure, sentence, share, warnings};
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::visit::Visit;

pub(super) fn ago(time: Timestamp) -> Markup {
    let text = match time.elapsed().as_secs() {
        ..60 => "just now".to_owned(),
        seconds @ ..3600 => format!("{} ago", counted(seconds / 60, "minute")),
        seconds @ ..172_800 => format!("{} ago", counted(seconds / 3600, "hour")),
        seconds => format!("{} ago", counted(seconds / 86_400, "day")),
    };
    html! { time datetime=(time) title=(time) { (text) } }
}

pub(super) fn labels(labels: &Labels) -> Markup {
    html! { @for (key, value) in labels { span.chip { (key) "=" (printable(value)) } " " } }
}

pub(super) fn badges(warnings: &[Warning]) -> Markup {
    html! { @for warning in warnings { span.chip.warn title=(warning.detail) { (warning.code.to_string().replace('_', " ")) } " " } }
}

pub(super) fn file_problems(files: &[FileProblem]) -> Markup {
    html! { ul.files { @for file in files { li { code { (file.path) } " " span.chip.warn { (file.code) } br; (sentence(&file.detail)) } } } }
}

/// A link to the API's `NAME.EXTENSION`, which is saved under the build's name.
pub(super) fn download(
    visit: &Visit,
    build: &BuildName,
    name: &str,
    extension: &str,
    query: &Query,
    text: &str,
) -> Markup {
    let saved_as = format!("{}-{}-{name}.{extension}", build.project(), build.name());
    html! { a href={ (visit.root) "v1/builds/" (build) "/" (name) "." (extension) (query) } download=(saved_as) { (text) } }
}

pub(super) fn upload_link(visit: &Visit, build: &BuildName, id: &UploadId) -> Markup {
    let page = format!("/uploads/{}", utf8_percent_encode(id.as_str(), NON_ALPHANUMERIC));
    html! { a.id href=(visit.link(build, &page, visit.query())) { (printable(id.as_str())) } }
}

/// It leads to the function's lines in `build`, under the selection that `query` has.
pub(super) fn function(
    visit: &Visit,
    build: &BuildName,
    query: Query,
    function: &FunctionName,
) -> Markup {
    let query = query
        .with("symbol", [&function.symbol])
        .with("near", [function.line])
        .with("object", [&function.object])
        .with("file", [&function.source]);
    html! {
        a.function href={ (visit.link(build, "/source", query)) "#L" (function.line) } title=(function.name) { code { (function.name) } }
        small.place title=(function.object) { (function.source) ":" (function.line) }
    }
}

pub(super) fn function_table(
    visit: &Visit,
    build: &BuildName,
    functions: &[FunctionInfo],
) -> Markup {
    html! {
        table {
            tr { th { "Function" } th.number.wide { "Calls" } th.number { "Share of counts" } }
            @for info in functions {
                tr {
                    td { (function(visit, build, visit.query(), &info.function)) }
                    td.number.wide { @if info.executed { (grouped(info.entry_count)) } }
                    td.number { @if info.executed { (share(info.share)) } @else { span.quiet { "never ran" } } }
                }
            }
        }
    }
}
