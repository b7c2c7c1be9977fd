use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arcsum_api::{
    BuildName, Label, Problem, Role, SourceName, Timestamp, UploadId, UploadParams, Wanted,
    failed_at, pack_data,
};
use arcsum_live::no_links;
use arcsum_runner::client::Client;
use arcsum_runner::files::{Inputs, Listing, Sendable, is_stdin, name_of};
use arcsum_runner::outbox::{
    Entry, Envelope, Failure, Job, Kind, Origin, Parcel, Route, Sent, Spool, Taken, collect_labels,
    deliver, derived_id, host_name, id_from, list_data, random_id, recover, send_waiting,
    warn_of_strays, with_host,
};
use arcsum_runner::{Event, Listener};
use clap::Args;

use crate::Result;
use crate::args::spool::SpoolOptions;
use crate::output::profile::shell_line;
use crate::ui::console::Console;
use crate::ui::events::describe_sent;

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
    /// Move the files into the spool, and send them from there; refused ones are put back
    #[arg(long, conflicts_with = "cumulative")]
    remove: bool,
    /// The files are never cleared: replace what this source pushed last
    #[arg(long, value_name = "SOURCE")]
    cumulative: Option<SourceName>,
    /// Send files even if they came from `arcsum pull`
    #[arg(long)]
    allow_pulled: bool,
    #[command(flatten)]
    spool: SpoolOptions,
}

impl Push {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let spool = self.spool.open(console);
        recover(&spool);
        let roots = distinct_roots(&self.paths)?;
        warn_of_strays(&roots, &spool);
        let route = self.route(&roots)?;
        let sent = if self.remove {
            self.move_files(&roots, route, &spool, client, console)?
        } else {
            send_waiting(&spool, client, &self.build);
            self.copy_files(&roots, route, client, console)?
        };
        console.result(&sent.receipt, || describe_sent(&sent, &self.build))
    }

    /// The id is left open if it is to come from the files.
    fn route(&self, roots: &[PathBuf]) -> Result<Route> {
        let mut params = UploadParams::default();
        // An upload that the spool kept as refused has its id and labels with it.
        if let [archive] = roots
            && archive.is_file()
            && let Ok(Some(kept)) = Envelope::read(archive)
        {
            (params.id, params.labels) = (kept.route.params.id, kept.route.params.labels);
        }
        let is_piped = roots.iter().any(|root| is_pipe(root));
        params.id = self.id.clone().or(params.id).or(is_piped.then(random_id));
        params.labels.extend(collect_labels(self.labels.clone())?);
        params.labels = with_host(params.labels);
        let prefix = if self.remove { UploadParams::CLEARED_ORIGIN } else { "" };
        params.origin = (!is_piped).then(|| format!("{prefix}{}", origin(roots)));
        (params.partial, params.allow_pulled) = (self.partial, self.allow_pulled);
        params.cumulative = self.cumulative.clone();
        Ok(Route { build: self.build.clone(), params })
    }

    fn shown_paths(&self) -> String {
        self.paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    }

    /// The files stay where they are, so the upload needs no spool.
    fn copy_files(
        &self,
        roots: &[PathBuf],
        mut route: Route,
        client: &Client,
        console: Console,
    ) -> Result<Sent> {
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
        console.warnings(&inputs.found.warnings);
        inputs.found.require_files(Wanted::Data, &self.shown_paths())?;
        let Sendable { files, pulled } = Sendable::of(&inputs, &route.params)?;
        let id = route.params.id.get_or_insert_with(|| derived_id(&inputs)).clone();
        route.params.read_at =
            self.cumulative.is_some().then(|| packed_at(&inputs).unwrap_or(started));
        let mut sent = route.send(pack_data(&files)?, client).map_err(|mut problem| {
            ask_for_same_id(&mut problem, &id);
            problem
        })?;
        sent.receipt.left_out.extend(pulled);
        console.tell(Event::Answered(&sent));
        Ok(sent)
    }

    fn move_files(
        &self,
        roots: &[PathBuf],
        route: Route,
        spool: &Spool,
        client: &Client,
        console: Console,
    ) -> Result<Sent> {
        let Listing { mut files, rest } = list_data(roots)?;
        files.retain(|file| is_pipe(&file.path));
        let piped = Listing { files, rest }.read(Wanted::Data)?;
        console.warnings(&piped.found.warnings);
        let no_files = piped.found.none_found(Wanted::Data, &self.shown_paths());

        // An interrupted push may have taken a file that was named, but a typo must change nothing.
        if let Some(missing) = roots.iter().find(|root| !is_stdin(root) && !root.exists())
            && earlier_pushes(&route, spool).is_empty()
        {
            missing.metadata().map_err(failed_at("read", missing))?;
        }
        let mut envelope = Envelope::new(client.server(), route.clone());
        envelope.keeps_left_out = true;
        let origin = Origin::Paths(roots.iter().cloned().map(Into::into).collect());
        let mut job = Job::begin(spool, envelope, origin);
        let taken = match job.take().and_then(|()| job.pack(piped)) {
            Ok(Some(taken)) => taken,
            nothing => {
                job.undo().and_then(|()| job.end())?;
                nothing?;
                // With no files left, this command may be the repeat of one that was interrupted.
                return finish_earlier_pushes(&route, spool, client)?.ok_or(no_files);
            }
        };
        let entry = job.hand_over(&taken, spool);
        send_waiting(spool, client, &self.build);
        send_taken(job, &taken, entry, client, console)
    }
}

