//! Gives each build the counts of its own programs, when a server has executed another build's binary.

use std::path::Path;

use arcsum_api::{
    BuildName, File, Outcome, Owner, Owners, Problem, Programs, failed, pack_data, sent_name,
};
use arcsum_live::helper::BatchNote;
use serde::{Deserialize, Serialize};

use super::backing::Backing;
use super::delivery::{Failure, Fate, Outbox};
use super::entry::{Envelope, Parcel};
use crate::client::build_route;
use crate::files::Inputs;
use crate::{Event, Result};

/// The processes of an upload that had the same objects.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Program {
    #[serde(flatten)]
    note: BatchNote,
    /// The places of its files in the body, which is sorted by name.
    files: Vec<usize>,
    /// Stored before any piece leaves, so that a second try cuts the same pieces.
    destination: Option<Destination>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Destination {
    Own,
    Build(BuildName),
    /// No build has all its objects. It must not have the others' counts refused with it.
    Unknown,
}

/// A file, and the note of the batch that it came in.
struct Noted<'a> {
    file: File,
    note: Option<&'a BatchNote>,
}

impl Parcel {
    /// Packs the files of a run.
    pub(super) fn of_run(envelope: Envelope, inputs: &Inputs) -> Result<Self> {
        let notes: Vec<_> =
            inputs.read_files.iter().map(|read| BatchNote::of(&read.bytes)).collect();
        let mut files = Vec::new();
        for (read, note) in inputs.read_files.iter().zip(&notes) {
            let own = inputs.found.files[read.files.clone()].iter().cloned();
            files.extend(own.map(|file| Noted { file, note: note.as_ref() }));
        }
        Self::of_noted(envelope, files, notes.iter().flatten())
    }

    fn of_noted<'a>(
        mut envelope: Envelope,
        mut files: Vec<Noted>,
        notes: impl Iterator<Item = &'a BatchNote>,
    ) -> Result<Self> {
        files.sort_by_cached_key(|noted| sent_name(&noted.file.path));
        let mut programs = Vec::<Program>::new();
        for note in notes {
            match programs.iter_mut().find(|known| known.note.stamps == note.stamps) {
                Some(known) => {
                    known.note.lost |= note.lost;
                    known.note.doubled |= note.doubled;
                }
                None => programs.push(Program {
                    note: note.clone(),
                    files: Vec::new(),
                    destination: None,
                }),
            }
        }
        for (place, Noted { note, .. }) in files.iter().enumerate() {
            let is_its = |program: &&mut Program| {
                note.is_some_and(|note| note.stamps == program.note.stamps)
            };
            programs
                .iter_mut()
                .find(is_its)
                .into_iter()
                .for_each(|program| program.files.push(place));
        }
        envelope.route.params.lost = programs.iter().any(|program| program.note.lost);
        envelope.route.params.doubled = programs.iter().any(|program| program.note.doubled);
        envelope.programs = programs;
        let files: Vec<_> = files.into_iter().map(|noted| noted.file).collect();
        Ok(Self { envelope, body: pack_data(&files)? })
    }

    /// The part of it that goes to `destination`. Files of no program stay with its own build.
    fn piece_for(&self, destination: &Destination) -> Result<Self> {
        let programs = &self.envelope.programs;
        let goes_there = |program: &&Program| program.destination.as_ref() == Some(destination);
        let mut files = Vec::new();
        for (place, file) in self.files()?.into_iter().enumerate() {
            let program =
                programs.iter().find(|program| program.files.binary_search(&place).is_ok());
            if program.map_or(*destination == Destination::Own, |program| goes_there(&program)) {
                files.push(Noted { file, note: program.map(|program| &program.note) });
            }
        }
        let notes = programs.iter().filter(goes_there).map(|program| &program.note);
        let mut piece = Self::of_noted(self.envelope.clone(), files, notes)?;
        let route = &mut piece.envelope.route;
        match destination {
            Destination::Own => {}
            Destination::Build(build) => route.build = build.clone(),
            Destination::Unknown => {
                route.params.id = route.params.id.as_ref().map(|id| id.with_suffix("other"))
            }
        }
        Ok(piece)
    }

    /// For a build's own piece. Without files it may still end an attempt, or tell of a loss, or
    /// tell the build that it is not missing the upload that it refused.
    fn if_needed(mut self) -> Option<Self> {
        let has_files = !self.has_no_files();
        let params = &mut self.envelope.route.params;
        let has_passed = params.attempt.as_ref().is_some_and(|it| it.outcome == Outcome::Passed);
        if has_files || has_passed || params.lost || params.doubled {
            return Some(self);
        }
        self.envelope.refusal.as_ref()?;
        params.completes = params.id.take();
        params.id = params.completes.as_ref().map(|id| id.with_suffix("moved"));
        params.attempt = None;
        Some(self)
    }

    /// Those that are not its own build, each once.
    fn other_destinations(&self) -> Vec<&Destination> {
        let mut others = Vec::new();
        for destination in self.envelope.programs.iter().flat_map(|program| &program.destination) {
            if *destination != Destination::Own && !others.contains(&destination) {
                others.push(destination);
            }
        }
        others
    }
}

