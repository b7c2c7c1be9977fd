use std::collections::BTreeSet;
use std::path::PathBuf;

use arcsum_api::{
    BuildName, Code, File, Label, Problem, RegisterParams, Registration, Role, counted, failed_at,
};
use arcsum_coverage::named_sources;
use arcsum_profile::{Catalog, Profile, is_link_leftover};
use arcsum_runner::client::{Client, build_route};
use arcsum_runner::files::{Listed, name_of};
use clap::Args;

use crate::Result;
use crate::input::build_tree::{NotesTree, pack_notes};
use crate::input::counted::CompileTime;
use crate::input::settings::settings_text;
use crate::input::source_tree::read_sources;
use crate::output::sources::send_sources;
use crate::ui::console::Console;

const BATCH_BYTES: usize = 32 << 20;
const BATCH_FILES: usize = 5000;

#[derive(Args)]
pub(crate) struct Register {
    /// PROJECT/NAME, such as lua/4f2a9c1
    build: BuildName,
    /// The build directory, .gcno files, an archive, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A label for the build
    #[arg(long = "label", value_name = "K=V")]
    labels: Vec<Label>,
    /// Accept data from a rebuild of the same code; checksums are still checked
    #[arg(long)]
    ignore_stamps: bool,
    /// Store the files under this directory that the notes name, for coverage
    #[arg(long, value_name = "DIR")]
    sources: Option<PathBuf>,
}

impl Register {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let settings = self.sources.as_deref().map(settings_text).transpose()?.unwrap_or_default();
        let mut sender = Sender {
            client,
            build: &self.build,
            params: RegisterParams::default(),
            so_far: None,
            named: self.sources.as_ref().map(|_| BTreeSet::new()),
        };
        sender.params.labels = Label::collect(self.labels).map_err(Problem::bad_request)?;
        sender.params.ignore_stamps = self.ignore_stamps;
        let (loose, others): (Vec<_>, Vec<_>) = self
            .paths
            .iter()
            .partition(|path| name_of(path).has_extension(".gcno") && !path.is_dir());
        for path in others {
            sender.send_tree(NotesTree::read(path, console)?, console)?;
        }
        // Files named one by one count as the directory that holds them all.
        let absolute = |path: &PathBuf| path.canonicalize().map_err(failed_at("read", path));
        let loose = loose.into_iter().map(absolute).collect::<Result<Vec<_>>>()?;
        let root = loose.first().and_then(|first| {
            first.ancestors().skip(1).find(|root| loose.iter().all(|path| path.starts_with(root)))
        });
        if let Some(root) = root {
            let files = loose.iter().map(|path| {
                let name = path.strip_prefix(root).unwrap_or(path).to_owned();
                Listed { path: path.clone(), name, was_named: false }
            });
            sender.send_tree(NotesTree::of_files(root, files.collect())?, console)?;
        }

        let Some(mut done) = sender.so_far else { return Ok(()) };
        if let Some((directory, named)) = self.sources.as_ref().zip(sender.named) {
            let sources = read_sources(directory, &named, &mut done.warnings);
            let compiled = CompileTime::of_all(self.paths.iter().map(PathBuf::as_path));
            done.warnings
                .extend(sources.as_ref().ok().and_then(|tree| compiled.warn_of_later_edits(tree)));
            sources.and_then(|tree| send_sources(&tree, &settings, &mut done, client)).map_err(
                |mut problem| {
                    problem.hint +=
                        ". The notes are registered, and registering them again does no harm";
                    problem
                },
            )?;
        }
        console.warnings(&done.warnings);
        console.result(&done, || {
            format!(
                "{}: {} registered, {} new{}",
                done.build,
                counted(done.objects, "object"),
                done.added,
                if done.sources > 0 {
                    format!(", with {}", counted(done.sources, "source file"))
                } else {
                    String::new()
                },
            )
        })?;
        console.hint(format_args!("Next, train it: arcsum run {} -- COMMAND", done.build));
        Ok(())
    }
}

struct Sender<'a> {
    client: &'a Client,
    build: &'a BuildName,
    params: RegisterParams,
    so_far: Option<Registration>,
    /// The source files that the notes name, if those are wanted.
    named: Option<BTreeSet<String>>,
}

impl Sender<'_> {
    /// Holds one batch in memory at a time.
    fn send_tree(&mut self, tree: NotesTree, console: Console) -> Result<()> {
        self.params.prefix_path =
            tree.directory.as_ref().and_then(|path| path.to_str().map(str::to_owned));
        let (mut batch, mut bytes) = (Vec::new(), 0);
        tree.visit(console, |file| {
            let is_full = bytes + file.bytes.len() > BATCH_BYTES || batch.len() >= BATCH_FILES;
            if is_full && is_object(&file) && batch.iter().any(is_object) {
                self.send(std::mem::take(&mut batch))?;
                bytes = 0;
            }
            bytes += file.bytes.len();
            batch.push(file);
            Ok(())
        })?;
        self.send(batch)
    }

    /// Halves a batch that is over the server's limits.
    fn send(&mut self, mut files: Vec<File>) -> Result<()> {
        let route = build_route(self.build, format_args!("/notes{}", self.params.to_query()));
        let result = self.client.post::<Registration>(&route, pack_notes(&files)?);
        let whole: Vec<_> = (0..files.len()).filter(|&index| is_object(&files[index])).collect();
        match result {
            Err(problem) if problem.code == Code::LimitExceeded && whole.len() > 1 => {
                let second = files.split_off(whole[whole.len() / 2]);
                self.send(files).and_then(|()| self.send(second))
            }
            Err(mut problem) => {
                if let Some(earlier) = self.so_far.as_ref().filter(|earlier| earlier.added > 0) {
                    problem.detail += &format!(
                        " from this batch; the {} of earlier batches stay",
                        counted(earlier.added, "object")
                    );
                }
                Err(problem)
            }
            Ok(mut latest) => {
                if let Some(earlier) = self.so_far.take() {
                    latest.added += earlier.added;
                    latest.warnings.retain(|warning| !earlier.warnings.contains(warning));
                    latest.warnings.splice(..0, earlier.warnings);
                }
                self.so_far = Some(latest);
                if let Some(named) = &mut self.named {
                    named.extend(named_sources(
                        &Profile::default().entries(&Catalog::from_files(&files)?.0),
                        &files,
                    ));
                }
                Ok(())
            }
        }
    }
}

/// Every batch needs one such file, since a batch of nothing else is refused.
fn is_object(file: &File) -> bool {
    !file.bytes.is_empty() && !is_link_leftover(file) && Role::of(&file.path) != Role::ValueSites
}