fn send_taken(
    mut job: Job,
    taken: &Taken,
    entry: Result<Entry>,
    client: &Client,
    console: Console,
) -> Result<Sent> {
    let Parcel { envelope, body } = &taken.parcel;
    let mut answer = envelope.route.send(body.clone(), client);
    match &mut answer {
        Ok(sent) => {
            sent.receipt.left_out.extend(taken.pulled.iter().cloned());
            console.tell(Event::Answered(sent));
            job.settle(taken, Some(sent))?;
            job.clear()?;
        }
        Err(problem) if Failure::of(problem) == Failure::Refused => {
            envelope.route.params.id.iter().for_each(|id| ask_for_same_id(problem, id));
            job.undo()?;
        }
        // The upload may have arrived, so its files must not be added to and sent under another id.
        Err(problem) => match (&entry, job.path()) {
            (Ok(entry), _) => {
                problem.hint += &entry.waits();
                job.clear()?;
            }
            (Err(no_entry), Ok(_)) => {
                problem.hint += &format!(
                    ". Since {no_entry}, the files wait where they are, hidden, and the next run or push sends them"
                );
                return answer;
            }
            (Err(no_entry), Err(_)) => {
                problem.hint += &format!(
                    ". Since {no_entry}, the files were put back: push them again before anything adds to them"
                );
                job.undo()?;
            }
        },
    }
    job.end().and(answer)
}

/// Files that are put right would get another id, and the verdict would go on missing these runs.
fn ask_for_same_id(problem: &mut Problem, id: &UploadId) {
    if !problem.files.is_empty() {
        problem.hint += &format!(
            ". Push these runs again with {}, so that the build knows that they have come",
            shell_line(&[format!("--id={id}")])
        );
    }
}

/// The entries that wait from the same paths, for the same build.
fn earlier_pushes(route: &Route, spool: &Spool) -> Vec<(PathBuf, Envelope)> {
    let mut found = Vec::new();
    for path in spool.files().into_iter().filter(|path| Kind::of(path) == Some(Kind::Waiting)) {
        if let Ok(Some(envelope)) = Envelope::read(&path)
            && envelope.route.build == route.build
            && envelope.route.params.origin.is_some()
            && envelope.route.params.origin == route.params.origin
        {
            found.push((path, envelope));
        }
    }
    found
}

/// Returns the answer to the last of them.
fn finish_earlier_pushes(route: &Route, spool: &Spool, client: &Client) -> Result<Option<Sent>> {
    let mut last = None;
    for (path, envelope) in earlier_pushes(route, spool) {
        if let Some(entry) = Entry::open(&path)? {
            let parcel = Parcel { envelope, body: entry.body()? };
            last = deliver(entry, parcel, client, spool.events)?;
        }
    }
    send_waiting(spool, client, &route.build);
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

fn origin(roots: &[PathBuf]) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(host_name().as_bytes());
    for root in roots {
        hasher.update(&[0]).update(root.as_os_str().as_bytes());
    }
    id_from(&hasher).to_string()
}
