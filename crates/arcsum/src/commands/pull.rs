use std::fs;
use std::path::{Path, PathBuf};

use arcsum_api::{
    BuildName, Code, File, FilePath, Layout, Limits, PULL_MANIFEST, Problem, ProfileInfo,
    ProfileParams, Role, Unpacker, Wanted, counted, shell_word,
};
use arcsum_profile::PullManifest;
use bytes::Bytes;
use clap::Args;

use crate::Result;
use crate::build_tree::{NotesTree, as_spelled_in};
use crate::client::{Client, Request, build_route};
use crate::console::{Console, failed, failed_at};
use crate::inputs::BuildOrPath;
use crate::output::{Output, Staged, births};
use crate::placement::Placement;
use crate::selecting::Selecting;

#[derive(Args)]
#[command(after_help = "The flags alone go to standard output, so FLAGS=$(arcsum pull …) works.")]
pub(crate) struct Pull {
    /// PROJECT/NAME
    build: BuildName,
    /// Where to write: for the tree layout, the directory that you will compile into
    #[arg(long, value_name = "DIR")]
    into: PathBuf,
    /// tree puts each file beside its object; flat writes #-mangled names for -fprofile-use=DIR
    #[arg(long, default_value = "tree", value_name = "tree|flat")]
    layout: Layout,
    /// For the flat layout, the directory that you will compile into [default: the registered one]
    #[arg(long, value_name = "DIR")]
    prefix_path: Option<PathBuf>,
    /// Write the .gcno files too, for gcov, lcov or gcovr
    #[arg(long)]
    with_notes: bool,
    /// Rewrite the profile for another build, or for a directory of its .gcno files
    #[arg(long = "for", value_name = "BUILD|DIR")]
    target: Option<PathBuf>,
    /// Promise that the source is unchanged, which keeps the value profiles
    #[arg(long, requires = "target")]
    same_source: bool,
    #[command(flatten)]
    selection: Selecting,
}

/// Spelled as `$PWD` spells it, links and all.
fn absolute(path: &Path) -> Result<String> {
    let resolved = path
        .canonicalize()
        .or_else(|_| std::path::absolute(path))
        .map_err(failed_at("resolve", path))?;
    let pwd = std::env::var_os("PWD").map(PathBuf::from).unwrap_or_default();
    let has_parent_steps = path.components().any(|part| part == std::path::Component::ParentDir);
    let known = if has_parent_steps { pwd } else { pwd.join(path) };
    let spelled = as_spelled_in(&resolved, &known).unwrap_or(resolved);
    Ok(spelled.components().collect::<PathBuf>().to_string_lossy().into_owned())
}

impl Pull {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let mut params = ProfileParams::default();
        (params.selection, params.layout) = (self.selection.clone().into(), self.layout);
        (params.with_notes, params.same_source) = (self.with_notes, self.same_source);
        let mut notes = None;
        match self.target.as_deref().map(BuildOrPath::of).transpose()? {
            Some(BuildOrPath::Build(build)) => params.target = Some(build),
            Some(BuildOrPath::Path(path)) => {
                let tree = NotesTree::read(path, console)?;
                params.prefix_path =
                    tree.directory.as_ref().map(|path| path.to_string_lossy().into_owned());
                notes = Some(tree.pack()?);
            }
            None => {}
        }
        if self.layout == Layout::Flat {
            params.into = Some(absolute(&self.into)?);
            params.prefix_path =
                self.prefix_path.as_deref().map(absolute).transpose()?.or(params.prefix_path);
        }
        let (mut info, files) = download(client, &self.build, params, notes)?;
        if info.files == 0 {
            let why = if info.uploads == 0 {
                "no upload counts, or none is selected"
            } else {
                "no function of it fits the new build"
            };
            let hint =
                format!("`arcsum status {}` shows its uploads, labels and refusals", self.build);
            return Err(Problem::new(
                Code::NoData,
                format!("the profile is empty, so nothing was written: {why}"),
                hint,
            ));
        }

        let mut output = Output::create(&self.into)?;
        write_guarded(&mut output, &files, console)?;
        info.warnings.extend(output.warn_of_others(&files));
        if self.layout == Layout::Tree && !self.with_notes && !info.flags.is_empty() {
            let placement = Placement { root: &output.root, shown: &self.into, files: &files };
            info.warnings.extend(placement.check(info.registered_in.as_deref(), console));
        }
        console.warnings(&info.warnings);
        for weight in &info.balance {
            console.hint(format_args!(
                "balance: {} counts {}",
                weight.value.as_deref().unwrap_or("(no label)"),
                counted(weight.times, "time")
            ));
        }
        console.hint(format_args!(
            "{}: wrote {} with {} to {}, at position {}.",
            self.build,
            counted(info.files, "file"),
            counted(info.runs, "run"),
            self.into.display(),
            info.position,
        ));
        self.advise(&info.flags, console);
        console.result(&info, || flag_line(&info.flags))
    }

    fn advise(&self, flags: &[String], console: Console) {
        let into = shell_word(&self.into.to_string_lossy()).into_owned();
        if flags.is_empty() {
            return console.hint(format_args!("Next, give {into} to gcov, lcov or gcovr."));
        }
        let tree = if self.layout == Layout::Tree { &into } else { "BUILD_DIR" };
        let audit = format!("add -fdump-ipa-profile, and run `arcsum audit {tree}` afterwards");
        if flags.iter().any(|flag| flag == "-Wno-missing-profile") {
            console.warn(format_args!(
                "with -Wno-missing-profile GCC is also silent if it finds none of these files, as when a Makefile deletes *.gcda because the flags have changed. To be sure, {audit}"
            ));
        } else {
            console.hint(format_args!("To see that GCC uses them, {audit}."));
        }
        if !console.json {
            console.hint("Compile with:");
        }
    }
}

pub(super) fn flag_line(flags: &[String]) -> String {
    flags.iter().map(|flag| shell_word(flag)).collect::<Vec<_>>().join(" ")
}

/// One request, so that the files and what is said of them are of one position.
pub(super) fn download(
    client: &Client,
    build: &BuildName,
    mut params: ProfileParams,
    notes: Option<Bytes>,
) -> Result<(ProfileInfo, Vec<File>)> {
    params.with_info = true;
    let route = build_route(build, format_args!("/profile.tar.zst{}", params.to_query()));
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

/// The manifest goes in first, so that no pulled file is ever there without it.
fn write_guarded(output: &mut Output, files: &[File], console: Console) -> Result<()> {
    // An earlier pull's files that this one does not replace are still to be guarded.
    let earlier = fs::read(output.root.join(PULL_MANIFEST))
        .ok()
        .and_then(|bytes| PullManifest::parse(&bytes, "").ok());
    let (mut manifest, mut staged) = (earlier.unwrap_or_default(), Vec::new());
    for file in console.counting("writing", files.len()).wrap_iter(files.iter()) {
        let written = output.stage(file)?;
        if Role::of(&file.path) == Role::Data {
            manifest.record(
                file,
                written
                    .temporary
                    .metadata()
                    .ok()
                    .and_then(|metadata| births(&metadata, &output.root)),
            );
        }
        staged.push(written);
    }
    output
        .stage(&File { path: FilePath::new(PULL_MANIFEST), bytes: manifest.to_bytes().into() })?
        .commit()?;
    staged.into_iter().try_for_each(Staged::commit)
}
