//! Files that came from `arcsum pull`, whose counts the daemon has already.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{fs, io};

use arcsum_api::{File, FileProblem, PULL_MANIFEST, Timestamp, UploadParams};
use arcsum_live::no_links;
use arcsum_profile::{Provenance, PullManifest, with_estimates};

use super::inputs::{Inputs, name_of};
use crate::Result;

/// The files of an upload, less those that came from `arcsum pull`.
pub struct Sendable {
    pub files: Vec<File>,
    pub pulled: Vec<FileProblem>,
}

impl Sendable {
    /// Fails if there are pulled files, unless the upload is partial and has others.
    pub fn of(inputs: &Inputs, params: &UploadParams) -> Result<Self> {
        let pulled = pulled_files(inputs, Provenance::refused(params.allow_pulled));
        let mut files = inputs.found.files.clone();
        if pulled.is_empty() {
            return Ok(Self { files, pulled });
        }
        let paths: HashSet<_> = pulled.iter().map(|problem| &problem.path).collect();
        files.retain(|file| !paths.contains(&file.path.to_string()));
        if !params.partial || files.is_empty() {
            return Err(arcsum_profile::refuse_upload(pulled, files.len()));
        }
        Ok(Self { files, pulled })
    }
}

/// The verdicts on files that a manifest above them, or in their archive, knows, and on estimates.
pub fn pulled_files(inputs: &Inputs, least: Provenance) -> Vec<FileProblem> {
    let mut refused =
        PullManifest::refuse_at_least(least, &inputs.found.manifests, &inputs.found.files);
    let mut manifests = HashMap::new();
    for read_file in inputs.read_files.iter().filter(|read_file| !read_file.is_archive) {
        let file = &inputs.found.files[read_file.files.start];
        let verdict = read_file.path.ancestors().skip(1).find_map(|directory| {
            let manifest = manifests.entry(directory).or_insert_with(|| {
                let path = directory.join(PULL_MANIFEST);
                let mut file = no_links::open(&no_links::resolve(&path).ok()?).ok()?;
                let mut bytes = Vec::new();
                io::copy(&mut file, &mut bytes).ok()?;
                Some(PullManifest::parse(&bytes, path.display()).map(|all| all.at_least(least)))
            });
            match manifest.as_ref()? {
                Ok(manifest) => manifest.refuses(
                    &name_of(read_file.path.strip_prefix(directory).ok()?),
                    file,
                    births(&read_file.metadata, directory),
                ),
                Err(_) if least > Provenance::Own => None,
                Err(problem) => Some(FileProblem::new(
                    &file.path,
                    problem.code,
                    format!("{}: {}", problem.path, problem.detail),
                )),
            }
        });
        refused.extend(verdict);
    }
    with_estimates(refused, &inputs.found.files)
}

/// When a file and a directory were created, if the file system tells.
pub fn births(file: &fs::Metadata, directory: &Path) -> Option<(u64, u64)> {
    let born =
        |metadata: &fs::Metadata| metadata.created().ok().map(|time| Timestamp::from(time).nanos());
    born(file).zip(born(&directory.metadata().ok()?))
}
