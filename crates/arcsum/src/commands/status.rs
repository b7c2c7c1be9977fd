use arcsum_api::{
    BuildList, BuildStatus, Label, Page, Problem, Query, Selection, WarningCode, grouped,
};
use arcsum_runner::client::Client;
use clap::Args;

use crate::Result;
use crate::args::pooling::BuildOrProject;
use crate::args::selecting::Selecting;
use crate::ui::console::{Console, table};
use crate::ui::status::describe;

#[derive(Args)]
pub(crate) struct Status {
    /// PROJECT/NAME, or a PROJECT to list its builds, newest first; without it, all are listed
    #[arg(value_name = "BUILD|PROJECT")]
    subject: Option<BuildOrProject>,
    /// Fail unless an upload of the build has this label
    #[arg(long, value_name = "K=V", requires = "subject")]
    expect: Vec<Label>,
    #[command(flatten)]
    selection: Selecting,
}

impl Status {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let query = Selection::from(self.selection)
            .add_to(Query::default(), "")
            .with("expect", &self.expect);
        let list = match &self.subject {
            Some(build @ BuildOrProject::Build(_)) => {
                let status: BuildStatus = client.get(&build.route(query))?;
                let unused = status
                    .summary
                    .warnings
                    .iter()
                    .filter(|warning| warning.code == WarningCode::UnusedLabel);
                unused.for_each(|warning| console.warn(&warning.detail));
                return console.result_lines(&status, || describe(&status));
            }
            _ if query != Query::default() => {
                return Err(Problem::bad_request(
                    "--expect and a selection are for one build: name it as PROJECT/NAME",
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
