//! Uploads files that a user names.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arcsum_api::{
    BuildName, Labels, Role, SenderName, Timestamp, UploadId, UploadParams, Wanted, failed,
    failed_at, pack_data,
};
use arcsum_live::no_links;

use super::backing::{Backing, JobFiles};
use super::delivery::Outbox;
use super::entry::{Envelope, Parcel};
use super::job::{Job, Origin};
use super::recover::recover;
use super::spool::Spool;
use super::taking::warn_of_strays;
use super::upload::{Route, Sent, derived_id, host_name, id_from, list_data, random_id, with_host};
use crate::files::{Inputs, Listing, Sendable, is_stdin, name_of};
use crate::{Event, Result};

/// The options of `arcsum push`.
pub struct Push {
    pub build: BuildName,
    pub paths: Vec<PathBuf>,
    pub id: Option<UploadId>,
    pub labels: Labels,
    pub partial: bool,
    pub remove: bool,
    pub cumulative: Option<SenderName>,
    pub allow_pulled: bool,
}

impl Push {
    pub fn send(&self, outbox: &Outbox) -> Result<Sent> {
        recover(&outbox.spool);
        let roots = distinct_roots(&self.paths)?;
        warn_of_strays(&roots, &outbox.spool);
        let envelope = Envelope::new(outbox.client.server(), self.route(&roots));
        let sent = if self.remove {
            self.move_files(&roots, envelope, outbox)?
        } else {
            outbox.send_waiting(&self.build);
            self.copy_files(&roots, envelope, outbox)?
        };
        sent.ok_or_else(|| failed("push")("the daemon has another upload in its place"))
    }

    /// The id is left open if it is to come from the files.
    fn route(&self, roots: &[PathBuf]) -> Route {
        let mut params = UploadParams::default();
        // An upload that the spool kept as refused has its id, labels and other facts with it.
        if let [archive] = roots
            && archive.is_file()
            && let Ok(Some(kept)) = Envelope::read(archive)
        {
            params = kept.route.params;
            params.attempt.take_if(|_| self.id.is_some());
        }
        let is_piped = roots.iter().any(|root| is_pipe(root));
        params.id = self.id.clone().or(params.id).or(is_piped.then(random_id));
        params.labels.extend(self.labels.clone());
        params.labels = with_host(params.labels);
        let prefix = if self.remove { UploadParams::CLEARED_ORIGIN } else { "" };
        params.origin = (!is_piped).then(|| format!("{prefix}{}", origin(roots)));
        (params.partial, params.allow_pulled) = (self.partial, self.allow_pulled);
        params.cumulative = self.cumulative.clone();
        Route { build: self.build.clone(), params }
    }

    fn shown_paths(&self) -> String {
        self.paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    }

    /// The files stay where they are, so the upload needs no entry.
    fn copy_files(
        &self,
        roots: &[PathBuf],
        mut envelope: Envelope,
        outbox: &Outbox,
    ) -> Result<Option<Sent>> {
        let started = Timestamp::now();
        let Listing { files, rest } = list_data(roots)?;
        let mut inputs = Inputs { found: rest, read_files: Vec::new() };
        for file in &files {
            if is_pipe(&file.path) {
                inputs.read(file, Wanted::Data)?;
            } else {
                let place = no_links::resolve(&file.path).map_err(failed_at("read", &file.path))?;
                inputs.read_at(file, &place)?;
            }
        }
        outbox.tell(Event::InputWarnings(&inputs.found.warnings));
        inputs.found.require_files(Wanted::Data, &self.shown_paths())?;
        let params = &mut envelope.route.params;
        let Sendable { files, pulled } = Sendable::of(&inputs, params)?;
        params.id.get_or_insert_with(|| derived_id(&inputs));
        params.read_at = self.cumulative.is_some().then(|| packed_at(&inputs).unwrap_or(started));
        let parcel = Parcel { envelope, body: pack_data(&files)? };
        Ok(outbox.deliver(parcel, Backing::Originals { pulled })?.counted())
    }

