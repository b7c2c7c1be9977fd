use arcsum_api::{BuildList, BuildStatus, Label, Page, Problem, Query, counted, grouped, percent};
use clap::Args;

use crate::Result;
use crate::client::Client;
use crate::console::{Console, label_list, table};
use crate::pooling::BuildOrProject;

const VALUES_SHOWN: usize = 10;

#[derive(Args)]
pub(crate) struct Status {
    /// PROJECT/NAME, or a PROJECT to list its builds, newest first; without it, all are listed
    #[arg(value_name = "BUILD|PROJECT")]
    subject: Option<BuildOrProject>,
    /// Fail unless an upload of the build has this label
    #[arg(long, value_name = "K=V", requires = "subject")]
    expect: Vec<Label>,
}

impl Status {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let list = match &self.subject {
            Some(build @ BuildOrProject::Build(_)) => {
                let status: BuildStatus =
                    client.get(&build.route(Query::default().with("expect", &self.expect)))?;
                return console.result_lines(&status, || describe(&status));
            }
            Some(_) if !self.expect.is_empty() => {
                return Err(Problem::bad_request(
                    "--expect is for one build: name it as PROJECT/NAME",
                ));
            }
            Some(project) => client.get(&project.route(""))?,
            None => all_builds(client)?,
        };
        list.out_of_service.iter().for_each(|broken| {
            console.warn(format_args!("{} is out of service: {}", broken.build, broken.detail))
        });
        let rows = list.builds.iter().map(|build| {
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
                build
                    .warnings
                    .iter()
                    .map(|warning| warning.code.to_string())
                    .collect::<Vec<_>>()
                    .join(" "),
            ]
        });
        console.result_lines(&list, || match list.builds.len() + list.out_of_service.len() {
            0 => vec!["No builds yet. Register one: arcsum register PROJECT/NAME BUILD_DIR".into()],
            _ => table(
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
            ),
        })
    }
}

pub(super) fn all_builds(client: &Client) -> Result<BuildList> {
    all_pages(|page| client.get(&format!("/v1/builds{}", page.add_to(Query::default()))))
}

pub(super) fn all_pages(read: impl Fn(&Page) -> Result<BuildList>) -> Result<BuildList> {
    let mut page = Page::default();
    let mut all = read(&page)?;
    while let Some(cursor) = all.next_cursor.take() {
        page.cursor = Some(cursor);
        let next = read(&page)?;
        all.builds.extend(next.builds);
        all.out_of_service.extend(next.out_of_service);
        all.next_cursor = next.next_cursor;
    }
    Ok(all)
}

fn describe(status: &BuildStatus) -> Vec<String> {
    let summary = &status.summary;
    let mut text = vec![format!(
        "{}: {} in {}, at position {}",
        summary.build,
        counted(summary.runs, "run"),
        counted(summary.uploads, "upload"),
        summary.position
    )];
    let mut line = |name: &str, value: String| {
        if !value.is_empty() {
            text.push(format!("  {name:<13}{value}"));
        }
    };
    let without_code = Some(summary.objects_without_functions)
        .filter(|&count| count > 0)
        .map(|count| format!(", {} without code", grouped(count)));
    line(
        "objects",
        format!(
            "{} registered, {} with data{}",
            grouped(summary.objects),
            grouped(summary.objects_with_data),
            without_code.unwrap_or_default()
        ),
    );
    line(
        "compiler",
        status.compilers.join(", ")
            + if status.ignore_stamps { "; stamps are ignored" } else { "" },
    );
    line("labels", label_list(&summary.labels));
    line("last upload", summary.last_upload.map(|time| time.to_string()).unwrap_or_default());
    line(
        "dropped",
        if status.dropped_uploads > 0 {
            counted(status.dropped_uploads, "upload")
        } else {
            String::new()
        },
    );
    let earlier = status.convergence.iter().filter(|point| point.uploads < summary.uploads);
    let points: Vec<_> = earlier
        .map(|point| format!("{} after {}", percent(point.overlap), grouped(point.uploads)))
        .collect();
    line(
        "convergence",
        if points.is_empty() {
            String::new()
        } else {
            format!("overlap with now: {}", points.join(", "))
        },
    );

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
    if !rows.is_empty() {
        text.push(String::new());
        text.extend(table(["LABEL", ">RUNS", ">UPLOADS", ">SHARE"], rows));
    }
    let mut section = |heading: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            text.extend([String::new(), format!("{heading}:")]);
            text.extend(lines.iter().map(|line| format!("  {line}")));
        }
    };
    let flagged = status.flagged.iter().map(|upload| {
        let host = upload.host.as_ref().map(|host| format!(" from {host}")).unwrap_or_default();
        format!("{}{host}: {}", upload.id, upload.warning.detail)
    });
    section("Flagged uploads", flagged.collect());
    let refusals = status.refusals.iter().flat_map(|refusal| {
        let files = refusal
            .files
            .iter()
            .map(|file| format!("  {} [{}]: {}", file.path, file.code, file.detail));
        std::iter::once(format!("{} from {}: {}", refusal.time, refusal.host, refusal.detail))
            .chain(files)
    });
    let heading = match status.refusals.len() as u64 {
        listed if listed < status.refused_uploads => {
            format!("Recent refusals, {listed} of {}", grouped(status.refused_uploads))
        }
        _ => "Recent refusals".into(),
    };
    section(&heading, refusals.collect());
    text
}
