//! The frame around every page.

use arcsum_api::BuildName;
use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use crate::access::Caller;

pub(super) type Document = Html<String>;

pub(super) fn document(title: &str, signed_in: bool, content: Markup) -> Document {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · arcsum" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/style.css";
            }
            body {
                header {
                    a.brand href="/" { "arcsum" }
                    @if signed_in { form method="post" action="/sign-out" { button.plain { "Sign out" } } }
                }
                main { (content) }
            }
        }
    };
    Html(markup.into_string())
}

pub(super) fn page(title: &str, caller: &Caller, content: Markup) -> Document {
    document(title, matches!(caller, Caller::Holder(_)), content)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tab {
    Overview,
    Functions,
    Objects,
    Uploads,
    Compare,
}

pub(super) fn build_page(
    build: &BuildName,
    current: Tab,
    caller: &Caller,
    content: Markup,
) -> Document {
    let tabs = [
        (Tab::Overview, "Overview", ""),
        (Tab::Functions, "Functions", "/functions"),
        (Tab::Objects, "Objects", "/objects"),
        (Tab::Uploads, "Uploads", "/uploads"),
        (Tab::Compare, "Compare", "/compare"),
    ];
    let framed = html! {
        h1 { span.quiet { (build.project()) "/" } (build.name()) }
        nav {
            @for (tab, name, path) in tabs {
                a href={ "/builds/" (build) (path) } aria-current=[(tab == current).then_some("page")] { (name) }
            }
        }
        (content)
    };
    page(build.as_str(), caller, framed)
}
