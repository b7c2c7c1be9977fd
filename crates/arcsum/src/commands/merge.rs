use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use arcsum_api::{Problem, ProfileInfo, Wanted, Warning, WarningCode, counted, failed_at};
use arcsum_profile::{
    Catalog, LocalMerge, LocalUpload, RenderOptions, mark_as_estimate, refuse_estimate, render,
};
use arcsum_runner::files::{Listing, read_all};
use clap::Args;

use crate::Result;
use crate::output::files::{Output, Staged};
use crate::output::profile::shell_line;
use crate::ui::console::Console;

/// So many inputs for each core are read ahead of the one that is merged.
const INPUTS_PER_CORE: usize = 4;

#[derive(Args)]
pub(crate) struct Merge {
    /// One directory, archive or file for each execution, oldest first
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where to write the merged files
    #[arg(long, value_name = "DIR")]
    into: PathBuf,
    /// Match and validate against the .gcno files here, instead of pairing by relative path
    #[arg(long, value_name = "DIR")]
    notes: Option<PathBuf>,
    /// Accept data from a rebuild of the same code
    #[arg(long, requires = "notes")]
    ignore_stamps: bool,
}

impl Merge {
    pub(crate) fn run(self, console: Console) -> Result<()> {
        let read_notes = |path: &Path| Catalog::from_files(&read_all(path, Wanted::Notes)?.files);
        let (mut catalog, warnings) = self.notes.as_deref().map(read_notes).transpose()?.unzip();
        let mut warnings = warnings.unwrap_or_default();
        if let Some(catalog) = catalog.as_mut().filter(|_| self.ignore_stamps) {
            catalog.ignore_stamps();
        }
        let catalog = catalog.as_ref();

        let (mut merge, progress) =
            (LocalMerge::new(catalog), console.counting("merging", self.paths.len()));
        let mut estimate = None;
        rayon::in_place_scope_fifo(|scope| {
            let mut reading = self.paths.iter().map(|path| {
                let (sender, receiver) = mpsc::sync_channel(1);
                scope.spawn_fifo(move |_| drop(sender.send(read(path, catalog, console))));
                (path, receiver)
            });
            let mut ahead: VecDeque<_> =
                reading.by_ref().take(INPUTS_PER_CORE * rayon::current_num_threads()).collect();
            while let Some((path, receiver)) = ahead.pop_front() {
                let Input { upload, is_estimate } =
                    receiver.recv().map_err(failed_at("read", path))??;
                ahead.extend(reading.next());
                if is_estimate {
                    estimate = Some(path.clone());
                }
                for mut warning in merge
                    .add(upload)
                    .map_err(|problem| within(path, problem, estimate.as_deref()))?
                {
                    warning.detail = format!("{}: {}", path.display(), warning.detail);
                    warnings.push(warning);
                }
                progress.inc(1);
            }
            Ok::<_, Problem>(())
        })?;
        progress.finish_and_clear();

        let mut rendered = render(&merge.entries(), &RenderOptions::default());
        if let Some(path) = estimate {
            rendered.files.iter_mut().for_each(mark_as_estimate);
            let detail = format!(
                "{} was carried from another build, so not all of these counts are measured, and they cannot be pushed",
                path.display()
            );
            warnings.push(Warning::new(WarningCode::InferredFunctions, detail));
        }
        let mut output = Output::create(&self.into)?;
        let staged =
            rendered.files.iter().map(|file| output.stage(file)).collect::<Result<Vec<_>>>()?;
        staged.into_iter().try_for_each(Staged::commit)?;
        warnings
            .extend(rendered.warnings.into_iter().chain(output.warn_of_others(&rendered.files)));
        console.warnings(&warnings);
        let (uploads, files) = (self.paths.len() as u64, rendered.files.len() as u64);
        let info = ProfileInfo {
            uploads,
            runs: merge.runs(),
            files,
            warnings,
            flags: rendered.flags,
            ..ProfileInfo::default()
        };
        console.result(&info, || {
            format!(
                "merged {} into {} in {}",
                counted(info.runs, "run"),
                counted(files, "file"),
                self.into.display()
            )
        })?;
        if !info.flags.is_empty() {
            console.hint(format_args!(
                "With the files beside their objects, compile with: {}",
                shell_line(&info.flags)
            ));
        }
        Ok(())
    }
}

struct Input {
    upload: LocalUpload,
    is_estimate: bool,
}

fn read(path: &Path, catalog: Option<&Catalog>, console: Console) -> Result<Input> {
    // Against notes, the directories above a lone file can tell equal objects apart.
    let prefix = if catalog.is_some() && !path.is_dir() { path } else { Path::new("") };
    let inputs = Listing::of(path, prefix, Wanted::Data)?.read(Wanted::Data)?;
    console.warnings(&inputs.found.warnings);
    inputs.found.require_files(Wanted::Data, &path.display().to_string())?;
    let is_estimate = inputs.found.files.iter().any(|file| refuse_estimate(file).is_some());
    Ok(Input { upload: LocalUpload::read(&inputs.found.files, catalog)?, is_estimate })
}

fn within(input: &Path, mut problem: Problem, estimate: Option<&Path>) -> Problem {
    if let Some(estimate) = estimate {
        problem.hint = format!(
            "{} was carried from another build. To add up two builds, give `arcsum carry` the tree of each",
            estimate.display()
        );
    }
    problem.detail = format!("{}: {problem}", input.display());
    problem
}
