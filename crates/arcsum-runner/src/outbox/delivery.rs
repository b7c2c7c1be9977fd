//! Sends the spool's entries, and decides what becomes of one that the server does not take.

use std::collections::HashSet;
use std::path::Path;

use arcsum_api::{
    BuildName, Code, FilePath, Limits, Problem, Unpacker, Wanted, failed_at, pack_data, shell_word,
};

use super::attempts::{discard_attempt, is_repeat_of_attempt};
use super::spool::{Kind, Spool, fresh_stem};
use super::entry::{Entry, Envelope, Parcel};
use super::upload::Sent;
use crate::client::Client;
use crate::{Event, Events, Result};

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

/// Sends an entry, which then leaves the spool, goes on waiting, or is kept as refused; the error's
/// hint says which. `None` if another attempt counts instead.
pub fn deliver(
    entry: Entry,
    parcel: Parcel,
    client: &Client,
    events: Events,
) -> Result<Option<Sent>> {
    let answer = parcel.envelope.route.send(parcel.body.clone(), client);
    act_on(answer, entry, parcel, client, events)
}

fn act_on(
    answer: Result<Sent>,
    entry: Entry,
    parcel: Parcel,
    client: &Client,
    events: Events,
) -> Result<Option<Sent>> {
    let route = &parcel.envelope.route;
    let id =
        route.params.id.as_ref().map(|id| shell_word(id.as_str()).into_owned()).unwrap_or_default();
    match answer {
        Ok(sent) => {
            events.tell(Event::Answered(&sent));
            if parcel.envelope.keeps_left_out && !sent.receipt.left_out.is_empty() {
                keep_left_out(&parcel, &sent, entry.path(), events)?;
            }
            entry.remove().map(|()| Some(sent))
        }
        Err(problem) if is_repeat_of_attempt(&problem, &parcel.envelope, events) => {
            discard_attempt(entry, events).map(|()| None)
        }
        Err(mut problem) if Failure::of(&problem) == Failure::Refused => {
            let mut parcel = parcel.refused_for(&problem);
            parcel.envelope.server = client.server().into();
            let kept = entry.replace_with(&parcel)?;
            let option = match problem.code {
                Code::BuildNotFound => " (add --build if the name was wrong)",
                _ => "",
            };
            problem.hint += &format!(
                ". The profile is kept, as {}; once that is put right: arcsum spool send -- {id}{option}",
                kept.path().display()
            );
            Err(problem)
        }
        Err(mut problem) => {
            problem.hint += &entry.waits();
            Err(problem)
        }
    }
}

/// As a refused upload with an id of its own, since the first one's is used up.
fn keep_left_out(parcel: &Parcel, sent: &Sent, beside: &Path, events: Events) -> Result<()> {
    let mut files = Unpacker::new(Wanted::Data, &Limits::NONE, &mut |_| Ok(()))
        .unpack(parcel.body.clone(), &FilePath::default())?
        .files;
    files.retain(|file| sent.left_out(file));
    let mut envelope = parcel.envelope.clone();
    envelope.route.params.id = Some(sent.receipt.id.with_suffix("rest"));
    let problem = arcsum_profile::refuse_upload(sent.receipt.left_out.clone(), 0);
    let rest = Parcel { envelope, body: pack_data(&files)? }.refused_for(&problem);
    let kept = rest.store(&beside.with_file_name(fresh_stem()))?;
    events.tell(Event::LeftOutKept(kept.path()));
    Ok(())
}

/// Sends, oldest first, what waits for this client's server, and offers it what waits for another
/// address in the project of `build`: a server that has the build and its notes is the right one.
/// Returns false if the server takes nothing now. Trouble here never fails the command at hand.
pub fn send_waiting(spool: &Spool, client: &Client, build: &BuildName) -> bool {
    let (client, events) = (client.without_retries(), spool.events);
    let (mut sent, mut elsewhere, mut refused) = (0, 0, 0);
    let (mut blocked, mut is_taking) = (HashSet::new(), true);
    for path in spool.files() {
        let Some(kind @ (Kind::Waiting | Kind::Refused)) = Kind::of(&path) else { continue };
        let envelope = match Envelope::read(&path) {
            Ok(Some(envelope)) => envelope,
            Err(error) if path.exists() => {
                events.tell(Event::Trouble(&failed_at("read", &path)(error)));
                continue;
            }
            _ => continue,
        };
        let target = envelope.route.build.clone();
        let is_due = if envelope.server == client.server() {
            kind == Kind::Waiting
        } else {
            target.project() == build.project() && is_worth_offering(&envelope, client.server())
        };
        if !is_due || blocked.contains(&target) {
            elsewhere += usize::from(!is_due && kind == Kind::Waiting);
            refused += usize::from(kind == Kind::Refused && target == *build);
            continue;
        }
        let problem = match send_entry(&path, envelope, &client, events) {
            Ok(was_sent) => {
                sent += usize::from(was_sent);
                continue;
            }
            Err(problem) => problem,
        };
        if Failure::of(&problem) == Failure::Refused {
            events.tell(Event::BacklogRefused(&problem));
        } else if matches!(
            problem.code,
            Code::Forbidden | Code::JournalDamaged | Code::FormatTooNew | Code::Internal
        ) {
            events.tell(Event::BacklogBlocked { build: &target, problem: &problem });
            blocked.insert(target);
        } else {
            // The others would fare no better.
            events.tell(Event::BacklogWaits(&problem));
            is_taking = false;
            break;
        }
    }
    if sent > 0 {
        events.tell(Event::BacklogSent(sent));
    }
    if elsewhere > 0 {
        events.tell(Event::BacklogElsewhere(elsewhere));
    }
    if refused > 0 {
        events.tell(Event::BacklogKeepsRefused { build, count: refused });
    }
    is_taking
}

fn is_worth_offering(envelope: &Envelope, server: &str) -> bool {
    let address_may_be_wrong =
        envelope.refusal.as_ref().is_none_or(|refusal| refusal.code == Code::BuildNotFound);
    address_may_be_wrong && !envelope.declined_by.iter().any(|declined| declined == server)
}

/// False if the entry is another process's or another server's to deal with.
fn send_entry(path: &Path, envelope: Envelope, client: &Client, events: Events) -> Result<bool> {
    let Some(entry) = Entry::open(path)? else { return Ok(false) };
    let mut parcel = Parcel { envelope, body: entry.body()? };
    let answer = parcel.envelope.route.send(parcel.body.clone(), client);
    let is_refused = answer.as_ref().is_err_and(|problem| {
        Failure::of(problem) == Failure::Refused && problem.code != Code::IdConflict
    });
    // A server that it was not made for may decline it, but not condemn it.
    if is_refused && parcel.envelope.server != client.server() {
        parcel.envelope.declined_by.push(client.server().into());
        return entry.replace_with(&parcel).map(|_| false);
    }
    act_on(answer, entry, parcel, client, events).map(|sent| sent.is_some())
}
