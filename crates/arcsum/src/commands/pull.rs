use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arcsum_api::{
    BuildName, Code, File, FilePath, Layout, Limits, PULL_MANIFEST, Problem, ProfileInfo,
    ProfileParams, Role, Unpacker, Wanted, Warning, WarningCode, counted, printable, shell_word,
};
use arcsum_format::{DataFile, Notes};
use arcsum_profile::PullManifest;
use clap::Args;
use ureq::http::Method;

use super::register::pack_notes;
use crate::Result;
use crate::cli::Selecting;
use crate::client::{Client, build_route};
use crate::console::{Console, failed, failed_at};
use crate::inputs::{BuildOrPath, read_all};
use crate::output::{Output, Staged, births};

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

fn absolute(path: &Path) -> Result<String> {
    let path = path
        .canonicalize()
        .or_else(|_| std::path::absolute(path))
        .map_err(failed_at("resolve", path))?;
    Ok(path.components().collect::<PathBuf>().to_string_lossy().into_owned())
}

impl Pull {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let mut params = ProfileParams::default();
        (params.selection, params.layout) = (self.selection.into(), self.layout);
        (params.with_notes, params.same_source) = (self.with_notes, self.same_source);
        let (mut notes, mut prefix_path) = (None, self.prefix_path);
        match self.target.as_deref().map(BuildOrPath::of).transpose()? {
            Some(BuildOrPath::Build(build)) => params.target = Some(build),
            Some(BuildOrPath::Path(path)) => {
                notes = Some(pack_notes(&read_all(path, Wanted::Notes)?)?);
                prefix_path = prefix_path.or(path.is_dir().then(|| path.to_owned()));
            }
            None => {}
        }
        if self.layout == Layout::Flat {
            (params.into, params.prefix_path) =
                (Some(absolute(&self.into)?), prefix_path.as_deref().map(absolute).transpose()?);
        }
        let (mut info, files) = download(client, &self.build, params, notes.as_deref())?;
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
        let places: Vec<_> = files
            .iter()
            .map(|file| (file, output.root.join(OsStr::from_bytes(file.path.as_bytes()))))
            .collect();
        if self.layout == Layout::Tree && !self.with_notes && !info.flags.is_empty() {
            info.warnings.extend(
                places
                    .iter()
                    .find_map(|(file, place)| warn_of_other_notes(file, place, &self.into)),
            );
            if !places.iter().any(|(_, place)| {
                ["gcno", "o", "obj"]
                    .iter()
                    .any(|extension| place.with_extension(extension).exists())
            }) {
                console.hint(format_args!(
                    "note: no object file is beside these files yet. -fprofile-use finds them only if you compile into {}, so that {} lies beside its object",
                    self.into.display(),
                    places.first().map(|(file, _)| file.path.to_string()).unwrap_or_default(),
                ));
            }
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
            "{}: wrote {} with {} to {}, at position {}.{}",
            self.build,
            counted(info.files, "file"),
            counted(info.runs, "run"),
            self.into.display(),
            info.position,
            if info.flags.is_empty() || console.json { "" } else { " Compile with:" },
        ));
        console.result(&info, || printable(flag_line(&info.flags)))
    }
}

/// Notes beside a pulled file show what will be compiled there, and so whether the file will fit.
fn warn_of_other_notes(file: &File, place: &Path, into: &Path) -> Option<Warning> {
    let notes = Notes::parse(&fs::read(place.with_extension("gcno")).ok()?).ok()?;
    let known: HashSet<_> = notes.functions.iter().map(|function| function.id).collect();
    let fits = DataFile::parse(file.bytes.clone())
        .ok()?
        .functions()
        .flatten()
        .all(|function| known.contains(&function.id()));
    let detail = format!(
        "the notes beside {} are from other source or another path, so GCC will refuse or ignore this profile. Pull again with --for {}",
        file.path,
        into.display()
    );
    (!fits).then(|| Warning::new(WarningCode::OtherNotes, detail))
}

pub(super) fn flag_line(flags: &[String]) -> String {
    flags.iter().map(|flag| shell_word(flag)).collect::<Vec<_>>().join(" ")
}

/// One request, so that the files and what is said of them are of one position.
pub(super) fn download(
    client: &Client,
    build: &BuildName,
    mut params: ProfileParams,
    notes: Option<&[u8]>,
) -> Result<(ProfileInfo, Vec<File>)> {
    params.with_info = true;
    let route = build_route(build, format_args!("/profile.tar.zst{}", params.to_query()));
    let (_, archive) = client.fetch(
        if notes.is_some() { Method::POST } else { Method::GET },
        &route,
        notes.unwrap_or_default(),
    )?;
    let mut files = Unpacker::new(Wanted::Profile, &Limits::NONE, &mut |_| Ok(()))
        .unpack(archive.into(), &FilePath::default())?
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
