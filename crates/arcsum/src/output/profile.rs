//! Puts a profile where the compiler will look for it, and says how to compile with it.

use std::fs;
use std::path::{Path, PathBuf};

use arcsum_api::{
    Code, File, FilePath, Layout, PULL_MANIFEST, Problem, ProfileInfo, Role, Warning, WarningCode,
    counted, failed_at, percent, shell_word,
};
use arcsum_format::DataFile;
use arcsum_profile::{Provenance, PullManifest};
use arcsum_runner::files::{births, name_of};
use arcsum_store::WITHOUT_UPLOADS;
use clap::Args;

use crate::Result;
use crate::args::pooling::builds_table;
use crate::input::build_tree::as_spelled_in;
use crate::output::files::{Output, Staged};
use crate::output::placement::{Fit, Placement, fit_with_notes};
use crate::ui::console::Console;

#[derive(Args)]
pub(crate) struct Delivery {
    /// Where to write: for the tree layout, the directory that you will compile into
    #[arg(long, value_name = "DIR")]
    pub(crate) into: PathBuf,
    /// tree puts each file beside its object; flat writes #-mangled names for -fprofile-use=DIR
    #[arg(long, default_value = "tree", value_name = "tree|flat")]
    pub(crate) layout: Layout,
    /// For the flat layout, the directory that you will compile into [default: that of the notes]
    #[arg(long, value_name = "DIR")]
    prefix_path: Option<PathBuf>,
    /// Have GCC optimise the functions that training never ran as usual, and not for size
    #[arg(long)]
    partial_training: bool,
}

/// The directories that the flags of a flat layout name.
#[derive(Default)]
pub(crate) struct FlatPaths {
    pub(crate) into: Option<String>,
    pub(crate) prefix_path: Option<String>,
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

impl Delivery {
    /// `notes_directory` is where the new tree's notes were read, if that was here.
    pub(crate) fn flat_paths(&self, notes_directory: Option<&Path>) -> Result<FlatPaths> {
        if self.layout != Layout::Flat {
            return Ok(FlatPaths::default());
        }
        let of_notes = notes_directory.map(|path| path.to_string_lossy().into_owned());
        let prefix_path = self.prefix_path.as_deref().map(absolute).transpose()?.or(of_notes);
        Ok(FlatPaths { into: Some(absolute(&self.into)?), prefix_path })
    }

    /// These arguments, as they were given.
    pub(crate) fn words(&self) -> Vec<String> {
        let mut words = vec!["--into".into(), self.into.to_string_lossy().into_owned()];
        if self.layout == Layout::Flat {
            words.extend(["--layout".into(), "flat".into()]);
        }
        if let Some(path) = &self.prefix_path {
            words.extend(["--prefix-path".into(), path.to_string_lossy().into_owned()]);
        }
        words.extend(self.partial_training.then(|| "--partial-training".into()));
        words
    }

    /// Writes the files, and adds to the warnings of `info`. Shows those, and where the counts are from.
    pub(crate) fn write(
        &self,
        info: &mut ProfileInfo,
        files: &[File],
        console: Console,
    ) -> Result<()> {
        if self.partial_training && !info.flags.is_empty() {
            info.flags.push(partial_training_flag(files)?);
        }
        let mut output = Output::create(&self.into)?;
        let provenance =
            if info.matched_share.is_some() { Provenance::Carried } else { Provenance::Own };
        write_guarded(&mut output, files, provenance, console)?;
        info.warnings.extend(output.warn_of_others(files));
        let has_notes = files.iter().any(|file| Role::of(&file.path) == Role::Notes);
        if self.layout == Layout::Tree && !has_notes && !info.flags.is_empty() {
            let placement = Placement { root: &output.root, shown: &self.into, files };
            info.warnings.extend(placement.check(info.registered_in.as_deref(), console));
        }
        for warning in info.warnings.iter().filter(|warning| !is_routine(warning, info)) {
            console.warn(&warning.detail);
        }
        for weight in &info.balance {
            console.hint(format_args!(
                "balance: {} counts {}",
                weight.value.as_deref().unwrap_or("(no label)"),
                counted(weight.times, "time")
            ));
        }
        if info.builds.len() > 1 {
            builds_table(&info.builds).iter().for_each(|line| console.hint(line));
        }
        Ok(())
    }

    /// Such as "wrote 3 files with 2 runs to build".
    pub(crate) fn summary(&self, info: &ProfileInfo) -> String {
        format!(
            "wrote {} with {} to {}",
            counted(info.files, "file"),
            counted(info.runs, "run"),
            self.into.display()
        )
    }

    /// The last thing that a command prints.
    pub(crate) fn print_flags(&self, info: &ProfileInfo, console: Console) -> Result<()> {
        self.advise(info, console);
        console.result(info, || shell_line(&info.flags))
    }

