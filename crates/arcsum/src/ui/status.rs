//! A build's status, for people.

use arcsum_api::{BuildStatus, Readiness, Refusal, counted, grouped, percent};

use crate::output::profile::shell_line;
use crate::ui::console::{label_list, table};

const VALUES_SHOWN: usize = 10;

pub(crate) fn describe(status: &BuildStatus) -> Vec<String> {
    let summary = &status.summary;
    let mut text = vec![format!(
        "{}: {} in {}, at position {}",
        summary.build,
        counted(summary.runs, "run"),
        counted(summary.uploads, "upload"),
        summary.position
    )];
    for (name, value) in facts(status).into_iter().filter(|(_, value)| !value.is_empty()) {
        text.push(format!("  {name:<13}{value}"));
    }
    for section in [
        status.verdict.as_ref().map(verdict).unwrap_or_default(),
        shares(status),
        flagged(status),
        refusals(status),
    ] {
        if !section.is_empty() {
            text.push(String::new());
            text.extend(section);
        }
    }
    text
}

fn facts(status: &BuildStatus) -> [(&str, String); 6] {
    let summary = &status.summary;
    let unless_zero = |number: u64, text: String| if number > 0 { text } else { String::new() };
    let without_code = unless_zero(
        summary.objects_without_functions,
        format!(", {} without code", grouped(summary.objects_without_functions)),
    );
    let earlier = status.convergence.iter().filter(|point| point.uploads < summary.uploads);
    let points: Vec<_> = earlier
        .map(|point| format!("{} after {}", percent(point.overlap), grouped(point.uploads)))
        .collect();
    [
        (
            "objects",
            format!(
                "{} registered, {} with data{without_code}",
                grouped(summary.objects),
                grouped(summary.objects_with_data)
            ),
        ),
        (
            "compiler",
            status.compilers.join(", ")
                + if status.ignore_stamps { "; stamps are ignored" } else { "" },
        ),
        ("labels", label_list(&summary.labels)),
        ("last upload", summary.last_upload.map(|time| time.to_string()).unwrap_or_default()),
        ("dropped", unless_zero(status.dropped_uploads, counted(status.dropped_uploads, "upload"))),
        (
            "convergence",
            unless_zero(points.len() as u64, format!("overlap with now: {}", points.join(", "))),
        ),
    ]
}

fn verdict(verdict: &Readiness) -> Vec<String> {
    let mut lines =
        vec![format!("{}{}", verdict.headline(), if verdict.ready { "." } else { ":" })];
    for finding in &verdict.findings {
        lines.extend([
            format!("  {}", finding.warning.detail),
            format!("    arcsum {}", shell_line(&finding.command)),
        ]);
    }
    lines
}

fn shares(status: &BuildStatus) -> Vec<String> {
    let mut rows = Vec::new();
    for group in &status.by_label {
        for row in group.abridged(VALUES_SHOWN) {
            let name = match row.value {
                Some(value) => format!("{}={value}", group.key),
                None => format!("{}, all others", group.key),
            };
            rows.push([name, grouped(row.runs), grouped(row.uploads), percent(row.share)]);
        }
    }
    if rows.is_empty() { Vec::new() } else { table(["LABEL", ">RUNS", ">UPLOADS", ">SHARE"], rows) }
}

/// None if nothing is listed.
fn heading(name: &str, listed: usize, all: u64) -> Option<String> {
    let part = if (listed as u64) < all {
        format!(", {listed} of {}", grouped(all))
    } else {
        String::new()
    };
    (listed > 0).then(|| format!("{name}{part}:"))
}

fn flagged(status: &BuildStatus) -> Vec<String> {
    let mut lines =
        Vec::from_iter(heading("Flagged uploads", status.flagged.len(), status.flagged_uploads()));
    for upload in &status.flagged {
        let host = upload.host.as_ref().map(|host| format!(" from {host}")).unwrap_or_default();
        lines.push(format!("  {}{host}: {}", upload.id, upload.warning.detail));
    }
    lines
}

fn refusals(status: &BuildStatus) -> Vec<String> {
    let mut lines =
        Vec::from_iter(heading("Recent refusals", status.refusals.len(), status.refused_uploads));
    for Refusal { time, host, id, labels, detail, files, made_good, .. } in &status.refusals {
        let id = id.as_ref().map(|id| format!(", id {id}")).unwrap_or_default();
        let labels =
            if labels.is_empty() { String::new() } else { format!(" ({})", label_list(labels)) };
        lines.push(format!(
            "  {time} from {host}{id}{labels}: {}",
            if *made_good { "made good since" } else { detail }
        ));
        lines.extend(
            files
                .iter()
                .filter(|_| !made_good)
                .map(|file| format!("    {} [{}]: {}", file.path, file.code, file.detail)),
        );
    }
    lines
}
