//! Finishes the jobs that other processes left: those of a killed client, and runs whose processes
//! outlived their command. It talks to no server.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use arcsum_api::failed_at;
use arcsum_live::processes::any_has_erased_environment;
use rustix::process::geteuid;

use super::held::{Held, remove_if_there};
use super::job::{Job, Origin, Step};
use super::spool::{Kind, Spool};
use crate::files::Inputs;
use crate::{Event, Leftover, Loss, Result};

/// A job of another machine or PID namespace is left alone for so long. Its processes cannot be seen.
const FOREIGN_JOB_LIFE: Duration = Duration::from_secs(7 * 86_400);

/// A server that rewrites its title erases the environment by which its run is known, so a run
/// that may have one is watched for this long. Each costs every command a look, so few are kept.
const WATCH_LIFE: Duration = Duration::from_secs(7 * 86_400);
const MOST_WATCHES: usize = 32;

/// Without a lock to show it, a half-written file is known for a leftover by this age.
const LEFTOVER_AGE: Duration = Duration::from_secs(3600);

fn age(path: &Path) -> Duration {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// Returns the number of jobs whose files turned out to be lost. Trouble here never fails the
/// command at hand.
pub(crate) fn recover(spool: &Spool) -> usize {
    let mut paths = spool.files();
    // Another user's job would have us rename and delete what that user chose.
    paths.retain(|path| {
        path.symlink_metadata().is_ok_and(|metadata| metadata.uid() == geteuid().as_raw())
    });
    let mut watches_left = paths.iter().filter(|path| Kind::of(path) == Some(Kind::Watch)).count();
    let mut recovery = Recovery { spool, losses: 0 };
    for path in paths {
        let recovered = match Kind::of(&path) {
            Some(Kind::Job) => recovery.job(&path),
            Some(Kind::Watch) => {
                watches_left -= 1;
                recovery.watch(&path, watches_left >= MOST_WATCHES || age(&path) > WATCH_LIFE)
            }
            _ => remove_if_half_written(&path).map_err(failed_at("remove", &path)),
        };
        if let Err(problem) = recovered {
            spool.events.tell(Event::StaysInSpool { path: &path, problem: &problem });
        }
    }
    recovery.losses
}

fn remove_if_half_written(path: &Path) -> std::io::Result<()> {
    let random_part = path.file_name().and_then(|name| name.to_str()?.strip_prefix(".arcsum-"));
    let is_first_releases =
        random_part.is_some_and(|part| part.len() == 6 && part.chars().all(char::is_alphanumeric));
    if is_first_releases && age(path) > LEFTOVER_AGE {
        return remove_if_there(path);
    }
    if Kind::of(path) == Some(Kind::Unfinished)
        && let Some(held) = Held::open(path)?
        && (held.is_locked || age(path) > LEFTOVER_AGE)
    {
        return held.remove();
    }
    Ok(())
}

struct Recovery<'a> {
    spool: &'a Spool,
    losses: usize,
}

impl Recovery<'_> {
    fn report_loss(&mut self, job: &Job, loss: Loss<'_>) {
        self.losses += 1;
        job.report_loss(loss);
    }

    fn watch(&mut self, path: &Path, has_expired: bool) -> Result<()> {
        let Some(mut job) = Job::take_over(path, self.spool.events)? else { return Ok(()) };
        job.stand_in_for_helper()?;
        if job.has_files_to_send()? {
            job.become_a(Kind::Job)?;
            self.finish(job)
        } else if has_expired {
            job.discard()
        } else {
            Ok(())
        }
    }

    fn job(&mut self, path: &Path) -> Result<()> {
        Job::take_over(path, self.spool.events)?.map_or(Ok(()), |job| self.finish(job))
    }

    fn finish(&mut self, mut job: Job) -> Result<()> {
        let build = job.plan.envelope.route.build.clone();
        let is_foreign = job.plan.is_foreign();
        let may_be_at_work_unseen = is_foreign && age(job.path()?) < FOREIGN_JOB_LIFE;
        if is_foreign && !job.has_files_here() {
            if may_be_at_work_unseen {
                return Ok(());
            }
            self.report_loss(&job, Loss::OnOtherHost { host: &job.plan.host, build: &build });
            return job.end();
        }
        job.stand_in_for_helper()?;
        let mut seems_over = false;
        if let Origin::Run(run) = &job.plan.origin
            && !run.has_ended
        {
            seems_over = !may_be_at_work_unseen && !run.has_writers();
            let is_between_parts = job.step == Step::Open && job.plan.claims.is_empty();
            if seems_over && !run.exists() {
                if run.was_started() {
                    self.report_loss(&job, Loss::RunDirectoryDeleted(&build));
                }
                return run.remove().and_then(|()| job.end());
            } else if !seems_over && is_between_parts && !run.has_settled_files()? {
                return Ok(());
            } else if seems_over && is_between_parts && !any_has_erased_environment(job.plan.owner)
            {
                job.plan.origin = Origin::Run(run.ended());
                job.record_plan()?;
                return self.finish(job);
            }
        }
        let was_open = job.step == Step::Open;
        job.take()?;
        if job.step == Step::Taken && !self.spool_files(&mut job)? {
            return Ok(());
        }
        job.clear()?;
        if seems_over {
            job.open_next_part()?;
            // More may have been written since an interrupted step settled its files.
            return if was_open { job.become_a(Kind::Watch) } else { self.finish(job) };
        }
        job.finish()
    }

    /// False if they must wait for room.
    fn spool_files(&mut self, job: &mut Job) -> Result<bool> {
        let spool = self.spool;
        let is_push = matches!(job.plan.origin, Origin::Paths(_));
        let packed = job.pack(Inputs::default());
        // An entry that was finished is whole, whatever has become of the files since.
        if job.entry_path()?.exists() {
            match packed {
                Ok(Some(taken)) => job.settle(&taken, None)?,
                _ => {
                    job.advance_to(Step::Clearing { not_taken: Vec::new(), is_answered: false })?
                }
            }
            return Ok(true);
        }
        let taken = match packed {
            Ok(Some(taken)) => taken,
            Ok(None) => {
                if let Some(claim) = job.plan.claims.first() {
                    self.report_loss(job, Loss::TakenFilesDeleted(&claim.path));
                }
                return job.undo().map(|()| true);
            }
            Err(problem) if is_push => {
                spool.events.tell(Event::PushPutBack(&problem));
                return job.undo().map(|()| true);
            }
            Err(problem) => return Err(problem),
        };
        let leftover = if is_push { Leftover::Push } else { Leftover::Run };
        let others_wait = spool.files().iter().any(|path| Kind::of(path) == Some(Kind::Waiting));
        let handed_over = if others_wait {
            job.hand_over(&taken, spool)
        } else {
            job.hand_over_regardless(&taken)
        };
        match &handed_over {
            Ok(_) => spool.events.tell(Event::Collected(leftover)),
            Err(problem) => spool.events.tell(Event::NotCollected { leftover, problem }),
        }
        Ok(handed_over.is_ok())
    }
}
