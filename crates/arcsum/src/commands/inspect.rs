use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use arcsum_api::{Code, FileProblem, Problem, counted, failed_at, printable};
use arcsum_format::{
    CounterKind, Counters, DataFile, FileKind, FormatError, FunctionId, Notes, Summary,
    split_stream,
};
use arcsum_profile::demangle;
use arcsum_runner::files::read_locked;
use bytes::Bytes;
use clap::Args;
use serde::Serialize;

use crate::Result;
use crate::ui::console::Console;

#[derive(Args)]
pub(crate) struct Inspect {
    /// A .gcda file, a .gcno file or a gcfn stream. Notes beside a data file give it names
    file: PathBuf,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Contents {
    Notes { version: String, stamp: u32, cwd: String, functions: Vec<NotesFunction> },
    Data(Data),
    Stream { files: Vec<StreamFile> },
}

#[derive(Serialize)]
struct StreamFile {
    path: String,
    #[serde(flatten)]
    data: Data,
}

#[derive(Serialize)]
struct NotesFunction {
    name: String,
    symbol: String,
    #[serde(flatten)]
    id: FunctionId,
    source: String,
    line: u32,
    blocks: u32,
    arcs: usize,
    counted_arcs: u32,
}

#[derive(Serialize)]
struct Data {
    version: String,
    stamp: u32,
    checksum: u32,
    /// Null without a summary.
    runs: Option<u64>,
    sum_max: Option<i64>,
    leftover_bytes: usize,
    /// Null for a position without data.
    functions: Vec<Option<DataFunction>>,
}

#[derive(Serialize)]
struct DataFunction {
    name: Option<String>,
    #[serde(flatten)]
    id: FunctionId,
    records: Vec<Record>,
}

/// `counters` is empty if all are zero.
#[derive(Serialize)]
struct Record {
    kind: &'static str,
    size: u32,
    counters: Vec<i64>,
    sites: Vec<Site>,
}

#[derive(Serialize)]
struct Site {
    total: i64,
    pairs: Vec<(i64, i64)>,
}

impl Inspect {
    pub(crate) fn run(self, console: Console) -> Result<()> {
        let (bytes, _) = read_locked(|| std::fs::File::open(&self.file))
            .map_err(failed_at("read", &self.file))?;
        let contents = read(bytes.into(), &self.file).map_err(|error| {
            let file = FileProblem::new(self.file.display(), Code::Malformed, error.to_string());
            Problem::new(
                Code::Malformed,
                format!("{} cannot be read", file.path),
                "give a whole .gcda or .gcno file, or a gcfn stream",
            )
            .with_files(vec![file])
        })?;
        console.result_lines(&contents, || {
            let mut text = String::new();
            // Writing to a string cannot fail.
            let _ = describe(&contents, &mut text);
            text.lines().map(str::to_owned).collect()
        })
    }
}

fn read(bytes: Bytes, path: &Path) -> std::result::Result<Contents, FormatError> {
    Ok(match FileKind::of(&bytes) {
        FileKind::Notes => read_notes(Notes::parse(&bytes)?),
        FileKind::Stream => {
            let files = split_stream(&bytes).map(|entry| {
                let entry = entry?;
                Ok(StreamFile { path: printable(&entry.name), data: read_data(entry.data, None)? })
            });
            Contents::Stream { files: files.collect::<std::result::Result<_, FormatError>>()? }
        }
        _ => {
            let notes = fs::read(path.with_extension("gcno"))
                .ok()
                .and_then(|bytes| Notes::parse(&bytes).ok());
            Contents::Data(read_data(bytes, notes)?)
        }
    })
}

fn read_notes(notes: Notes) -> Contents {
    let functions = notes.functions.iter().map(|function| NotesFunction {
        name: demangle(&function.name),
        symbol: printable(&function.name),
        id: function.id,
        source: printable(&function.source),
        line: function.line,
        blocks: function.blocks,
        arcs: function.arcs.len(),
        counted_arcs: function.implied_counters(CounterKind::Arcs).unwrap_or(0),
    });
    Contents::Notes {
        version: notes.dialect.to_string(),
        stamp: notes.stamp,
        cwd: printable(&notes.cwd),
        functions: functions.collect(),
    }
}

fn read_data(bytes: Bytes, notes: Option<Notes>) -> std::result::Result<Data, FormatError> {
    let data = DataFile::parse(bytes)?;
    let names: HashMap<_, _> = notes
        .iter()
        .flat_map(|notes| &notes.functions)
        .map(|function| (function.id, &function.name))
        .collect();
    let record = |record: Counters<'_>| {
        let (is_plain, site) =
            (!record.kind().tracks_values(), |site: arcsum_format::SiteView<'_>| Site {
                total: site.total(),
                pairs: site.pairs().collect(),
            });
        Record {
            kind: record.kind().name(),
            size: record.size(),
            counters: if is_plain && !record.is_zero() {
                record.stored().collect()
            } else {
                Vec::new()
            },
            sites: if is_plain { Vec::new() } else { record.sites().map(site).collect() },
        }
    };
    let functions = data.functions().map(|function| {
        let (id, records) =
            (function?.id(), function?.records().filter(|record| record.size() > 0));
        Some(DataFunction {
            name: names.get(&id).map(|name| demangle(name)),
            id,
            records: records.map(record).collect(),
        })
    });
    let sum_max = match data.summary() {
        Summary::Object { sum_max, .. } => Some(i64::from(*sum_max)),
        Summary::Programs(all) => {
            Some(all.iter().map(|program| program.sum_max).fold(0, i64::saturating_add))
        }
        _ => None,
    };
    let header = data.header();
    let (runs, leftover_bytes) = (data.summary().runs(), data.leftovers().len());
    Ok(Data {
        version: header.dialect.to_string(),
        stamp: header.stamp,
        checksum: header.checksum,
        runs,
        sum_max,
        leftover_bytes,
        functions: functions.collect(),
    })
}

