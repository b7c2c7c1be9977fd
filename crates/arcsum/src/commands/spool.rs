use arcsum_api::{BuildName, Code, Problem, counted};
use arcsum_runner::outbox::{Contents, Corrections, Failure, Outbox, Spool, Spooled, State};
use bytesize::ByteSize;
use clap::{Args, Subcommand};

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
        /// Have the good files of a refused upload counted; the bad ones stay in the spool
        #[arg(long)]
        partial: bool,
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

impl SpoolCommand {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let spool = self.spool.open(console);
        let Contents { uploads: mut rows, losses } = spool.contents();
        match self.action.unwrap_or(Action::List) {
            Action::List => list(&rows, console),
            Action::Send { ids, build, partial } => {
                let losses = if ids.is_empty() { losses } else { 0 };
                let rows = select(rows, &ids)?;
                let outbox = Outbox::new(spool, connection.client(console)?);
                send(&rows, &Corrections { build, partial }, losses, &outbox, console)
            }
            Action::Discard { ids, refused, .. } => {
                rows.retain(|row| !refused || row.state == State::Refused);
                discard(select(rows, &ids)?, &spool, console)
            }
        }
    }
}

/// All rows if no id is given. A mistyped id changes nothing, wherever it comes in the list.
fn select(mut rows: Vec<Spooled>, ids: &[String]) -> Result<Vec<Spooled>> {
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

fn list(rows: &[Spooled], console: Console) -> Result<()> {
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
    rows: &[Spooled],
    corrections: &Corrections,
    losses: usize,
    outbox: &Outbox,
    console: Console,
) -> Result<()> {
    let (mut receipts, mut lines, mut failures) = (Vec::new(), Vec::new(), 0);
    for row in rows {
        match outbox.resend(row, corrections) {
            Ok(Some(sent)) => {
                lines.push(describe_sent(&sent));
                receipts.push(sent.receipt);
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
    if losses > 0 {
        lines.iter().for_each(|line| console.hint(line));
        let detail = format!("the files of {} are lost", counted(losses, "upload"));
        let hint =
            "all else has been sent; `arcsum status BUILD` says whether the build misses them";
        return Err(Problem::new(Code::Failed, detail, hint));
    }
    if lines.is_empty() {
        lines.push("Nothing was sent.".into());
    }
    console.result_lines(&serde_json::json!({ "uploads": receipts }), || lines)
}

fn discard(rows: Vec<Spooled>, spool: &Spool, console: Console) -> Result<()> {
    let mut discarded = Vec::new();
    for row in rows {
        if row.discard(spool)? {
            discarded.push(row);
        } else {
            console.warn(format_args!("{} is in use by another arcsum, and was left", row.id));
        }
    }
    console.result(&serde_json::json!({ "uploads": discarded }), || {
        format!("discarded {}", counted(discarded.len(), "upload"))
    })
}
