use std::io::Write;
use std::path::{Path, PathBuf};

use arcsum_api::{
    Code, Problem, ProfileInfo, ProfileParams, counted, failed, failed_at, shell_word,
};
use arcsum_profile::{BundleWriter, Effort, ObjectTotal, share_out};
use arcsum_runner::client::{Client, Request};
use arcsum_runner::files::is_stdin;
use clap::Args;

use crate::Result;
use crate::args::connection::Connection;
use crate::args::pooling::{BuildOrProject, Pooling, builds_table};
use crate::args::readiness::ReadinessGate;
use crate::args::selecting::Selecting;
use crate::input::old_builds::{add_to_bundle, each_build};
use crate::output::files::write_named;
use crate::ui::console::Console;

#[derive(Args)]
pub(crate) struct Bundle {
    /// PROJECT/NAME, a PROJECT for its newest builds, or with no server a trained directory, such as build/ or .
    #[arg(value_name = "BUILD|PROJECT|DIR/", value_parser = Subject::parse)]
    subject: Subject,
    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    gate: ReadinessGate,
    #[command(flatten)]
    pooling: Pooling,
    #[command(flatten)]
    selection: Selecting,
}

#[derive(Clone)]
enum Subject {
    OnServer(BuildOrProject),
    OnDisk(PathBuf),
}

impl Subject {
    /// A name wins, since a project is often named as its program or directory is.
    fn parse(text: &str) -> std::result::Result<Self, String> {
        match text.parse() {
            Ok(name) => Ok(Self::OnServer(name)),
            Err(_) if Path::new(text).exists() => Ok(Self::OnDisk(text.into())),
            Err(cause) => Err(format!("no such path exists, and as a name: {cause}")),
        }
    }
}

struct Made {
    info: ProfileInfo,
    bytes: Vec<u8>,
}

fn download(name: &BuildOrProject, mut params: ProfileParams, client: &Client) -> Result<Made> {
    params.with_info = true;
    let route = name.route(format_args!("/bundle{}", params.to_query()));
    let answer = client.send(Request::get(&route)).map_err(|mut problem| {
        if Path::new(&name.to_string()).is_dir() {
            problem.hint = format!("for the directory, write {name}/. Otherwise: {}", problem.hint);
        }
        problem
    })?;
    let mut parts = answer.body.splitn(2, |&byte| byte == b'\n');
    let info = client.decode(parts.next().unwrap_or_default())?;
    Ok(Made { info, bytes: parts.next().unwrap_or_default().to_vec() })
}

fn from_disk(path: PathBuf, params: &ProfileParams, console: Console) -> Result<Made> {
    if params.to_query() != ProfileParams::default().to_query() {
        let detail = format!("{} has no uploads or builds to choose among", path.display());
        return Err(Problem::new(Code::BadRequest, detail, "leave out the options that select"));
    }
    let (mut writer, mut info, mut builds) =
        (BundleWriter::default(), ProfileInfo::default(), Vec::new());
    each_build(&[path], console, &mut info.warnings, |old, _| {
        add_to_bundle(&old, &mut writer);
        let totals = old.catalog.iter().filter_map(|(id, ..)| old.profile.get(id));
        info.uploads = info.uploads.saturating_add(old.uploads);
        info.runs = info.runs.saturating_add(old.build.runs);
        builds.push((old.build.clone(), totals.map(ObjectTotal::exact_counts).sum()));
    })?;
    info.builds = share_out(&builds);
    Ok(Made { info, bytes: writer.finish(Effort::Most).map_err(failed("pack the bundle"))? })
}

impl Bundle {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<()> {
        let mut params = ProfileParams::default();
        (params.selection, params.pool) = (self.selection.into(), (&self.pooling).into());
        let (Made { info, bytes }, verdict) = match self.subject {
            Subject::OnServer(name) => {
                let client = connection.client(console)?;
                let made = download(&name, params.clone(), &client)?;
                let verdict = self.gate.judge(&client, &name, &params, &made.info, console)?;
                (made, verdict)
            }
            Subject::OnDisk(path) if self.gate.require_ready => {
                let detail = format!(
                    "{} has no verdict: that takes a daemon's record of uploads",
                    path.display()
                );
                return Err(Problem::new(Code::BadRequest, detail, "leave out --require-ready"));
            }
            Subject::OnDisk(path) => (from_disk(path, &params, console)?, String::new()),
        };
        console.warnings(&info.warnings);
        if is_stdin(&self.output) {
            return console.raw(&bytes);
        }
        write_named(&self.output, |mut file| {
            file.write_all(&bytes).map_err(failed_at("write", &self.output))
        })?;
        console.result_lines(&info, || {
            let summary = format!(
                "wrote {} to {}, in {}",
                counted(info.builds.len(), "build"),
                self.output.display(),
                counted(bytes.len(), "byte")
            );
            [summary].into_iter().chain(builds_table(&info.builds)).collect()
        })?;
        let path = std::path::absolute(&self.output).unwrap_or(self.output);
        if !verdict.is_empty() {
            console.hint(verdict);
        }
        console.hint(format_args!(
            "Next, build with CC=\"arcsum cc gcc\" and ARCSUM_PROFILE={}",
            shell_word(&path.to_string_lossy())
        ));
        Ok(())
    }
}
