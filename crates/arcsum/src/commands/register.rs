use std::path::{Path, PathBuf};

use arcsum_api::{
    ArchiveFormat, BuildName, Code, File, Label, ObjectPath, Problem, RegisterParams, Registration,
    Wanted, counted, pack,
};
use clap::Args;

use crate::Result;
use crate::client::{Client, build_route};
use crate::console::{Console, failed, failed_at};
use crate::inputs::{Inputs, name_of, read_all, walk};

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
}

impl Register {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let mut sender =
            Sender { client, build: &self.build, params: RegisterParams::default(), so_far: None };
        sender.params.labels = Label::collect(self.labels).map_err(Problem::bad_request)?;
        sender.params.ignore_stamps = self.ignore_stamps;
        let (loose, others): (Vec<_>, Vec<_>) = self
            .paths
            .iter()
            .partition(|path| name_of(path).has_extension(".gcno") && !path.is_dir());
        let absolute = |path: &PathBuf| path.canonicalize().map_err(failed_at("read", path));
        for path in others {
            if path.is_dir() {
                let root = absolute(path)?;
                let (files, rest) = walk(&root, Wanted::Notes)?;
                if files.is_empty() {
                    rest.require_files(Wanted::Notes, &path.display().to_string())?;
                }
                sender.send_tree(&root, files, console)?;
            } else {
                sender.params.prefix_path = None;
                sender.send(read_all(path, Wanted::Notes)?)?;
            }
        }
        // Files named one by one count as the directory that holds them all.
        let loose = loose.into_iter().map(absolute).collect::<Result<Vec<_>>>()?;
        let root = loose.first().and_then(|first| {
            first.ancestors().skip(1).find(|root| loose.iter().all(|path| path.starts_with(root)))
        });
        if let Some(root) = root {
            sender.send_tree(root, loose.clone(), console)?;
        }

        let Some(done) = sender.so_far else { return Ok(()) };
        console.warnings(&done.warnings);
        console.result(&done, || {
            format!(
                "{}: {} registered, {} new",
                done.build,
                counted(done.objects, "object"),
                done.added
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
}

impl Sender<'_> {
    /// Holds one batch in memory at a time.
    fn send_tree(&mut self, root: &Path, paths: Vec<PathBuf>, console: Console) -> Result<()> {
        self.params.prefix_path = root.to_str().map(str::to_owned);
        let progress = console.counting("registering", paths.len());
        let (mut batch, mut bytes) = (Inputs::default(), 0);
        for path in progress.wrap_iter(paths.into_iter()) {
            let name = name_of(path.strip_prefix(root).unwrap_or(&path));
            let size = path.metadata().map_or(0, |metadata| metadata.len() as usize);
            // An empty file never starts a batch, since a batch of nothing else is refused.
            if size > 0
                && bytes > 0
                && (bytes + size > BATCH_BYTES || batch.sources.len() >= BATCH_FILES)
            {
                self.send(std::mem::take(&mut batch).found.files)?;
                bytes = 0;
            }
            batch.read_file(path, name)?;
            bytes += size;
        }
        self.send(batch.found.files)
    }

    /// Halves a batch that is over the server's limits.
    fn send(&mut self, mut files: Vec<File>) -> Result<()> {
        let route = build_route(self.build, format_args!("/notes{}", self.params.to_query()));
        let result = self.client.post::<Registration>(&route, &pack_notes(&files)?);
        let whole: Vec<_> =
            (0..files.len()).filter(|&index| !files[index].bytes.is_empty()).collect();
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
                Ok(())
            }
        }
    }
}

/// Notes as a request's body, under the names that the server would give them.
pub(super) fn pack_notes(files: &[File]) -> Result<Vec<u8>> {
    let renamed = files.iter().map(|file| {
        let unsafe_path = |cause| {
            Problem::new(
                Code::UnsafePath,
                format!("{}: {cause}", file.path),
                "use a directory or an archive that contains all the notes",
            )
        };
        Ok(File {
            path: ObjectPath::of(&file.path).map_err(unsafe_path)?.notes_file(),
            bytes: file.bytes.clone(),
        })
    });
    pack(&renamed.collect::<Result<Vec<_>>>()?, ArchiveFormat::TarZst)
        .map_err(failed("pack the notes"))
}
