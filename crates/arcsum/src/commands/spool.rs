use std::path::PathBuf;

use arcsum_api::{BuildName, Code, Labels, Problem, Receipt, Timestamp, UploadParams, counted};
use arcsum_runner::client::Client;
use arcsum_runner::outbox::{
    Entry, Envelope, Failure, Job, Kind, Parcel, Plan, Route, deliver, discard_file, id_from,
    recover,
};
use bytesize::ByteSize;
use clap::{Args, Subcommand};
use serde::Serialize;

use crate::Result;
use crate::args::connection::Connection;
use crate::args::spool::SpoolOptions;
use crate::ui::console::{Console, label_list, table};
use crate::ui::events::describe_sent;

#[derive(Args)]
pub(crate) struct SpoolCommand {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    spool: SpoolOptions,
}

#[derive(Subcommand)]
enum Action {
    /// Show what waits, what was refused and why, and what is still being collected (the default)
    List,
    /// Send uploads, refused ones too, to this server whichever they were made for
    Send {
        /// As `arcsum spool list` shows them [default: all]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// Send them to this build instead of their own
        #[arg(long, requires = "ids")]
        build: Option<BuildName>,
    },
    /// Delete uploads without sending them
    #[group(required = true, multiple = false)]
    Discard {
        /// As `arcsum spool list` shows them
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// Those that were refused
        #[arg(long)]
        refused: bool,
        /// Everything
        #[arg(long)]
        all: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    /// Its files are still where its processes write them.
    Collecting,
    Waiting,
    Refused,
    Unreadable,
}

/// One upload in the spool. What its file does not tell is null.
#[derive(Serialize)]
struct Row {
    /// The upload's, or else its file's name.
    id: String,
    state: State,
    build: Option<BuildName>,
    server: Option<String>,
    labels: Labels,
    time: Timestamp,
    bytes: u64,
    file: String,
    /// Why it was refused, or cannot be read.
    detail: Option<String>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    envelope: Option<Envelope>,
}

impl Row {
    fn read(path: PathBuf) -> Option<Self> {
        let (state, read) = match Kind::of(&path)? {
            Kind::Job => (State::Collecting, Plan::read(&path).map(|plan| Some(plan?.envelope))),
            Kind::Waiting => (State::Waiting, Envelope::read(&path)),
            Kind::Refused => (State::Refused, Envelope::read(&path)),
            Kind::Watch | Kind::Unfinished => return None,
        };
        let metadata = path.metadata().ok()?;
        let (state, envelope, error) = match read {
            Ok(envelope) => (state, envelope, None),
            Err(error) => (State::Unreadable, None, Some(error.to_string())),
        };
        let route = envelope.as_ref().map(|envelope| &envelope.route);
        let id = route.and_then(|route| route.params.id.as_ref()).map(ToString::to_string);
        Some(Self {
            id: id.unwrap_or(path.file_name()?.to_string_lossy().into_owned()),
            state,
            build: route.map(|route| route.build.clone()),
            server: envelope.as_ref().map(|envelope| envelope.server.clone()),
            labels: route.map(|route| route.params.labels.clone()).unwrap_or_default(),
            time: metadata.modified().ok()?.into(),
            bytes: metadata.len(),
            file: path.to_string_lossy().into_owned(),
            detail: error
                .or(envelope.as_ref().and_then(|envelope| Some(envelope.refusal.clone()?.detail))),
            path,
            envelope,
        })
    }
}

impl SpoolCommand {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let spool = self.spool.open(console);
        let losses = recover(&spool);
        let mut rows: Vec<_> = spool.files().into_iter().filter_map(Row::read).collect();
        match self.action.unwrap_or(Action::List) {
            Action::List => list(&rows, console),
            Action::Send { ids, build } => {
                let failures = if ids.is_empty() { losses } else { 0 };
                send(
                    select(rows, &ids)?,
                    build.as_ref(),
                    failures,
                    &connection.client(console)?,
                    console,
                )
            }
            Action::Discard { ids, refused, .. } => {
                rows.retain(|row| !refused || row.state == State::Refused);
                discard(select(rows, &ids)?, console)
            }
        }
    }
}

/// All rows if no id is given. A mistyped id changes nothing, wherever it comes in the list.
fn select(mut rows: Vec<Row>, ids: &[String]) -> Result<Vec<Row>> {
    if let Some(unknown) = ids.iter().find(|id| rows.iter().all(|row| row.id != **id)) {
        let detail = format!("the spool has no upload {unknown}");
        return Err(Problem::new(
            Code::UploadNotFound,
            detail,
            "`arcsum spool list` shows the ids",
        ));
    }
    rows.retain(|row| ids.is_empty() || ids.contains(&row.id));
    Ok(rows)
}

