use std::path::PathBuf;

use arcsum_api::{
    Code, File, FilePath, Label, Limits, Problem, ProfileInfo, ProfileParams, Query, Role,
    Unpacker, Wanted, counted, failed,
};
use arcsum_runner::client::{Client, Request};
use bytes::Bytes;
use clap::Args;

use crate::Result;
use crate::args::pooling::{BuildOrProject, Carrying, Pooling, Target};
use crate::args::readiness::ReadinessGate;
use crate::args::selecting::Selecting;
use crate::output::profile::{Delivery, FlatPaths, how_it_fits, shell_line};
use crate::ui::console::Console;

#[derive(Args)]
#[command(after_help = "The flags alone go to standard output, so FLAGS=$(arcsum pull …) works.")]
pub(crate) struct Pull {
    /// PROJECT/NAME, or with --for a PROJECT, to pool its builds
    #[arg(value_name = "BUILD|PROJECT")]
    subject: BuildOrProject,
    #[command(flatten)]
    delivery: Delivery,
    /// Write the .gcno files too, for gcov, lcov or gcovr; nothing is then inferred
    #[arg(long)]
    with_notes: bool,
    /// Carry the profile to another build, or to a directory of its .gcno and object files
    #[arg(long = "for", value_name = "BUILD|DIR")]
    target: Option<PathBuf>,
    /// Fail unless a selected upload has this label
    #[arg(long, value_name = "K=V")]
    expect: Vec<Label>,
    #[command(flatten)]
    gate: ReadinessGate,
    #[command(flatten)]
    carrying: Carrying,
    #[command(flatten)]
    pooling: Pooling,
    #[command(flatten)]
    selection: Selecting,
}

impl Pull {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let mut params = ProfileParams::default();
        (params.selection, params.pool) = (self.selection.clone().into(), (&self.pooling).into());
        (params.layout, params.with_notes) = (self.delivery.layout, self.with_notes);
        params.expect.clone_from(&self.expect);
        let target = match (&self.target, &self.subject) {
            (Some(target), _) => Target::read(target, &self.carrying, &mut params, console)?,
            (None, BuildOrProject::Build(_)) => Target::default(),
            (None, BuildOrProject::Project(project)) => {
                let hint = format!(
                    "give --for with the build or directory that you will compile, or name one build, as {project}/NAME"
                );
                return Err(Problem::new(
                    Code::BadRequest,
                    format!(
                        "{project} is a project, and its builds can only be pooled for something"
                    ),
                    hint,
                ));
            }
        };
        FlatPaths { into: params.into, prefix_path: params.prefix_path } =
            self.delivery.flat_paths(target.directory.as_deref())?;
        let is_for_directory = target.notes.is_some();
        let (mut info, files) = download(client, &self.subject, params.clone(), target.notes)?;
        self.check_usable(&info, console)?;
        let verdict = self.gate.judge(client, &self.subject, &params, &info, console)?;
        self.delivery.write(&mut info, &files, console)?;
        let source = match (&self.subject, &info.builds[..]) {
            (BuildOrProject::Build(_), _) => format!("at position {}", info.position),
            (_, [only]) => format!("from {} at position {}", only.build, only.position),
            (_, builds) => format!("from {}", counted(builds.len(), "build")),
        };
        let (summary, fit) = (self.delivery.summary(&info), how_it_fits(&info));
        console.hint(format!("{}: {summary}, {source}.{fit} {verdict}", self.subject).trim_end());
        if let Some(pinned) = &info.pinned {
            let when = if is_for_directory { ", while those objects are instrumented" } else { "" };
            let command = self.command_for(pinned, is_for_directory);
            console.hint(format_args!("To get the same again{when}: {command}"));
        }
        self.delivery.print_flags(&info, console)
    }

    fn check_usable(&self, info: &ProfileInfo, console: Console) -> Result<()> {
        if info.uploads == 0 {
            let hint =
                format!("`arcsum status {}` shows its uploads, labels and refusals", self.subject);
            return Err(Problem::new(
                Code::NoData,
                "the profile is empty, so nothing was written: no upload counts, or none is selected",
                hint,
            ));
        }
        self.carrying.check_usable(info, console)
    }

    fn command_for(&self, query: &str, is_for_directory: bool) -> String {
        let mut words = vec!["arcsum".into(), "pull".into(), self.subject.to_string()];
        words.extend(Query::parse(query.trim_start_matches('?')).to_options());
        if let Some(directory) = self.target.as_ref().filter(|_| is_for_directory) {
            words.extend(["--for".into(), directory.to_string_lossy().into_owned()]);
        }
        words.extend(self.with_notes.then(|| "--with-notes".into()));
        words.extend(self.delivery.words());
        shell_line(&words)
    }
}

/// One request, so that the files and what is said of them are of one position.
pub(super) fn download(
    client: &Client,
    subject: &BuildOrProject,
    mut params: ProfileParams,
    notes: Option<Bytes>,
) -> Result<(ProfileInfo, Vec<File>)> {
    params.with_info = true;
    let route = subject.route(format_args!("/profile.tar.zst{}", params.to_query()));
    let archive = client.send(match notes {
        Some(notes) => Request::post(&route, notes),
        None => Request::get(&route),
    })?;
    let mut files = Unpacker::new(Wanted::Profile, &Limits::NONE, &mut |_| Ok(()))
        .unpack(archive.body.into(), &FilePath::default())?
        .files;
    let info = files.extract_if(.., |file| Role::of(&file.path) == Role::ProfileInfo).next();
    let info = info.ok_or_else(|| failed("use the download")("it does not describe itself"))?;
    Ok((client.decode(&info.bytes)?, files))
}
