//! Pieces that several pages use.

use arcsum_model::{CoverageTotals, Covered, Warning, grouped, percent, printable};
use maud::{Markup, html};

use super::Views;
use crate::report::wording::{change, measures};

/// A message as a sentence, with what it puts in backticks as code.
pub fn sentence(text: &str) -> Markup {
    let mut text = printable(text);
    // A name keeps its case.
    let starts_with_a_word = text
        .split([' ', ','])
        .next()
        .is_some_and(|first| first.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'\''));
    if let Some(first) = text.get_mut(..1).filter(|_| starts_with_a_word) {
        first.make_ascii_uppercase();
    }
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
        "."
    }
}

/// The `<head>` of any page.
pub fn head(title: &str, stylesheet: &str) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) }
            link rel="icon" href="data:,";
            link rel="stylesheet" href=(stylesheet);
        }
    }
}

pub fn warnings(warnings: &[Warning]) -> Markup {
    html! { @for warning in warnings { p.notice { (sentence(&warning.detail)) } } }
}

pub fn figure(name: &str, value: impl maud::Render) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub fn share(fraction: f64) -> Markup {
    html! {
        span.share {
            svg.bar aria-hidden="true" {
                rect.track width="100%" height="100%" {}
                rect width=(format!("{:.2}%", 100.0 * fraction.clamp(0.0, 1.0))) height="100%" {}
            }
            span { (percent(fraction)) }
        }
    }
}

pub(super) fn covered(covered: Covered) -> Markup {
    html! { @if covered.total > 0 { (share(covered.share())) small { (grouped(covered.covered)) " of " (grouped(covered.total)) } } }
}

pub(super) fn moved(now: Covered, before: Covered) -> Markup {
    let text = change(now, before);
    html! { @if !text.is_empty() { span class=(if text.starts_with('-') { "down" } else { "up" }) title="Points of a percent, against the base" { (text) } } }
}

pub fn figures(totals: CoverageTotals, before: Option<CoverageTotals>) -> Markup {
    let pairs = measures(totals).into_iter().zip(measures(before.unwrap_or_default()));
    html! {
        dl.figures {
            @for ((name, now), (_, before)) in pairs.filter(|((_, now), _)| now.total > 0) {
                (figure(name, html! { (percent(now.share())) " " small { (moved(now, before)) } " " small.count { (grouped(now.covered)) " of " (grouped(now.total)) } }))
            }
        }
    }
}

impl Views<'_> {
    pub fn warnings(&self) -> Markup {
        html! { (warnings(&self.report.warnings)) @if let Some(comparison) = self.comparison { (warnings(&comparison.warnings)) } }
    }

    /// For a directory, with its final slash, or a file.
    pub fn breadcrumbs(&self, name: &str) -> Markup {
        let (mut crumbs, mut end) = (Vec::new(), 0);
        for part in name.split_inclusive('/') {
            end += part.len();
            let link = (end < name.len()).then(|| self.links.directory(&name[..end]));
            crumbs.push(
                html! { @if let Some(link) = link { a href=(link) { (part) } } @else { (part) } },
            );
        }
        html! { h2 { a href=(self.links.directory("")) { "All files" } @if !crumbs.is_empty() { span.quiet { " › " } } @for crumb in crumbs { (crumb) } } }
    }
}