    fn advise(&self, info: &ProfileInfo, console: Console) {
        let flags = &info.flags;
        let into = shell_word(&self.into.to_string_lossy()).into_owned();
        if flags.is_empty() {
            return console.hint(format_args!("Next, give {into} to gcov, lcov or gcovr."));
        }
        let tree = if self.layout == Layout::Tree { &into } else { "BUILD_DIR" };
        let audit = format!("add -fdump-ipa-profile, and run `arcsum audit {tree}` afterwards");
        // A carried profile nearly always has that flag, so there it is no news.
        if info.matched_share.is_none() && flags.iter().any(|flag| flag == "-Wno-missing-profile") {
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

/// Any commit changes some functions, so while nearly all counts apply, the summary says enough.
fn is_routine(warning: &Warning, info: &ProfileInfo) -> bool {
    const NEARLY_ALL: f64 = 0.9;
    let Some(matched) = info.matched_share else { return false };
    match warning.code {
        WarningCode::InferredFunctions | WarningCode::CountsScaled => true,
        WarningCode::StaleFunctions | WarningCode::ObjectsWithoutData => {
            matched + info.inferred_share.unwrap_or(0.0) >= NEARLY_ALL
        }
        // The commit in hand is often registered, and not yet trained.
        WarningCode::BuildsPassedOver => warning.detail.contains(WITHOUT_UPLOADS),
        _ => false,
    }
}

/// For a carried profile, a sentence with a space in front.
pub(crate) fn how_it_fits(info: &ProfileInfo) -> String {
    let Some(matched) = info.matched_share else { return String::new() };
    let mut text = format!(" {} of the counts apply as they were measured", percent(matched));
    for warning in info.warnings.iter().filter(|warning| is_routine(warning, info)) {
        match warning.code {
            WarningCode::InferredFunctions => text += &format!(". {}", warning.detail),
            WarningCode::ObjectsWithoutData => text += ". Some objects have no counts",
            _ => {}
        }
    }
    text + "."
}

fn partial_training_flag(files: &[File]) -> Result<String> {
    for file in files.iter().filter(|file| Role::of(&file.path) == Role::Data) {
        if let Ok(data) = DataFile::parse(file.bytes.clone())
            && !data.header().dialect.has_partial_training()
        {
            return Err(Problem::new(
                Code::VersionMismatch,
                format!(
                    "{} is for {}, which has no -fprofile-partial-training",
                    file.path,
                    data.header().dialect
                ),
                "leave out --partial-training, or use GCC 10 or later",
            ));
        }
    }
    Ok("-fprofile-partial-training".into())
}

pub(crate) fn shell_line(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// The manifest goes in first, so that no pulled file is ever there without it.
fn write_guarded(
    output: &mut Output,
    files: &[File],
    provenance: Provenance,
    console: Console,
) -> Result<()> {
    // An earlier pull's files that this one does not replace are still to be guarded.
    let earlier = fs::read(output.root.join(PULL_MANIFEST))
        .ok()
        .and_then(|bytes| PullManifest::parse(&bytes, "").ok());
    let (mut manifest, mut staged) = (earlier.unwrap_or_default(), Vec::new());
    for file in console.counting("writing", files.len()).wrap_iter(files.iter()) {
        let written = output.stage(file)?;
        if Role::of(&file.path) == Role::Data {
            manifest.record_as(
                file,
                written
                    .temporary
                    .metadata()
                    .ok()
                    .and_then(|metadata| births(&metadata, &output.root)),
                provenance,
            );
        }
        staged.push(written);
    }
    output
        .stage(&File { path: FilePath::new(PULL_MANIFEST), bytes: manifest.to_bytes().into() })?
        .commit()?;
    staged.into_iter().try_for_each(Staged::commit)?;
    if provenance == Provenance::Carried {
        remove_outdated(output, files, &manifest, console)
    } else {
        Ok(())
    }
}

/// Removes the files that an earlier pull wrote for a compilation that has since been replaced. GCC
/// would refuse them.
fn remove_outdated(
    output: &Output,
    written: &[File],
    manifest: &PullManifest,
    console: Console,
) -> Result<()> {
    for listed in output.others(written) {
        let Ok(bytes) = fs::read(&listed.path) else { continue };
        let file = File { path: name_of(&listed.name), bytes: bytes.into() };
        if manifest.has_unchanged(&file)
            && fit_with_notes(&file, &listed.path) == Some(Fit::OtherCode)
        {
            fs::remove_file(&listed.path).map_err(failed_at("remove", &listed.path))?;
            console.hint(format_args!(
                "removed {}, which an earlier pull wrote for other code",
                listed.path.display()
            ));
        }
    }
    Ok(())
}
