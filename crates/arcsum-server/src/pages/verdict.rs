//! Shows the verdict, with a way from each finding to its evidence.

use arcsum_api::{BuildName, Label, Query, Readiness, WarningCode};
use maud::{Markup, html};

use super::parts::sentence;
use super::visit::Visit;

fn evidence(visit: &Visit, build: &BuildName, code: WarningCode) -> Markup {
    let (link, query) = (|page, query| visit.link(build, page, query), visit.query());
    let (address, text) = match code {
        WarningCode::LooksCumulative
        | WarningCode::FilesLeftOut
        | WarningCode::InconsistentFlow => {
            (link("/uploads", query.with("flag", [code])), "See the uploads")
        }
        WarningCode::InexactUploads => (
            link("/uploads", query.with("label", [format!("{}=true", Label::INEXACT)])),
            "See the uploads",
        ),
        WarningCode::DominantUpload => ("#flagged".into(), "See the upload"),
        WarningCode::RefusedUploads => ("#refusals".into(), "See the refusals"),
        WarningCode::UnsettledProfile => ("#convergence".into(), "See how it has moved"),
        WarningCode::ObjectsWithoutData => {
            (link("/objects", query.with("has_data", [false])), "See the objects")
        }
        WarningCode::ThinTraining => (link("/functions", query), "See what ran"),
        WarningCode::NoUploads => (link("/uploads", Query::default()), "See all uploads"),
        _ => (link("/objects", query), "See the objects"),
    };
    html! { a href=(address) { (text) } }
}

pub(super) fn verdict(visit: &Visit, build: &BuildName, readiness: &Readiness) -> Markup {
    html! {
        section.verdict.ready[readiness.ready] {
            h2 { (readiness.headline()) }
            @if readiness.ready { p { "As far as the daemon can tell, nothing was counted twice, left out or lost, and more runs of the same kind would change little." } }
            ul {
                @for finding in &readiness.findings {
                    li { (sentence(&finding.warning.detail)) " " (evidence(visit, build, finding.warning.code)) (visit.command(&finding.command)) }
                }
            }
        }
    }
}