fn id_text(id: FunctionId) -> String {
    format!(
        "ident {}, lineno checksum {:#010x}, cfg checksum {:#010x}",
        id.ident, id.lineno_checksum, id.cfg_checksum
    )
}

fn describe(contents: &Contents, out: &mut String) -> std::fmt::Result {
    match contents {
        Contents::Data(data) => describe_data(data, out),
        Contents::Stream { files } => files.iter().try_for_each(|file| {
            write!(out, "{}: ", file.path).and_then(|()| describe_data(&file.data, out))
        }),
        Contents::Notes { version, stamp, cwd, functions } => {
            let place = if cwd.is_empty() { String::new() } else { format!(", compiled in {cwd}") };
            writeln!(
                out,
                "notes of {version}: stamp {stamp:#010x}, {}{place}",
                counted(functions.len(), "function")
            )?;
            functions.iter().try_for_each(|f| {
                writeln!(out, "{} at {}:{}: {}", f.name, f.source, f.line, id_text(f.id))?;
                writeln!(
                    out,
                    "  {}, {}, {} counted",
                    counted(f.blocks, "block"),
                    counted(f.arcs, "arc"),
                    f.counted_arcs
                )
            })
        }
    }
}

fn describe_data(data: &Data, out: &mut String) -> std::fmt::Result {
    let runs = data.runs.map_or("no summary".into(), |runs| counted(runs, "run"));
    let sum_max = data.sum_max.map(|sum| format!(", sum_max {sum}")).unwrap_or_default();
    writeln!(
        out,
        "data of {}: stamp {:#010x}, {}, {runs}{sum_max}",
        data.version,
        data.stamp,
        counted(data.functions.len(), "function")
    )?;
    for function in &data.functions {
        let Some(DataFunction { name, id, records }) = function else {
            writeln!(out, "a function without data")?;
            continue;
        };
        writeln!(out, "{}: {}", name.as_deref().unwrap_or("function"), id_text(*id))?;
        for Record { kind, size, counters, sites } in records {
            if sites.is_empty() {
                let values = counters.iter().map(i64::to_string).collect::<Vec<_>>().join(" ");
                writeln!(
                    out,
                    "  {kind}: {}",
                    if counters.is_empty() { counted(*size, "zero") } else { values }
                )?;
            }
            for Site { total, pairs } in sites {
                writeln!(
                    out,
                    "  {kind}: total {total}{}",
                    pairs
                        .iter()
                        .map(|(value, count)| format!(", {value} × {count}"))
                        .collect::<String>()
                )?;
            }
        }
    }
    if data.leftover_bytes > 0 {
        writeln!(out, "{} after the terminator, ignored", counted(data.leftover_bytes, "byte"))?;
    }
    Ok(())
}
