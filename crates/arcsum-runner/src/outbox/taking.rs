//! A job's steps: taking files from where programs write them, and then deleting or returning them.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use arcsum_api::{Code, FileProblem, Problem, failed, failed_at, pack_data};
use arcsum_live::processes::{ProcessId, wait_while_written};
use arcsum_live::{entries_under, no_links};
use rustix::fs::RenameFlags;

use super::entry::{Entry, Envelope, Parcel};
use super::held::remove_if_there;
use super::job::{Claim, Job, Origin, Step};
use super::run_directory::RunDirectory;
use super::spool::{Spool, stem};
use super::upload::{Sent, derived_id, list_data};
use crate::files::{Inputs, Listed, Listing, Sendable, read_locked};
use crate::{Event, Loss, Result};

/// A claimed file is named this, its job's stem, a dot and a number.
const HIDDEN: &str = ".arcsum-taken-";

/// The files of a job's upload, read and packed.
pub(crate) struct Taken {
    pub(crate) parcel: Parcel,
    pub(crate) pulled: Vec<FileProblem>,
    /// The first of its read_files are the job's claims, in their order.
    inputs: Inputs,
}

impl Claim {
    fn is_made(&self) -> bool {
        no_links::is_file(&self.hidden)
    }

    /// Under another name if a program has written the file afresh meanwhile.
    fn give_back(&self) -> io::Result<()> {
        let mut other_name = self.hidden.file_name().unwrap_or_default().to_owned();
        other_name.push(".gcda");
        let other_name = other_name.to_string_lossy().replacen(HIDDEN, "returned-", 1);
        let elsewhere = self.hidden.with_file_name(other_name);
        let rename_to = |place: &Path, flags| no_links::rename(&self.hidden, place, flags);
        match rename_to(&self.target, RenameFlags::NOREPLACE) {
            Ok(()) => Ok(()),
            Err(error) if no_links::is_gone(&error) => Ok(()),
            // NFS does not know the flag.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput && !self.target.exists() => {
                rename_to(&self.target, RenameFlags::empty())
            }
            Err(_) => rename_to(&elsewhere, RenameFlags::empty()),
        }
    }
}

impl Job {
    /// Whether any of the job's files can be seen from this machine.
    pub(super) fn has_files_here(&self) -> bool {
        match &self.plan.origin {
            Origin::Run(run) => run.exists(),
            Origin::Paths(_) => self.plan.claims.iter().any(Claim::is_made),
        }
    }

    /// Whether files have been written that no upload has yet.
    pub(crate) fn has_files_to_send(&self) -> Result<bool> {
        Ok(match &self.plan.origin {
            Origin::Run(run) if self.plan.claims.is_empty() => !run.list()?.files.is_empty(),
            _ => self.has_files_here(),
        })
    }

    /// The directory of a run whose processes have all ended: its files need no claims.
    fn finished_run(&self) -> Option<&RunDirectory> {
        match &self.plan.origin {
            Origin::Run(run) if run.has_ended => Some(run),
            _ => None,
        }
    }

    /// Records that a run's command is over, and under which envelope the rest goes. Returns its directory.
    pub(crate) fn end_run(
        &mut self,
        envelope: Envelope,
        survivors: Vec<ProcessId>,
    ) -> Result<RunDirectory> {
        self.clear_and_open()?;
        let Origin::Run(run) = &mut self.plan.origin else {
            return Err(failed("end a run")("the job is a push"));
        };
        (run.has_ended, run.writers) = (survivors.is_empty(), survivors);
        run.stand_in_for_helper(false)?;
        let run = run.clone();
        (self.plan.envelope, self.is_running) = (envelope, false);
        self.record_plan().map(|()| run)
    }

    /// If its helper was killed, collects what that left, as counts that may be off.
    pub(super) fn stand_in_for_helper(&self) -> Result<()> {
        let Origin::Run(run) = &self.plan.origin else { return Ok(()) };
        if run.stand_in_for_helper(self.plan.is_foreign())? {
            self.events
                .tell(Event::Lost(Loss::EarlierHelperKilled(&self.plan.envelope.route.build)));
        }
        Ok(())
    }

    /// Settles which files the upload has. After an interruption among the claims it takes the newer
    /// files too, since an execution in between may have written to the claimed names and the others.
    pub(crate) fn take(&mut self) -> Result<()> {
        if self.step != Step::Open {
            return Ok(());
        }
        self.forget_unmade_claims()?;
        let listing = match &self.plan.origin {
            Origin::Run(run) if run.has_ended => Listing::default(),
            Origin::Run(run) => run.list()?,
            // It had taken nothing, or the directory has been cleared: what is there is a later push's.
            Origin::Paths(_) if self.is_taken_over && self.plan.claims.is_empty() => {
                Listing::default()
            }
            Origin::Paths(roots) => {
                let roots: Vec<_> = roots.iter().map(|root| root.to_path_buf()).collect();
                let mut listing = list_data(&roots)?;
                listing.files.retain(|file| file.path.is_file());
                listing
            }
        };
        if !listing.files.is_empty() {
            self.claim(listing.files)?;
            self.forget_unmade_claims()?;
        }
        self.advance_to(Step::Taken)
    }

