//! Pieces that several pages use.

use arcsum_api::{
    BuildName, Covered, FileProblem, FunctionInfo, FunctionName, Labels, Query, Timestamp,
    UploadId, Warning, counted, grouped, percent, printable,
};
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::charts::bar;
use super::visit::Visit;

/// A message as a sentence, with what it puts in backticks as code.
pub(super) fn sentence(text: &str) -> Markup {
    let mut text = printable(text);
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
        "."
    }
}

pub(super) fn ago(time: Timestamp) -> Markup {
    let text = match time.elapsed().as_secs() {
        ..60 => "just now".to_owned(),
        seconds @ ..3600 => format!("{} ago", counted(seconds / 60, "minute")),
        seconds @ ..172_800 => format!("{} ago", counted(seconds / 3600, "hour")),
        seconds => format!("{} ago", counted(seconds / 86_400, "day")),
    };
    html! { time datetime=(time) title=(time) { (text) } }
}

pub(super) fn figure(name: &str, value: impl maud::Render) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub(super) fn share(fraction: f64) -> Markup {
    html! { span.share { (bar(fraction)) span { (percent(fraction)) } } }
}

pub(super) fn labels(labels: &Labels) -> Markup {
    html! { @for (key, value) in labels { span.chip { (key) "=" (printable(value)) } " " } }
}

pub(super) fn badges(warnings: &[Warning]) -> Markup {
    html! { @for warning in warnings { span.chip.warn title=(warning.detail) { (warning.code.to_string().replace('_', " ")) } " " } }
}

pub(super) fn warnings(warnings: &[Warning]) -> Markup {
    html! { @for warning in warnings { p.notice { (sentence(&warning.detail)) } } }
}

pub(super) fn file_problems(files: &[FileProblem]) -> Markup {
    html! { ul.files { @for file in files { li { code { (file.path) } " " span.chip.warn { (file.code) } br; (sentence(&file.detail)) } } } }
}

pub(super) fn covered(covered: Covered) -> Markup {
    html! { @if covered.total > 0 { (share(covered.share())) small { (grouped(covered.covered)) " of " (grouped(covered.total)) } } }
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
