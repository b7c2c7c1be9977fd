//! An upload as the client makes it: where it goes, under which id, and its body.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use arcsum_api::{
    BuildName, File, FileProblem, Label, Labels, PULL_MANIFEST, Problem, Query, Receipt, Role,
    Timestamp, UploadId, UploadParams, Wanted, sent_name,
};
use arcsum_live::no_links;
use arcsum_profile::{Provenance, PullManifest, with_estimates};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::client::{Client, Request, build_route};
use crate::inputs::{Inputs, Listing, name_of};
use crate::output::births;

/// The build that an upload is for, and its parameters. Written as the request's path and query.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Route {
    pub(crate) build: BuildName,
    pub(crate) params: UploadParams,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&build_route(&self.build, format_args!("/uploads{}", self.params.to_query())))
    }
}

impl From<Route> for String {
    fn from(route: Route) -> Self {
        route.to_string()
    }
}

impl TryFrom<String> for Route {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        let (path, query) = text.split_once('?').unwrap_or((&text, ""));
        let build = path.strip_prefix("/v1/builds/").and_then(|rest| rest.strip_suffix("/uploads"));
        let build =
            build.ok_or_else(|| format!("{path:?} is not the route of an upload"))?.parse()?;
        let params =
            UploadParams::take(&mut Query::parse(query)).map_err(|problem| problem.detail)?;
        Ok(Self { build, params })
    }
}

/// The server's answer to an upload that counts.
pub(crate) struct Sent {
    pub(crate) receipt: Receipt,
    pub(crate) is_new: bool,
}

impl Route {
    pub(crate) fn send(&self, body: Bytes, client: &Client) -> Result<Sent> {
        let answer = client.send(Request::post(&self.to_string(), body))?;
        Ok(Sent { receipt: client.decode(&answer.body)?, is_new: answer.is_new })
    }
}

impl Sent {
    /// Whether the server did not take `file`.
    pub(crate) fn left_out(&self, file: &File) -> bool {
        let names = [sent_name(&file.path).to_string(), file.path.to_string()];
        self.receipt.left_out.iter().any(|problem| names.contains(&problem.path))
    }
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// `labels`, and this machine's name as `host` unless they have one.
pub(crate) fn with_host(mut labels: Labels) -> Labels {
    labels.entry("host".into()).or_insert_with(host_name);
    labels
}

/// For an upload whose counts are known not to be exact.
pub(crate) fn mark_inexact(labels: &mut Labels) {
    labels.insert(arcsum_api::Label::INEXACT.into(), "true".into());
}

pub(crate) fn collect_labels(labels: Vec<Label>) -> Result<Labels> {
    Label::collect(labels).map_err(Problem::bad_request)
}

pub(crate) fn random_id() -> UploadId {
    // Not from a seeded generator: two runners that agreed on an id would lose a run.
    let mut bytes = [0; 16];
    let _ = getrandom::fill(&mut bytes);
    let mut hasher = blake3::Hasher::new();
    hasher.update(&bytes).update(host_name().as_bytes());
    id_from(hasher.update(&Timestamp::now().nanos().to_le_bytes()))
}

pub(crate) fn id_from(hasher: &blake3::Hasher) -> UploadId {
    let mut bits = [0; 16];
    hasher.finalize_xof().fill(&mut bits);
    UploadId::from_bits(u128::from_le_bytes(bits))
}

/// The same for untouched files; another for a second run that wrote the same bytes.
pub(crate) fn derived_id(inputs: &Inputs) -> UploadId {
    let mut hasher = blake3::Hasher::new();
    hasher.update(host_name().as_bytes());
    for read_file in &inputs.read_files {
        let modified =
            read_file.metadata.modified().map_or(0, |time| Timestamp::from(time).nanos());
        hasher.update(&[0]).update(read_file.path.as_os_str().as_bytes()).update(&[0]);
        hasher.update(&modified.to_le_bytes()).update(blake3::hash(&read_file.bytes).as_bytes());
    }
    id_from(&hasher)
}

/// The data files of the paths that make one upload.
pub(crate) fn list_data(roots: &[PathBuf]) -> Result<Listing> {
    let mut listing = Listing::default();
    for root in roots {
        // One directory or archive gives the names that tar would, so that the two agree under one id.
        let stands_alone =
            roots.len() == 1 && (root.is_dir() || Role::of(&name_of(root)) != Role::Data);
        listing.extend(Listing::of(
            root,
            if stands_alone { Path::new("") } else { root },
            Wanted::Data,
        )?);
    }
    Ok(listing)
}

/// The files of an upload, less those that came from `arcsum pull`.
pub(crate) struct Sendable {
    pub(crate) files: Vec<File>,
    pub(crate) pulled: Vec<FileProblem>,
}

impl Sendable {
    /// Fails if there are pulled files, unless the upload is partial and has others.
    pub(crate) fn of(inputs: &Inputs, params: &UploadParams) -> Result<Self> {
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
pub(crate) fn pulled_files(inputs: &Inputs, least: Provenance) -> Vec<FileProblem> {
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
