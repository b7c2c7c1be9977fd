//! An upload as the client makes it: where it goes, under which id, and its body.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arcsum_api::{
    Attempt, BuildName, File, Label, Labels, Problem, Query, Receipt, Role, Timestamp, UploadId,
    UploadParams, Wanted, sent_name,
};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::client::build_route;
use crate::files::{Inputs, Listing, name_of};

/// The build that an upload is for, and its parameters. Written as the request's path and query.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Route {
    pub(crate) build: BuildName,
    pub(crate) params: UploadParams,
}

impl Route {
    pub(super) fn with_facts_as_labels(&self) -> Self {
        let mut params = self.params.clone().labelled();
        if let Some(attempt) = params.attempt.take() {
            params.labels.insert(Attempt::LABEL.into(), attempt.name.to_string());
        }
        (params.completes, params.lost, params.doubled) = (None, false, false);
        Self { build: self.build.clone(), params }
    }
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
pub struct Sent {
    pub build: BuildName,
    pub receipt: Receipt,
    pub is_new: bool,
    /// Its runs are all of a cumulative sender's so far, and not only new ones.
    pub is_snapshot: bool,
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

pub fn collect_labels(labels: Vec<Label>) -> Result<Labels> {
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
