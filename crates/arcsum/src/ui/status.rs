//! A build's status, for people.

use arcsum_api::{BuildStatus, JudgedList, Purpose, Readiness, Refusal, counted, grouped, percent};
use arcsum_coverage::wording::measures;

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
    let verdict = status.verdict.as_ref().map(verdict_lines).unwrap_or_default();
    text.extend(verdict);
    text.push(String::new());
    for (name, value) in facts(status).into_iter().filter(|(_, value)| !value.is_empty()) {
        text.push(format!("  {name:<13}{value}"));
    }
    for section in [shares(status), flagged(status), refusals(status)] {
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
    let is_for_coverage =
        status.verdict.as_ref().is_some_and(|verdict| verdict.purpose == Purpose::Coverage);
    let earlier = status
        .convergence
        .iter()
        .filter(|point| point.uploads < summary.uploads && !is_for_coverage);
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

pub(crate) fn verdict_lines(verdict: &Readiness) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(totals) = verdict.coverage {
        let measures = measures(totals).into_iter().filter(|(_, covered)| covered.total > 0);
        let shares = measures.map(|(name, covered)| {
            format!("{} of {}", percent(covered.share()), name.to_lowercase())
        });
        lines.push(format!("Covered: {}.", Vec::from_iter(shares).join(", ")));
    }
    lines.push(match verdict.ready {
        true => format!("{}. {}", verdict.headline(), verdict.assurance()),
        false => format!("{}:", verdict.headline()),
    });
    for finding in &verdict.findings {
        lines.push(format!("  {}", finding.in_full()));
        lines.push(format!("    arcsum {}", shell_line(&finding.command)));
    }
    lines.extend(verdict.unchecked.iter().map(|note| format!("Not checked: {note}.")));
    lines
}

pub(crate) fn describe_list(judged: &JudgedList) -> Vec<String> {
    let list = &judged.list;
    if list.builds.is_empty() && list.out_of_service.is_empty() {
        return vec!["No builds yet. Register one: arcsum register PROJECT/NAME BUILD_DIR".into()];
    }
    let rows = list.builds.iter().map(|build| {
        let codes = Vec::from_iter(
            judged.findings_of(build).iter().map(|warning| warning.code.to_string()),
        );
        [
            build.build.to_string(),
            grouped(build.runs),
            grouped(build.uploads),
            format!(
                "{} of {}",
                grouped(build.objects_with_data),
                grouped(build.objects_with_code())
            ),
            build.registered.map(|time| time.to_string()).unwrap_or_default(),
            build.last_upload.map_or("never".into(), |time| time.to_string()),
            codes.join(" "),
        ]
    });
    table(
        [
            "BUILD",
            ">RUNS",
            ">UPLOADS",
            ">OBJECTS WITH DATA",
            "REGISTERED",
            "LAST UPLOAD",
            "WARNINGS",
        ],
        rows,
    )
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
    if (status.refusals.len() as u64) < status.refused_uploads {
        lines.push("  --all-refusals lists the last 200.".into());
    }
    lines
}