impl Outbox {
    /// Asks where the parcel's programs belong, unless that is known. Returns whether any goes elsewhere.
    pub(super) fn find_destinations(&self, parcel: &mut Parcel) -> Result<bool> {
        let Envelope { route, programs, .. } = &mut parcel.envelope;
        if programs.iter().all(|program| program.destination.is_some()) {
            return Ok(!parcel.other_destinations().is_empty());
        }
        let mut owners = Vec::new();
        for program in programs.iter() {
            match self.owner_of(&program.note.stamps, &route.build) {
                Ok(owner) => owners.push(owner),
                Err(problem) if Failure::of(&problem) == Failure::Passing => return Err(problem),
                // An earlier daemon has no such route. Any other trouble shows again with the upload.
                Err(_) => return Ok(false),
            }
        }
        let has_known = programs
            .iter()
            .zip(&owners)
            .any(|(program, owner)| owner.has_all && !program.files.is_empty());
        for (program, owner) in programs.iter_mut().zip(owners) {
            program.destination = Some(match owner {
                Owner { has_all: true, build, .. } if build != route.build => {
                    Destination::Build(build)
                }
                Owner { has_all: false, .. } if has_known && !route.params.partial => {
                    Destination::Unknown
                }
                _ => Destination::Own,
            });
        }
        let is_mixed = !parcel.other_destinations().is_empty();
        if !is_mixed {
            // If it is refused, a build that is registered later may yet own it.
            parcel.envelope.programs.iter_mut().for_each(|program| program.destination = None);
        }
        Ok(is_mixed)
    }

    fn owner_of(&self, stamps: &[u32], build: &BuildName) -> Result<Owner> {
        let mut question = Programs::default();
        question.stamps.push(stamps.to_vec());
        let body = serde_json::to_vec(&question).map_err(failed("encode a question"))?;
        let mut answer: Owners = self.client.post(&build_route(build, "/owners"), body.into())?;
        answer.owners.pop().ok_or_else(|| failed("ask for a build")("the answer names none"))
    }

    /// Sends the pieces for other builds, and then its own. `backing` lasts until all have arrived.
    pub(super) fn deliver_in_pieces(&self, mut parcel: Parcel, backing: Backing) -> Result<Fate> {
        // A daemon that knows some of the programs is the right one, whichever the upload was made for.
        parcel.envelope.server = self.client.server().into();
        let backing = backing.rewrite(&parcel)?;
        let (mut refusal, mut counted) = (None, Vec::new());
        for destination in parcel.other_destinations() {
            let beside = backing.file_in_spool().map(Path::to_owned);
            match self.deliver_whole(parcel.piece_for(destination)?, Backing::Shared { beside }) {
                Ok(fate) => counted.extend(fate.counted()),
                Err(problem) if is_kept_as_refused(&problem, &backing) => refusal = Some(problem),
                Err(problem) => return Err(backing.keep_waiting(problem, self)?),
            }
        }
        let own = parcel.piece_for(&Destination::Own)?;
        let is_empty = own.has_no_files();
        let own_fate = match own.if_needed() {
            Some(own) => self.deliver_whole(own, backing),
            None => backing.discard().map(|()| Fate::Unneeded),
        };
        let fate = match (own_fate, refusal) {
            (Ok(fate), Some(problem)) => {
                counted.extend(fate.counted());
                Err(problem)
            }
            (Ok(fate), None) if is_empty => Ok(counted.pop().map_or(fate, Fate::Counted)),
            (fate, _) => fate,
        };
        counted.iter().for_each(|sent| self.tell(Event::PartCounted(sent)));
        fate
    }
}

fn is_kept_as_refused(problem: &Problem, backing: &Backing) -> bool {
    Failure::of(problem) == Failure::Refused && backing.file_in_spool().is_some()
}