    /// Whoever took the job over would otherwise miss their files, and report a loss.
    fn forget_unmade_claims(&mut self) -> Result<()> {
        let planned = self.plan.claims.len();
        self.plan.claims.retain(Claim::is_made);
        if self.plan.claims.len() < planned { self.record_plan() } else { Ok(()) }
    }

    fn claim(&mut self, files: Vec<Listed>) -> Result<()> {
        let first = self.plan.claims.len();
        for Listed { path, name, was_named } in files {
            let target = match self.plan.origin {
                Origin::Run(_) => path.clone(),
                Origin::Paths(_) => match no_links::resolve(&path) {
                    // Another push may have claimed it meanwhile.
                    Err(error) if no_links::is_gone(&error) => continue,
                    resolved => resolved.map_err(failed_at("read", &path))?,
                },
            };
            let hidden = format!("{HIDDEN}{}.{:x}", self.stem, fastrand::u64(..));
            self.plan.claims.push(Claim {
                hidden: target.with_file_name(hidden).into(),
                target: target.into(),
                path: path.into(),
                name: name.into(),
                was_named,
            });
        }
        self.record_plan()?;
        for claim in &self.plan.claims[first..] {
            match no_links::rename(&claim.target, &claim.hidden, RenameFlags::empty()) {
                Err(error) if !no_links::is_gone(&error) => {
                    return Err(Problem::new(
                        Code::Failed,
                        format!("cannot remove {}: {error}", claim.path.display()),
                        "nothing was sent; push as a user who may write there, or with --cumulative instead of --remove",
                    ));
                }
                _ => {}
            }
        }
        // After a power cut, a file that had its old name back would count a second time.
        let mut directories = HashSet::new();
        let made = self.plan.claims.iter().filter(|claim| claim.is_made());
        for claim in made.filter(|claim| directories.insert(claim.target.parent())) {
            no_links::sync_directory_of(&claim.target)
                .map_err(failed_at("sync the directory of", &claim.target))?;
        }
        Ok(())
    }

    /// Reads and packs what was taken, together with `piped`. `None` if that is nothing.
    pub(crate) fn pack(&mut self, piped: Inputs) -> Result<Option<Taken>> {
        let mut inputs = Inputs::default();
        let made: Vec<_> = self.plan.claims.iter().filter(|claim| claim.is_made()).collect();
        // The runtime opens a file a moment before it locks it. A helper's batch is whole from the start.
        let is_batch =
            |claim: &Claim| claim.was_named && matches!(self.plan.origin, Origin::Run(_));
        wait_while_written(
            &made.iter().filter(|claim| !is_batch(claim)).map(|claim| &*claim.hidden).collect(),
        );
        for claim in made {
            let (path, name) = (claim.path.to_path_buf(), claim.name.to_path_buf());
            let file = Listed { path, name, was_named: claim.was_named };
            inputs.read_at(&file, &claim.hidden)?;
        }
        if let Some(run) = self.finished_run() {
            for file in run.list()?.files {
                inputs.read_at(&file, &file.path)?;
            }
        }
        inputs.found.extend(piped.found);
        let mut envelope = self.envelope_of_part();
        let (parcel, pulled) = match &self.plan.origin {
            // A batch without files tells of a loss.
            Origin::Run(_) if inputs.read_files.is_empty() => return Ok(None),
            Origin::Run(_) => (Parcel::of_run(envelope, &inputs)?, Vec::new()),
            Origin::Paths(_) if inputs.found.files.is_empty() => return Ok(None),
            Origin::Paths(_) => {
                let params = &mut envelope.route.params;
                params.id.get_or_insert_with(|| derived_id(&inputs));
                let Sendable { files, pulled } = Sendable::of(&inputs, params)?;
                (Parcel { envelope, body: pack_data(&files)? }, pulled)
            }
        };
        Ok(Some(Taken { parcel, pulled, inputs }))
    }

    /// The numbers of the claims that hold a file for which `is_left_out` holds, or none at all.
    fn claims_with(
        &self,
        taken: &Taken,
        is_left_out: impl Fn(&arcsum_api::File) -> bool,
    ) -> Vec<usize> {
        let made = self.plan.claims.iter().enumerate().filter(|(_, claim)| claim.is_made());
        let mut numbers = Vec::new();
        for ((number, claim), read_file) in made.zip(&taken.inputs.read_files) {
            let files = &taken.inputs.found.files[read_file.files.clone()];
            let is_unused = files.is_empty() && matches!(self.plan.origin, Origin::Paths(_));
            if is_unused || files.iter().any(&is_left_out) {
                numbers.push(number);
            } else if read_locked(|| no_links::open(&claim.hidden))
                .is_ok_and(|(now, _)| now != read_file.bytes)
            {
                self.report_loss(Loss::LateWrite(&claim.path));
            }
        }
        numbers
    }

