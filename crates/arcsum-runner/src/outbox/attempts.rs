//! Of several attempts at a test under one id, one counts, with all its parts.

use std::path::Path;

use super::entry::{Entry, Envelope};
use super::job::Job;
use super::spool::{Kind, Spool, of_same_job};
use crate::{Event, Events, Result};

/// The value of the label `exit` when `run` was killed.
pub(crate) const UNKNOWN_EXIT: &str = "unknown";

/// Deletes an attempt's entry, and whatever the processes that outlived it have written since.
pub(super) fn discard_attempt(entry: Entry, events: Events) -> Result<()> {
    for path in of_same_job(entry.path()).iter().filter(|path| *path != entry.path()) {
        discard_file(path, events)?;
    }
    entry.remove()
}

/// False if it is gone, or another process has it.
pub(crate) fn discard_file(path: &Path, events: Events) -> Result<bool> {
    let removed = match Kind::of(path) {
        Some(Kind::Job | Kind::Watch) => Job::take_over(path, events)?.map(Job::discard),
        _ => Entry::open(path)?.map(Entry::remove),
    };
    Ok(removed.transpose()?.is_some())
}

/// Deletes the waiting attempts at the same test that were killed, so that `whole` counts instead.
pub(crate) fn discard_killed_attempts(whole: &Envelope, spool: &Spool) -> Result<()> {
    for path in spool.files().into_iter().filter(|path| Kind::of(path) == Some(Kind::Waiting)) {
        let Ok(Some(Envelope { route, is_attempt: true, .. })) = Envelope::read(&path) else {
            continue;
        };
        let was_killed = route.params.labels.get("exit").is_some_and(|exit| exit == UNKNOWN_EXIT);
        if was_killed
            && route.build == whole.route.build
            && route.params.id == whole.route.params.id
            && route.params.labels != whole.route.params.labels
            && let Some(entry) = Entry::open(&path)?
        {
            discard_attempt(entry, spool.events)?;
            spool.events.tell(Event::KilledAttemptGivesWay);
        }
    }
    Ok(())
}
