use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use arcsum_api::{
    ArchiveFormat, BuildName, Code, File, FilePath, FileProblem, Label, PULL_MANIFEST, Problem,
    Receipt, Role, SourceName, Timestamp, UploadId, UploadParams, Wanted, counted, pack,
};
use arcsum_profile::{PullManifest, refuse_upload};
use clap::Args;
use ureq::http::Method;

use crate::Result;
use crate::cli::{host_name, labels_with_host};
use crate::client::{Client, build_route};
use crate::console::{Console, failed, failed_at};
use crate::inputs::{Inputs, is_stdin, name_of};
use crate::lock::remove_if_unchanged;
use crate::output::births;
use crate::spool::Spool;

#[derive(Args)]
pub(crate) struct Push {
    /// PROJECT/NAME
    build: BuildName,
    /// Directories, .gcda files, gcfn streams, archives, or - for standard input: one upload in all
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The upload counts once under this id [default: from the host, paths, times and content]
    #[arg(long)]
    id: Option<UploadId>,
    /// A label to select or weigh the upload by; host is added unless given
    #[arg(long = "label", value_name = "K=V")]
    labels: Vec<Label>,
    /// Take the good files even if some are bad
    #[arg(long)]
    partial: bool,
    /// Delete the accepted files once the server has acknowledged them
    #[arg(long, conflicts_with = "cumulative")]
    remove: bool,
    /// The files are never cleared: replace what this source pushed last
    #[arg(long, value_name = "SOURCE")]
    cumulative: Option<SourceName>,
    /// Send files even if they came from `arcsum pull`
    #[arg(long)]
    allow_pulled: bool,
    #[command(flatten)]
    spool: Spool,
}

impl Push {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        self.spool.send_waiting(client, console);
        let mut params = UploadParams::default();
        let started = Timestamp::now();
        let roots = distinct_roots(&self.paths)?;
        let mut inputs = Inputs::default();
        for root in &roots {
            // One directory or archive gives the names that tar would, so that the two agree under one id.
            let stands_alone =
                roots.len() == 1 && (root.is_dir() || Role::of(&name_of(root)) != Role::Data);
            inputs.read(root, if stands_alone { Path::new("") } else { root }, Wanted::Data)?;
        }
        let shown: Vec<_> = self.paths.iter().map(|path| path.display().to_string()).collect();
        inputs.found.require_files(Wanted::Data, &shown.join(", "))?;
        console.warnings(&inputs.found.warnings);

        let pulled = if self.allow_pulled { Vec::new() } else { pulled_files(&inputs) };
        let pulled_paths: HashSet<_> = pulled.iter().map(|problem| &problem.path).collect();
        let files: Vec<_> = inputs
            .found
            .files
            .iter()
            .filter(|file| pulled.is_empty() || !pulled_paths.contains(&file.path.to_string()))
            .cloned()
            .collect();
        if !pulled.is_empty() && (!self.partial || files.is_empty()) {
            return Err(refuse_upload(pulled, files.len()));
        }

        let is_on_disk =
            roots.iter().all(|root| !is_stdin(root) && (root.is_dir() || root.is_file()));
        params.id = Some(
            self.id.unwrap_or_else(|| if is_on_disk { derived_id(&inputs) } else { random_id() }),
        );
        params.origin = is_on_disk.then(|| origin(&roots));
        params.labels = labels_with_host(self.labels)?;
        params.read_at = self.cumulative.is_some().then(|| packed_at(&inputs).unwrap_or(started));
        (params.partial, params.cumulative) = (self.partial, self.cumulative);
        let (status, answer) =
            client.fetch(Method::POST, &upload_route(&self.build, &params), &pack_data(&files)?)?;
        let mut receipt: Receipt = client.decode(&answer)?;
        receipt.left_out.extend(pulled);

        console.warnings(&receipt.warnings);
        console.files(&receipt.left_out);
        if self.remove {
            remove_accepted(&inputs, &receipt, console)?;
        }
        console.result(&receipt, || match (status, receipt.files) {
            (201, _) => describe(&self.build, &receipt),
            (_, 0) => format!("{}: nothing was added", self.build),
            _ => format!(
                "{}: already had upload {}, at position {}; nothing was added",
                self.build, receipt.id, receipt.position
            ),
        })
    }
}

pub(super) fn describe(build: &BuildName, receipt: &Receipt) -> String {
    let (runs, files) = (counted(receipt.runs, "run"), counted(receipt.files, "file"));
    format!(
        "{build}: added {runs} in {files} as upload {}, at position {}",
        receipt.id, receipt.position
    )
}

pub(super) fn upload_route(build: &BuildName, params: &UploadParams) -> String {
    build_route(build, format_args!("/uploads{}", params.to_query()))
}

pub(super) fn random_id() -> UploadId {
    // Not from a seeded generator: two runners that agreed on an id would lose a run.
    let mut hasher = blake3::Hasher::new();
    let mut bytes = [0; 16];
    let _ = getrandom::fill(&mut bytes);
    hasher
        .update(&bytes)
        .update(host_name().as_bytes())
        .update(&Timestamp::now().nanos().to_le_bytes());
    id_from(&hasher)
}

fn id_from(hasher: &blake3::Hasher) -> UploadId {
    let hash = hasher.finalize();
    UploadId::from_bits(u128::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index])))
}