fn list(rows: &[Row], console: Console) -> Result<()> {
    let cells = rows.iter().map(|row| {
        let state = match row.state {
            State::Collecting => "collecting",
            State::Waiting => "waiting",
            State::Refused => "refused",
            State::Unreadable => "unreadable",
        };
        [
            row.id.clone(),
            state.into(),
            row.build.as_ref().map(ToString::to_string).unwrap_or_default(),
            row.time.to_string(),
            if row.state == State::Collecting {
                String::new()
            } else {
                ByteSize(row.bytes).to_string()
            },
            row.server.clone().unwrap_or_default(),
            label_list(&row.labels),
        ]
    });
    console.result_lines(&serde_json::json!({ "uploads": rows }), || {
        if rows.is_empty() {
            return vec!["The spool is empty.".into()];
        }
        let mut lines = table(["ID", "STATE", "BUILD", "TIME", ">SIZE", "SERVER", "LABELS"], cells);
        for row in rows {
            lines.extend(
                row.detail
                    .iter()
                    .flat_map(|detail| [String::new(), format!("{}: {detail}", row.id)]),
            );
        }
        lines
    })
}

fn send(
    rows: Vec<Row>,
    build: Option<&BuildName>,
    mut failures: usize,
    client: &Client,
    console: Console,
) -> Result<()> {
    let (mut receipts, mut lines) = (Vec::<Receipt>::new(), Vec::new());
    for row in rows {
        match send_one(&row, build, client, console) {
            Ok(Some((receipt, line))) => {
                receipts.push(receipt);
                lines.push(line);
            }
            Ok(None) => {}
            Err(problem) if problem.status == 503 || problem.code == Code::StorageFull => {
                lines.iter().for_each(|line| console.hint(line));
                return Err(problem);
            }
            Err(problem) => {
                console.error(&problem);
                failures += 1;
                // Neither would the next get through.
                if Failure::of(&problem) == Failure::Setup && problem.code != Code::Forbidden {
                    break;
                }
            }
        }
    }
    if failures > 0 {
        lines.iter().for_each(|line| console.hint(line));
        let detail = format!("{} could not be sent", counted(failures, "upload"));
        return Err(Problem::new(Code::Failed, detail, "`arcsum spool list` shows what is left"));
    }
    if lines.is_empty() {
        lines.push("Nothing was sent.".into());
    }
    console.result_lines(&serde_json::json!({ "uploads": receipts }), || lines)
}

/// The receipt, and a line about it. `None` if another process or another attempt got there first.
fn send_one(
    row: &Row,
    build: Option<&BuildName>,
    client: &Client,
    console: Console,
) -> Result<Option<(Receipt, String)>> {
    if row.state == State::Collecting {
        return check_nothing_is_left(row, console).map(|()| None);
    }
    if let Some(cause) = row.detail.as_ref().filter(|_| row.state == State::Unreadable) {
        let detail = format!("cannot read {}: {cause}", row.file);
        return Err(Problem::new(Code::Malformed, detail, "delete it with `arcsum spool discard`"));
    }
    let mut envelope = match (&row.envelope, build) {
        (Some(envelope), _) => envelope.clone(),
        (None, Some(build)) => {
            let mut params = UploadParams::default();
            params.id = Some(id_from(blake3::Hasher::new().update(row.id.as_bytes())));
            Envelope::new(client.server(), Route { build: build.clone(), params })
        }
        (None, None) => {
            let detail = format!("{} does not say which build it is for", row.file);
            return Err(Problem::new(Code::BadRequest, detail, "give its id and --build"));
        }
    };
    let build = build.unwrap_or(&envelope.route.build).clone();
    envelope.route.build = build.clone();
    let Some(entry) = Entry::open(&row.path)? else { return gone_or_in_use(row).map(|()| None) };
    let parcel = Parcel { envelope, body: entry.body()? };
    let sent = deliver(entry, parcel, client, console.events())?;
    Ok(sent.map(|sent| (sent.receipt.clone(), describe_sent(&sent, &build))))
}

fn gone_or_in_use(row: &Row) -> Result<()> {
    if !row.path.exists() {
        return Ok(());
    }
    let detail = format!("another arcsum is at work on {}, which has not arrived yet", row.id);
    Err(Problem::new(Code::BadRequest, detail, "send again once that has ended"))
}

/// A helper that outlives its command, such as a compiler cache, may never write anything.
fn check_nothing_is_left(row: &Row, console: Console) -> Result<()> {
    let Some(job) = Job::take_over(&row.path, console.events())? else {
        return gone_or_in_use(row);
    };
    if job.has_files_to_send()? {
        let detail = format!("{} is still being collected", row.id);
        return Err(Problem::new(
            Code::BadRequest,
            detail,
            "send again once its processes have ended",
        ));
    }
    console.warn(format_args!(
        "processes of {} may still be running; what they write from now on needs another send",
        row.id
    ));
    Ok(())
}

fn discard(rows: Vec<Row>, console: Console) -> Result<()> {
    let mut discarded = Vec::new();
    for row in rows {
        if discard_file(&row.path, console.events())? {
            discarded.push(row);
        } else {
            console.warn(format_args!("{} is in use by another arcsum, and was left", row.id));
        }
    }
    console.result(&serde_json::json!({ "uploads": discarded }), || {
        format!("discarded {}", counted(discarded.len(), "upload"))
    })
}
