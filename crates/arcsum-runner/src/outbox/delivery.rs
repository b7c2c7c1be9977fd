//! The one function through which an upload leaves, and what it makes of the daemon's answer.

use arcsum_api::{Code, Problem};

use super::backing::Backing;
use super::entry::Parcel;
use super::spool::Spool;
use super::upload::{Route, Sent};
use crate::client::{Client, Request};
use crate::{Event, Result};

/// A spool, and the daemon that its uploads go to.
#[derive(Clone)]
pub struct Outbox {
    pub(crate) spool: Spool,
    pub(crate) client: Client,
}

/// What has become of an upload that needs nobody's attention.
pub(crate) enum Fate {
    Counted(Sent),
    /// Another attempt at the same test counts instead.
    Superseded,
    /// A daemon that it was not made for has refused it, so it goes on waiting for its own.
    Declined,
    /// It has no files, and the daemon has no use for what it says.
    Unneeded,
}

impl Fate {
    pub(crate) fn counted(self) -> Option<Sent> {
        match self {
            Self::Counted(sent) => Some(sent),
            _ => None,
        }
    }
}

/// What an error says of the upload's chances.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// The server is away or failing, and may take it later.
    Passing,
    /// The address, the certificate or the token is wrong. It waits until a person mends that.
    Setup,
    /// The server will not take it as it is.
    Refused,
}

impl Failure {
    pub fn of(problem: &Problem) -> Self {
        match problem.code {
            Code::Failed | Code::Unauthorized | Code::Forbidden => Self::Setup,
            // A daemon answers these when the address has a path that it should not have.
            Code::NotFound | Code::MethodNotAllowed => Self::Setup,
            _ if problem.status >= 500 || problem.code == Code::Timeout => Self::Passing,
            _ => Self::Refused,
        }
    }
}

impl Outbox {
    pub fn new(spool: Spool, client: Client) -> Self {
        Self { spool, client }
    }

    pub(crate) fn tell(&self, event: Event<'_>) {
        self.spool.events.tell(event);
    }

    pub(crate) fn without_retries(&self) -> Self {
        Self::new(self.spool.clone(), self.client.without_retries())
    }

    /// Sends an upload. After an error it waits or is kept as refused, and the hint says where.
    pub(crate) fn deliver(&self, mut parcel: Parcel, backing: Backing) -> Result<Fate> {
        match self.find_destinations(&mut parcel) {
            Ok(true) => self.deliver_in_pieces(parcel, backing),
            Ok(false) => self.deliver_whole(parcel, backing),
            Err(problem) => Err(backing.keep_waiting(problem, self)?),
        }
    }

    pub(super) fn deliver_whole(&self, mut parcel: Parcel, backing: Backing) -> Result<Fate> {
        let problem = match self.transmit(&parcel) {
            Ok(None) => return backing.discard().map(|()| Fate::Unneeded),
            Ok(Some(sent)) => return backing.release(&parcel, sent, self).map(Fate::Counted),
            Err(problem) => problem,
        };
        let (server, is_conflict) = (self.client.server(), problem.code == Code::IdConflict);
        if Failure::of(&problem) != Failure::Refused {
            Err(backing.keep_waiting(problem, self)?)
        } else if is_conflict && parcel.has_no_files() {
            backing.discard().map(|()| Fate::Unneeded)
        } else if is_conflict && parcel.envelope.is_attempt {
            self.tell(Event::OtherAttemptCounts(&problem));
            backing.discard_attempt(self).map(|()| Fate::Superseded)
        } else if !is_conflict && parcel.envelope.server != server {
            parcel.envelope.declined_by.push(server.into());
            backing.rewrite(&parcel).map(|_| Fate::Declined)
        } else {
            parcel.envelope.server = server.into();
            Err(backing.keep_refused(parcel, problem, self)?)
        }
    }

    /// A daemon of an earlier release takes an upload's facts only as labels, and no upload without files.
    fn transmit(&self, parcel: &Parcel) -> Result<Option<Sent>> {
        let route = &parcel.envelope.route;
        match self.post(route, parcel) {
            Err(problem) if is_unknown_parameter(&problem) && parcel.has_no_files() => Ok(None),
            Err(problem) if is_unknown_parameter(&problem) => {
                self.post(&route.with_facts_as_labels(), parcel).map(Some)
            }
            answer => answer.map(Some),
        }
    }

    fn post(&self, route: &Route, parcel: &Parcel) -> Result<Sent> {
        let answer = self.client.send(Request::post(&route.to_string(), parcel.body.clone()))?;
        let receipt = self.client.decode(&answer.body)?;
        let is_snapshot = route.params.cumulative.is_some();
        Ok(Sent { build: route.build.clone(), receipt, is_new: answer.is_new, is_snapshot })
    }
}

/// The released daemons have no code of its own for this.
fn is_unknown_parameter(problem: &Problem) -> bool {
    problem.code == Code::BadRequest && problem.detail.starts_with("this route has no parameter")
}
