//! Sends what earlier commands left waiting.

use std::collections::HashSet;
use std::path::Path;

use arcsum_api::{BuildName, Code, failed_at};

use super::backing::Backing;
use super::delivery::{Failure, Fate, Outbox};
use super::entry::{Entry, Envelope, Parcel};
use super::spool::Kind;
use super::upload::Sent;
use crate::{Event, Result};

impl Outbox {
    /// Sends, oldest first, what waits for this client's server, and offers it what waits for another
    /// address in the project of `build`: a server that has the build and its notes is the right one.
    /// Returns false if the server takes nothing now. Trouble here never fails the command at hand.
    pub(crate) fn send_waiting(&self, build: &BuildName) -> bool {
        let (outbox, server) = (self.without_retries(), self.client.server());
        let (mut sent, mut elsewhere, mut refused) = (0, 0, 0);
        let (mut blocked, mut is_taking) = (HashSet::new(), true);
        for path in self.spool.files() {
            let Some(kind @ (Kind::Waiting | Kind::Refused)) = Kind::of(&path) else { continue };
            let envelope = match Envelope::read(&path) {
                Ok(Some(envelope)) => envelope,
                Err(error) if path.exists() => {
                    self.tell(Event::Trouble(&failed_at("read", &path)(error)));
                    continue;
                }
                _ => continue,
            };
            let target = envelope.route.build.clone();
            let is_due = if envelope.server == server {
                kind == Kind::Waiting
            } else {
                target.project() == build.project() && is_worth_offering(&envelope, server)
            };
            if !is_due || blocked.contains(&target) {
                elsewhere += usize::from(!is_due && kind == Kind::Waiting);
                refused += usize::from(kind == Kind::Refused && target == *build);
                continue;
            }
            let problem = match outbox.send_entry(&path, envelope) {
                Ok(counted) => {
                    sent += usize::from(counted.is_some());
                    continue;
                }
                Err(problem) => problem,
            };
            if Failure::of(&problem) == Failure::Refused {
                self.tell(Event::BacklogRefused(&problem));
            } else if matches!(
                problem.code,
                Code::Forbidden | Code::JournalDamaged | Code::FormatTooNew | Code::Internal
            ) {
                self.tell(Event::BacklogBlocked { build: &target, problem: &problem });
                blocked.insert(target);
            } else {
                // The others would fare no better.
                self.tell(Event::BacklogWaits(&problem));
                is_taking = false;
                break;
            }
        }
        if sent > 0 {
            self.tell(Event::BacklogSent(sent));
        }
        if elsewhere > 0 {
            self.tell(Event::BacklogElsewhere(elsewhere));
        }
        if refused > 0 {
            self.tell(Event::BacklogKeepsRefused { build, count: refused });
        }
        is_taking
    }

    /// `None` if the entry is another process's, attempt's or server's.
    pub(super) fn send_entry(&self, path: &Path, envelope: Envelope) -> Result<Option<Sent>> {
        let Some(entry) = Entry::open(path)? else { return Ok(None) };
        let parcel = Parcel { envelope, body: entry.body()? };
        self.deliver(parcel, Backing::Entry(entry)).map(Fate::counted)
    }
}

fn is_worth_offering(envelope: &Envelope, server: &str) -> bool {
    let address_may_be_wrong =
        envelope.refusal.as_ref().is_none_or(|refusal| refusal.code == Code::BuildNotFound);
    address_may_be_wrong && !envelope.declined_by.iter().any(|declined| declined == server)
}
