//! The answer to "is this profile ready to ship?".

use arcsum_api::{BuildStatus, ProfileInfo, WarningCode, counted, percent};
use maud::{Markup, html};

use super::parts::sentence;

/// A profile counts as settled if the later half of its uploads left this much of it as it was.
const SETTLED_OVERLAP: f64 = 0.95;

const RECENT: std::time::Duration = std::time::Duration::from_secs(7 * 86_400);

/// Whether all is well, and the reason.
fn findings(status: &BuildStatus, profile: &ProfileInfo) -> Vec<(bool, String)> {
    let summary = &status.summary;
    let mut findings =
        vec![match status.convergence.iter().rfind(|point| 2 * point.uploads <= summary.uploads) {
            None => (
                false,
                "one upload cannot show whether more runs would change the profile".to_owned(),
            ),
            Some(point) => {
                let is_settled = point.overlap >= SETTLED_OVERLAP;
                let verdict = if is_settled {
                    "more runs of this kind would change little"
                } else {
                    "the profile is still moving"
                };
                (
                    is_settled,
                    format!(
                        "{verdict}: after {} it overlapped the present one by {}",
                        counted(point.uploads, "upload"),
                        percent(point.overlap)
                    ),
                )
            }
        }];
    findings.push(match summary.objects_lacking_data() {
        0 => (true, "every object that has code has data".to_owned()),
        lacking => (
            false,
            format!(
                "no data for {}, which will be compiled without a profile",
                counted(lacking, "object")
            ),
        ),
    });
    if summary.warnings.is_empty() {
        findings.push((true, "every upload is consistent, and none dominates".to_owned()));
    }
    let unusable = profile.warnings.iter().filter(|warning| {
        matches!(
            warning.code,
            WarningCode::CounterSaturated | WarningCode::NotForProfileUse | WarningCode::NoRuns
        )
    });
    findings.extend(
        summary.warnings.iter().chain(unusable).map(|warning| (false, warning.detail.clone())),
    );
    let refused = status.refusals.iter().filter(|refusal| refusal.time.elapsed() < RECENT).count();
    if refused > 0 {
        let more = if refused == status.refusals.len() && status.refused_uploads > refused as u64 {
            " or more"
        } else {
            ""
        };
        findings.push((
            false,
            format!(
                "{}{more} refused in the last week, so some runs may be missing",
                counted(refused, "upload")
            ),
        ));
    }
    findings
}

pub(super) fn verdict(status: &BuildStatus, profile: &ProfileInfo) -> Markup {
    let findings = findings(status, profile);
    let is_ready = findings.iter().all(|(is_well, _)| *is_well);
    html! {
        section.verdict.ready[is_ready] {
            h2 { @if is_ready { "Ready to ship" } @else { "Worth a look before shipping" } }
            ul { @for (is_well, reason) in &findings { li.well[*is_well] { (sentence(reason)) } } }
        }
    }
}
