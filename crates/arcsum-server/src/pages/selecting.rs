//! Shows which uploads a page is about, and lets that be changed.

use arcsum_api::{Query, Selection, printable};
use maud::{Markup, html};

pub(super) fn hidden_fields(query: &Query) -> Markup {
    html! { @for (key, value) in query.pairs() { input type="hidden" name=(key) value=(value); } }
}

/// A link to the same page. An empty one would keep the present query.
pub(super) fn with_query(query: &Query) -> String {
    format!("?{}", query.to_string().trim_start_matches('?'))
}

fn in_words(key: &str, value: &str) -> String {
    match key {
        "label" => printable(value),
        "not_label" => format!("not {}", printable(value)),
        "at" => format!("at position {value}"),
        "consistent" => "consistent only".into(),
        _ => format!("{key} {}", printable(value)),
    }
}

fn field(name: &str, text: &str, example: &str, value: Option<impl ToString>) -> Markup {
    html! { label.field { (text) input name=(name) placeholder=(example) value=[value.map(|value| value.to_string())]; } }
}

/// For a query that was refused: each of its values as it was typed, to put right.
pub(super) fn correction_form(query: &Query) -> Markup {
    let typed = Vec::from_iter(query.pairs().filter(|(_, value)| !value.is_empty()));
    html! {
        @if !typed.is_empty() {
            form.selection.narrowed {
                div.fields { @for (key, value) in typed { (field(key, &key.replace('_', " "), "", Some(value))) } }
                p { button { "Try again" } }
            }
        }
    }
}

pub(super) fn selection_form(
    selection: &Selection,
    page_query: &Query,
    has_positions: bool,
) -> Markup {
    let (query, is_all) =
        (selection.add_to(Query::default(), ""), *selection == Selection::default());
    let has_box =
        |(key, _): &(&str, &str)| matches!(*key, "label" | "not_label" | "weight" | "balance");
    html! {
        details.selection.narrowed[!is_all] {
            summary {
                @if is_all { "All uploads" } @else { "Only these uploads: " }
                @for (key, value) in query.pairs() { span.chip { (in_words(key, value)) } " " }
            }
            form {
                (hidden_fields(page_query))
                @for (key, value) in query.pairs().filter(has_box) {
                    label { input type="checkbox" name=(key) value=(value) checked; " " (in_words(key, value)) }
                }
                div.fields {
                    (field("label", "With the label", "suite=perf", None::<&str>))
                    (field("not_label", "Without the label", "host=slow-1", None::<&str>))
                    (field("since", "Since", "7d, or 2026-01-31", selection.since))
                    (field("until", "Until", "1h, or 2026-01-31", selection.until))
                    @if has_positions { (field("at", "As it was at position", "42", selection.at)) }
                }
                p.row {
                    label { input type="checkbox" name="consistent" value="true" checked[selection.consistent]; " only those whose counts add up" }
                    button { "Select" }
                    @if !is_all { a href=(with_query(page_query)) { "Show all uploads" } }
                }
            }
        }
    }
}