    /// Makes the upload a durable entry. Its files stay, hidden, until [`Self::clear`].
    pub(crate) fn hand_over(&mut self, taken: &Taken, spool: &Spool) -> Result<Entry> {
        let path = self.entry_path()?;
        spool.check_room(path.parent().unwrap_or(Path::new("")), taken.parcel.body.len())?;
        self.hand_over_regardless(taken)
    }

    pub(super) fn hand_over_regardless(&mut self, taken: &Taken) -> Result<Entry> {
        let entry = taken.parcel.store(&self.entry_path()?)?;
        self.settle(taken, None).map(|()| entry)
    }

    /// Records which files are done with. `sent` is the server's answer, if there is one yet.
    pub(crate) fn settle(&mut self, taken: &Taken, sent: Option<&Sent>) -> Result<()> {
        let pulled: BTreeSet<_> = taken.pulled.iter().map(|problem| &problem.path).collect();
        let not_taken = self.claims_with(taken, |file| {
            pulled.contains(&file.path.to_string()) || sent.is_some_and(|sent| sent.left_out(file))
        });
        self.advance_to(Step::Clearing { not_taken, is_answered: sent.is_some() })
    }

    /// Puts every claimed file back, and takes the job's entry out of the spool.
    pub(crate) fn undo(&mut self) -> Result<()> {
        let not_taken = (0..self.plan.claims.len()).collect();
        self.advance_to(Step::Clearing { not_taken, is_answered: true })?;
        self.clear()
    }

    /// Does what [`Step::Clearing`] has recorded.
    pub(crate) fn clear(&mut self) -> Result<()> {
        let Step::Clearing { not_taken, is_answered } = &self.step else { return Ok(()) };
        if let Some(entry) = self.entry_path().ok().filter(|_| *is_answered) {
            remove_if_there(&entry).map_err(failed_at("remove", &entry))?;
        }
        for (number, claim) in self.plan.claims.iter().enumerate() {
            if not_taken.binary_search(&number).is_ok() {
                claim.give_back().map_err(failed_at("put back", &claim.path))?;
            } else {
                no_links::remove(&claim.hidden).map_err(failed_at("remove", &claim.hidden))?;
            }
        }
        if let Some(problem) = self.finished_run().and_then(|run| run.remove().err()) {
            self.events.tell(Event::Trouble(&problem));
        }
        Ok(())
    }

    /// Ends the job, or opens it for the next part if its run's processes are still at work.
    pub(crate) fn finish(mut self) -> Result<()> {
        match &self.plan.origin {
            Origin::Run(run) if !run.has_ended => self.open_next_part(),
            _ => self.end(),
        }
    }

    /// If a part has been handed over, deletes its files and opens the job for the next.
    pub(crate) fn clear_and_open(&mut self) -> Result<()> {
        match self.step {
            Step::Clearing { .. } => self.clear().and_then(|()| self.open_next_part()),
            _ => Ok(()),
        }
    }

    pub(super) fn open_next_part(&mut self) -> Result<()> {
        if let Origin::Run(run) = &mut self.plan.origin {
            run.part += u32::from(!self.plan.claims.is_empty());
        }
        self.plan.claims.clear();
        self.record_plan()
    }

    /// Deletes the job's files, sent or not.
    pub(crate) fn discard(mut self) -> Result<()> {
        if let Origin::Run(run) = &mut self.plan.origin {
            run.has_ended = true;
        }
        self.advance_to(Step::Clearing { not_taken: Vec::new(), is_answered: true })?;
        self.clear()?;
        self.end()
    }
}

/// Names the files under `roots` that were claimed by a job which this spool does not know.
pub(crate) fn warn_of_strays(roots: &[PathBuf], spool: &Spool) {
    let mut hidden = Vec::new();
    for entry in
        roots.iter().filter(|root| root.is_dir()).flat_map(|root| entries_under(root)).flatten()
    {
        let job = entry.file_name().to_str().and_then(|name| name.strip_prefix(HIDDEN));
        hidden.extend(job.map(|job| (stem(Path::new(job)).to_owned(), entry.path().to_owned())));
    }
    let known = if hidden.is_empty() { Vec::new() } else { spool.files() };
    hidden.retain(|(job, path)| path.exists() && !known.iter().any(|file| stem(file) == job));
    if let Some((_, first)) = hidden.first() {
        spool.events.tell(Event::Strays { count: hidden.len(), first });
    }
}
