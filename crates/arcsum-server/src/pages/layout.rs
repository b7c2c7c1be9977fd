//! The frame around every page.

use arcsum_api::{BuildName, Query};
use arcsum_coverage::html::head;
use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::selecting::selection_form;
use super::visit::Visit;

pub(super) type Document = Html<String>;

pub(super) fn document(title: &str, root: &str, signed_in: bool, content: Markup) -> Document {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            (head(&format!("{title} · arcsum"), &format!("{root}style.css")))
            body {
                header {
                    a.brand href=(root) { "arcsum" }
                    @if signed_in { form method="post" action={ (root) "sign-out" } { button.plain { "Sign out" } } }
                }
                main { (content) }
            }
        }
    };
    Html(markup.into_string())
}

pub(super) fn page(title: &str, visit: &Visit, content: Markup) -> Document {
    let content = html! {
        (content)
        @if visit.has_token() && content.0.contains("<pre>arcsum ") {
            p.quiet { "Commands need a token in " code { "ARCSUM_TOKEN" } ", and for " code { "drop" } ", " code { "keep" } " and " code { "restore" } " one with the scope admin." }
        }
    };
    document(title, &visit.root, visit.has_token(), content)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tab {
    Overview,
    Coverage,
    Functions,
    Objects,
    Uploads,
    Compare,
}

const TABS: [(Tab, &str, &str); 6] = [
    (Tab::Overview, "Overview", ""),
    (Tab::Coverage, "Coverage", "/coverage"),
    (Tab::Functions, "Functions", "/functions"),
    (Tab::Objects, "Objects", "/objects"),
    (Tab::Uploads, "Uploads", "/uploads"),
    (Tab::Compare, "Compare", "/compare"),
];

/// `page_query` are the page's own parameters that a new selection leaves as they are.
pub(super) fn build_page(
    build: &BuildName,
    current: Tab,
    visit: &Visit,
    page_query: &Query,
    content: Markup,
) -> Document {
    let framed = html! {
        h1 { a.quiet href=(visit.project_link(build.project())) { (build.project()) } span.quiet { "/" } (build.name()) }
        nav.tabs aria-label="This build" {
            @for (tab, name, path) in TABS {
                a href=(visit.link(build, path, visit.query())) aria-current=[(tab == current).then_some("page")] { (name) }
            }
        }
        (selection_form(&visit.selection, page_query, true))
        (content)
    };
    page(build.as_str(), visit, framed)
}
