//! Of several attempts at a test under one id, one counts, with all its parts.

use std::path::Path;

use arcsum_api::{Label, Outcome};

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

/// Deletes the waiting attempts at the same test that were killed, if `whole` has passed. A daemon
/// that knows nothing of attempts would count those instead.
pub(crate) fn discard_killed_attempts(whole: &Envelope, spool: &Spool) -> Result<()> {
    let Some(passed) =
        whole.route.params.attempt.as_ref().filter(|it| it.outcome == Outcome::Passed)
    else {
        return Ok(());
    };
    for (path, Envelope { route, is_attempt, .. }) in spool.waiting() {
        let was_killed =
            route.params.labels.get(Label::EXIT).is_some_and(|exit| exit == UNKNOWN_EXIT);
        if is_attempt
            && was_killed
            && route.build == whole.route.build
            && route.params.id.as_ref() == Some(&passed.test)
            && route.params.attempt.is_none_or(|other| other.name != passed.name)
            && let Some(entry) = Entry::open(&path)?
        {
            discard_attempt(entry, spool.events)?;
            spool.events.tell(Event::KilledAttemptGivesWay);
        }
    }
    Ok(())
}