/// The name under which a file is sent. It is only a hint, so what tar refuses can be left out.
fn sent_name(path: &FilePath) -> FilePath {
    let names = path
        .as_bytes()
        .split(|&byte| byte == b'/')
        .filter(|name| !matches!(*name, b"" | b"." | b".."));
    // The server would pass over a file that was named on purpose but has another extension.
    let extension = if Role::of(path) == Role::Data { "" } else { ".gcda" };
    FilePath::new([&names.collect::<Vec<_>>().join(&b'/'), extension.as_bytes()].concat())
}

pub(super) fn pack_data(files: &[File]) -> Result<Vec<u8>> {
    let renamed: Vec<_> = files
        .iter()
        .map(|file| File { path: sent_name(&file.path), bytes: file.bytes.clone() })
        .collect();
    pack(&renamed, ArchiveFormat::TarZst).map_err(failed("pack the files"))
}

/// The paths made absolute, less any that another already covers: those files would count twice.
fn distinct_roots(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    // A pipe, as from <(…), has no path to resolve.
    let resolve = |path: &PathBuf| match path.canonicalize() {
        _ if is_stdin(path) => Ok(path.clone()),
        Err(_) if path.exists() => Ok(path.clone()),
        resolved => resolved.map_err(failed_at("read", path)),
    };
    let mut roots = paths.iter().map(resolve).collect::<Result<Vec<_>>>()?;
    roots.sort();
    roots.dedup();
    let directories: HashSet<_> = roots.iter().filter(|root| root.is_dir()).cloned().collect();
    let is_walked = |root: &Path| root.is_dir() || Role::of(&name_of(root)) == Role::Data;
    roots.retain(|root| {
        !(is_walked(root) && root.ancestors().skip(1).any(|above| directories.contains(above)))
    });
    Ok(roots)
}

/// The same for untouched files; another for a second run that wrote the same bytes.
fn derived_id(inputs: &Inputs) -> UploadId {
    let mut hasher = blake3::Hasher::new();
    hasher.update(host_name().as_bytes());
    for source in &inputs.sources {
        let modified = source.metadata.modified().map_or(0, |time| Timestamp::from(time).nanos());
        hasher.update(&[0]).update(source.path.as_os_str().as_bytes()).update(&[0]);
        hasher.update(&modified.to_le_bytes()).update(blake3::hash(&source.bytes).as_bytes());
    }
    id_from(&hasher)
}

/// If the files all came in archives, they were read when the last of those was made.
fn packed_at(inputs: &Inputs) -> Option<Timestamp> {
    let times = inputs
        .sources
        .iter()
        .map(|source| source.metadata.modified().ok().filter(|_| source.is_archive));
    times.collect::<Option<Vec<_>>>()?.into_iter().max().map(Timestamp::from)
}

fn origin(roots: &[PathBuf]) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(host_name().as_bytes());
    for root in roots {
        hasher.update(&[0]).update(root.as_os_str().as_bytes());
    }
    id_from(&hasher).to_string()
}

/// The verdicts on files that a manifest above them, or in their archive, knows.
fn pulled_files(inputs: &Inputs) -> Vec<FileProblem> {
    let mut refused = PullManifest::refuse_in_archive(&inputs.found.manifests, &inputs.found.files);
    let mut manifests = HashMap::new();
    for source in inputs.sources.iter().filter(|source| !source.is_archive) {
        let file = &inputs.found.files[source.files.start];
        let verdict = source.path.ancestors().skip(1).find_map(|directory| {
            let manifest = manifests.entry(directory).or_insert_with(|| {
                let path = directory.join(PULL_MANIFEST);
                fs::read(&path).ok().map(|bytes| PullManifest::parse(&bytes, path.display()))
            });
            match manifest.as_ref()? {
                Ok(manifest) => manifest.refuses(
                    &name_of(source.path.strip_prefix(directory).ok()?),
                    file,
                    births(&source.metadata, directory),
                ),
                Err(problem) => Some(FileProblem::new(
                    &file.path,
                    problem.code,
                    format!("{}: {}", problem.path, problem.detail),
                )),
            }
        });
        refused.extend(verdict);
    }
    refused
}

/// An archive goes only if all that it held was accepted.
fn remove_accepted(inputs: &Inputs, receipt: &Receipt, console: Console) -> Result<()> {
    let left_out: HashSet<_> =
        receipt.left_out.iter().map(|problem| problem.path.clone()).collect();
    let mut stuck = Vec::new();
    let was_accepted = |file: &File| {
        !left_out.contains(&sent_name(&file.path).to_string())
            && !left_out.contains(&file.path.to_string())
    };
    for source in inputs.sources.iter().filter(|source| {
        !source.files.is_empty()
            && inputs.found.files[source.files.clone()].iter().all(was_accepted)
    }) {
        let path = source.path.display();
        match remove_if_unchanged(&source.path, &source.bytes) {
            Ok(false) => console.warn(format_args!(
                "{path} grew during the push and was kept, so pushing it again counts its older runs twice. \
                 For programs that are still running, use --cumulative or `arcsum run`"
            )),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                stuck.push(FileProblem::new(path, Code::Failed, error.to_string()));
            }
            _ => {}
        }
    }
    if stuck.is_empty() {
        return Ok(());
    }
    let detail = format!(
        "the upload counts, as {}, but {} could not be removed",
        receipt.id,
        counted(stuck.len(), "file")
    );
    Err(Problem::new(
        Code::Failed,
        detail,
        "delete them yourself; pushing them again would count them twice",
    )
    .with_files(stuck))
}
