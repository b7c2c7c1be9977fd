use std::path::PathBuf;
use std::process::ExitCode;

use arcsum_api::{
    BuildChange, BuildName, Compaction, Label, Query, UploadChange, UploadChanges, UploadId,
    UploadInfo, Verification, counted, failed_at,
};
use arcsum_runner::client::{Client, build_route, upload_route};
use arcsum_store::{Store, StoreOptions};
use bytes::Bytes;
use clap::Args;

use super::status::{all_builds, all_pages};
use crate::Result;
use crate::args::connection::Connection;
use crate::ui::console::{Console, table};

#[derive(Args)]
pub(crate) struct Toggle {
    /// PROJECT/NAME
    build: BuildName,
    /// As `arcsum uploads` lists them
    #[arg(required_unless_present = "labels", value_name = "ID")]
    ids: Vec<UploadId>,
    /// All uploads with this label; several values of one key are alternatives
    #[arg(long = "label", value_name = "K=V", conflicts_with = "ids")]
    labels: Vec<Label>,
}

impl Toggle {
    pub(crate) fn run(self, drop: bool, client: &Client, console: Console) -> Result<()> {
        if self.labels.is_empty() {
            self.by_ids(drop, client, console)
        } else {
            self.by_labels(drop, client, console)
        }
    }

    fn by_labels(self, drop: bool, client: &Client, console: Console) -> Result<()> {
        let (action, done) = if drop { ("drop", "dropped") } else { ("restore", "restored") };
        let query = Query::default().with("label", &self.labels);
        let changes: UploadChanges = client
            .post(&build_route(&self.build, format_args!("/{action}{query}")), Bytes::new())?;
        console.result(&changes, || match changes.uploads.last() {
            Some(last) => {
                format!(
                    "{}: {done} {}, at position {}",
                    self.build,
                    counted(changes.uploads.len(), "upload"),
                    last.position
                )
            }
            None => format!(
                "{}: nothing changed, since none of those uploads was left to be {done}",
                self.build
            ),
        })
    }

    fn by_ids(self, drop: bool, client: &Client, console: Console) -> Result<()> {
        let describe = |change: &UploadChange| {
            let done = match (change.changed, drop) {
                (true, true) => "dropped",
                (true, false) => "restored",
                (false, true) => "had already dropped",
                (false, false) => "was already counting",
            };
            format!("{}: {done} upload {}, at position {}", self.build, change.id, change.position)
        };
        change_each(&self.build, &self.ids, client, console, describe, |route| {
            if drop {
                client.delete(route)
            } else {
                client.post(&format!("{route}/restore"), Bytes::new())
            }
        })
    }
}

#[derive(Args)]
pub(crate) struct Keep {
    /// PROJECT/NAME
    build: BuildName,
    /// As `arcsum status` names them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<UploadId>,
}

impl Keep {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let describe = |UploadChange { id, position, dropped, changed }: &UploadChange| {
            let done = match changed {
                true => {
                    format!("upload {id} is taken for runs of its own, from position {position}")
                }
                false => format!("nothing changed, since no upload seems to contain upload {id}"),
            };
            let more = if *dropped { ". It is dropped until `arcsum restore`" } else { "" };
            format!("{}: {done}{more}", self.build)
        };
        change_each(&self.build, &self.ids, client, console, describe, |route| {
            client.post(&format!("{route}/keep"), Bytes::new())
        })
    }
}

/// `change` is given each upload's route.
fn change_each(
    build: &BuildName,
    ids: &[UploadId],
    client: &Client,
    console: Console,
    describe: impl Fn(&UploadChange) -> String,
    change: impl Fn(&str) -> Result<UploadChange>,
) -> Result<()> {
    // A mistyped id should change nothing, wherever it comes in the list.
    if ids.len() > 1 {
        for id in ids {
            client.get::<UploadInfo>(&upload_route(build, id))?;
        }
    }
    let mut changes = Vec::new();
    for id in ids {
        match change(&upload_route(build, id)) {
            Ok(done) => changes.push(done),
            Err(error) => {
                changes.iter().for_each(|done| console.warn(describe(done)));
                return Err(error);
            }
        }
    }
    console.result_lines(&serde_json::json!({ "uploads": changes }), || {
        changes.iter().map(&describe).collect()
    })
}

#[derive(Args)]
pub(crate) struct Delete {
    /// PROJECT/NAME. There is no undo, short of an export
    build: BuildName,
}

impl Delete {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let deleted: BuildChange = client.delete(&build_route(&self.build, ""))?;
        console.result(&deleted, || format!("{}: deleted", deleted.build))
    }
}

#[derive(Args)]
#[command(
    after_help = "The profile stays the same, and ids still count once. But compacted uploads can no longer be dropped, weighed or selected apart, and --at cannot go back among them."
)]
pub(crate) struct Compact {
    /// PROJECT/NAME
    build: BuildName,
    /// Only the uploads up to this position [default: all]
    #[arg(long, value_name = "POSITION", conflicts_with = "older_than")]
    through: Option<u64>,
    /// Only the uploads that are older than this, such as 30d
    #[arg(long, value_name = "AGE", value_parser = arcsum_api::parse_duration)]
    older_than: Option<std::time::Duration>,
}

impl Compact {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let query = Query::default()
            .with("through", self.through)
            .with("older_than", self.older_than.map(humantime::format_duration));
        let done: Compaction = client
            .post(&build_route(&self.build, format_args!("/compact{query}")), Bytes::new())?;
        console.result(&done, || {
            format!(
                "{}: compacted {}, at position {}",
                done.build,
                counted(done.uploads, "upload"),
                done.position
            )
        })
    }
}

#[derive(Args)]
pub(crate) struct Verify {
    /// PROJECT/NAME [default: all]
    #[arg(value_name = "BUILD")]
    builds: Vec<BuildName>,
    /// Check a stopped daemon's data directory instead of asking the server
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Verify {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<ExitCode> {
        let names = |arcsum_api::JudgedList { list, .. }| {
            let broken = list.out_of_service.into_iter().map(|broken| broken.build);
            list.builds.into_iter().map(|summary| summary.build).chain(broken).collect::<Vec<_>>()
        };
        let each = |all: &dyn Fn() -> Result<Vec<BuildName>>,
                    verify: &dyn Fn(&BuildName) -> Result<Verification>| {
            let builds = if self.builds.is_empty() { all()? } else { self.builds.clone() };
            console
                .counting("verifying", builds.len())
                .wrap_iter(builds.iter())
                .map(verify)
                .collect::<Result<Vec<_>>>()
        };
        let reports = match &self.data {
            Some(directory) => {
                // Opening a store would create one, and then find nothing wrong with it.
                directory
                    .join("journal")
                    .read_dir()
                    .map_err(failed_at("find journals in", directory))?;
                let store = Store::open(StoreOptions::new(directory.clone()))?;
                let all =
                    || all_pages(|page| store.builds(page, |_| true).map(Into::into)).map(names);
                let reports = each(&all, &|build| store.verify(build));
                store.close();
                reports?
            }
            None => {
                let client = connection.client(console)?;
                each(&|| all_builds(&client).map(names), &|build| {
                    client.post(&build_route(build, "/verify"), Bytes::new())
                })?
            }
        };
        let rows = reports.iter().map(|report| {
            [
                report.build.to_string(),
                if report.ok { "ok" } else { "FAILED" }.into(),
                report.detail.clone(),
            ]
        });
        console.result_lines(&serde_json::json!({ "builds": reports }), || {
            table(["BUILD", "RESULT", "DETAIL"], rows)
        })?;
        Ok(if reports.iter().all(|report| report.ok) {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