    fn move_files(
        &self,
        roots: &[PathBuf],
        mut envelope: Envelope,
        outbox: &Outbox,
    ) -> Result<Option<Sent>> {
        let (build, spool) = (&self.build, &outbox.spool);
        let paths = format!("{}{}", UploadParams::CLEARED_ORIGIN, hash_of(roots));
        let Listing { mut files, rest } = list_data(roots)?;
        files.retain(|file| is_pipe(&file.path));
        let piped = Listing { files, rest }.read(Wanted::Data)?;
        outbox.tell(Event::InputWarnings(&piped.found.warnings));
        let no_files = piped.found.none_found(Wanted::Data, &self.shown_paths());

        // An interrupted push may have taken a file that was named, but a typo must change nothing.
        if let Some(missing) = roots.iter().find(|root| !is_stdin(root) && !root.exists())
            && earlier_pushes(build, &paths, spool).is_empty()
        {
            missing.metadata().map_err(failed_at("read", missing))?;
        }
        envelope.keeps_left_out = true;
        envelope.pushed_from = envelope.route.params.origin.is_some().then(|| paths.clone());
        let origin = Origin::Paths(roots.iter().cloned().map(Into::into).collect());
        let mut job = Job::begin(spool, envelope, origin);
        let taken = match job.take().and_then(|()| job.pack(piped)) {
            Ok(Some(taken)) => taken,
            nothing => {
                job.undo().and_then(|()| job.end())?;
                nothing?;
                // With no files left, this command may be the repeat of one that was interrupted.
                return finish_earlier_pushes(build, &paths, outbox)?.ok_or(no_files).map(Some);
            }
        };
        let entry = job.hand_over(&taken, spool);
        outbox.send_waiting(&self.build);
        let parcel = taken.parcel.clone();
        let files = JobFiles { job, taken }.into();
        Ok(outbox.deliver(parcel, Backing::Pushed { files, entry })?.counted())
    }
}

/// The entries that wait from the same paths, for the same build.
fn earlier_pushes(build: &BuildName, paths: &str, spool: &Spool) -> Vec<(PathBuf, Envelope)> {
    let mut found = spool.waiting();
    // An earlier release made the origin of the paths.
    found.retain(|(_, Envelope { route, pushed_from, .. })| {
        route.build == *build
            && pushed_from.as_deref().or(route.params.origin.as_deref()) == Some(paths)
    });
    found
}

/// Returns the answer to the last of them.
fn finish_earlier_pushes(build: &BuildName, paths: &str, outbox: &Outbox) -> Result<Option<Sent>> {
    let mut last = None;
    for (path, mut envelope) in earlier_pushes(build, paths, &outbox.spool) {
        envelope.server = outbox.client.server().into();
        last = outbox.send_entry(&path, envelope)?.or(last);
    }
    outbox.send_waiting(build);
    Ok(last)
}

fn is_pipe(path: &Path) -> bool {
    is_stdin(path) || (path.exists() && !path.is_dir() && !path.is_file())
}

/// The paths made absolute, less any that another already covers: those files would count twice.
fn distinct_roots(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let resolve = |path: &PathBuf| match no_links::resolve(path) {
        _ if is_stdin(path) => Ok(path.clone()),
        Err(error) if !no_links::is_gone(&error) => Err(failed_at("read", path)(error)),
        // A pipe, as from <(…), has no path to resolve.
        Err(_) if path.exists() => Ok(path.clone()),
        // An interrupted push may have taken it.
        Err(_) => {
            let absolute = std::path::absolute(path).map_err(failed_at("read", path))?;
            let parent = absolute.parent().and_then(|parent| no_links::resolve(parent).ok());
            Ok(parent
                .zip(absolute.file_name())
                .map_or(absolute.clone(), |(parent, name)| parent.join(name)))
        }
        Ok(resolved) => Ok(resolved),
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

/// If the files all came in archives, they were read when the last of those was made.
fn packed_at(inputs: &Inputs) -> Option<Timestamp> {
    let times = inputs
        .read_files
        .iter()
        .map(|read_file| read_file.metadata.modified().ok().filter(|_| read_file.is_archive));
    times.collect::<Option<Vec<_>>>()?.into_iter().max().map(Timestamp::from)
}

/// Stands for this host and the place of the oldest file. That is the same however the paths were
/// spelled, and stays so as the directory grows. What cannot be listed here fails later.
fn origin(roots: &[PathBuf]) -> String {
    let files = list_data(roots).map(|listing| listing.files).unwrap_or_default();
    let born = |path: &PathBuf| path.metadata().and_then(|found| found.created()).ok();
    let paths = files.into_iter().map(|file| file.path);
    match paths.map(|path| (born(&path), path)).min() {
        Some((_, file)) if Role::of(&name_of(&file)) == Role::Data => {
            hash_of(&Vec::from_iter(file.parent().map(PathBuf::from)))
        }
        _ => hash_of(roots),
    }
}

fn hash_of(roots: &[PathBuf]) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(host_name().as_bytes());
    for root in roots {
        hasher.update(&[0]).update(root.as_os_str().as_bytes());
    }
    id_from(&hasher).to_string()
}
