//! Pieces that several pages use.

use arcsum_api::{
    BuildName, FileProblem, FunctionInfo, FunctionName, Labels, Page, Query, Timestamp, UploadId,
    Warning, counted, grouped, percent, printable,
};
use axum::http::HeaderMap;
use axum::http::header::HOST;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::charts::bar;
use crate::access::header;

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

/// The `--server` option that reaches this daemon, unless it is the default.
pub(super) fn server_option(scheme: &str, headers: &HeaderMap) -> String {
    match header(headers, HOST).filter(|host| (scheme, *host) != ("http", "127.0.0.1:7420")) {
        Some(host) => {
            format!(" --server {}", arcsum_api::shell_word(&format!("{scheme}://{host}")))
        }
        None => String::new(),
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

pub(super) fn upload_link(build: &BuildName, id: &UploadId) -> Markup {
    html! { a.id href={ "/builds/" (build) "/uploads/" (utf8_percent_encode(id.as_str(), NON_ALPHANUMERIC)) } { (printable(id.as_str())) } }
}

pub(super) fn function(function: &FunctionName) -> Markup {
    html! { code title=(function.symbol) { (function.name) } small title=(function.object) { (function.source) ":" (function.line) } }
}

pub(super) fn function_table(functions: &[FunctionInfo]) -> Markup {
    html! {
        table {
            tr { th { "Function" } th.number.wide { "Calls" } th.number { "Share of counts" } }
            @for info in functions {
                tr {
                    td { (function(&info.function)) }
                    td.number.wide { @if info.executed { (grouped(info.entry_count)) } }
                    td.number { @if info.executed { (share(info.share)) } @else { span.quiet { "never ran" } } }
                }
            }
        }
    }
}

/// `kept` are the page's other parameters, as hidden fields.
pub(super) fn filter_form(page: &Page, placeholder: &str, kept: Markup) -> Markup {
    html! {
        form.row role="search" {
            input type="search" name="filter" value=[&page.filter] placeholder=(placeholder) aria-label=(placeholder);
            (kept)
            button { "Filter" }
        }
    }
}

pub(super) fn pager(page: &Page, kept: Query, rows: usize, next_cursor: Option<String>) -> Markup {
    let link = |cursor: Option<String>| {
        let mut page = page.clone();
        page.cursor = cursor;
        format!("?{}", page.add_to(kept.clone()).to_string().trim_start_matches('?'))
    };
    html! {
        @if rows == 0 { p.quiet { @if next_cursor.is_some() { "No match in this stretch; there is more to search." } @else { "Nothing to show." } } }
        p.row {
            @if page.cursor.is_some() { a href=(link(None)) { "← First page" } }
            @if next_cursor.is_some() { a rel="next" href=(link(next_cursor)) { "Next page →" } }
        }
    }
}
