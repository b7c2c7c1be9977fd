//! Shows the verdict, with a way from each finding to its evidence.

use arcsum_api::{Finding, Query, Readiness, WarningCode};
use arcsum_coverage::html::figures;
use maud::{Markup, html};

use super::parts::sentence;
use super::visit::Visit;

fn evidence(visit: &Visit, finding: &Finding) -> Markup {
    let Some(build) = &finding.build else { return html! {} };
    let (link, query, code) =
        (|page, query| visit.link(build, page, query), visit.query(), finding.warning.code);
    let (address, text) = match code {
        _ if !finding.uploads.is_empty() => {
            (link("/uploads", query.with("flag", [code])), "See the uploads")
        }
        WarningCode::RefusedUploads => {
            (link("", query.with_flag("all_refusals", true)) + "#refusals", "See the refusals")
        }
        WarningCode::UnsettledProfile => (link("", query) + "#convergence", "See how it has moved"),
        WarningCode::ObjectsWithoutData => {
            (link("/objects", query.with("has_data", [false])), "See the objects")
        }
        WarningCode::ThinTraining => (link("/functions", query), "See what ran"),
        WarningCode::NoUploads => (link("/uploads", Query::default()), "See all uploads"),
        _ => (link("/objects", query), "See the objects"),
    };
    html! { a href=(address) { (text) } }
}

pub(super) fn verdict(visit: &Visit, readiness: &Readiness) -> Markup {
    html! {
        @if let Some(totals) = readiness.coverage { (figures(totals, None)) }
        section.verdict.ready[readiness.ready] {
            h2 { (readiness.headline()) }
            @if readiness.ready { p { (readiness.assurance()) } }
            ul {
                @for finding in &readiness.findings {
                    li { (sentence(&finding.in_full())) " " (evidence(visit, finding)) (visit.command(&finding.command)) }
                }
            }
            @for note in &readiness.unchecked { p { "Not checked: " (sentence(note)) } }
        }
    }
}
