//! Uploads without files, which tell the daemon of a loss or of an attempt's end.

use arcsum_api::{Outcome, pack_data};

use super::entry::{Envelope, Parcel};
use super::job::Job;
use super::spool::{Kind, Spool, stem};
use super::upload::id_from;
use crate::{Event, Loss, Result};

impl Job {
    /// Puts a loss into the spool, and only then tells of it.
    pub(crate) fn report_loss(&self, loss: Loss<'_>) {
        self.note_loss(matches!(loss, Loss::HelperKilled));
        self.events.tell(Event::Lost(loss));
    }

    pub(crate) fn note_loss(&self, may_be_doubled: bool) {
        let mut envelope = self.envelope_of_part();
        let params = &mut envelope.route.params;
        let own_id = || id_from(blake3::Hasher::new().update(self.stem.as_bytes()));
        params.id = Some(params.id.clone().unwrap_or_else(own_id).with_suffix("lost"));
        (params.lost, params.doubled) = (true, may_be_doubled);
        self.leave_notice(envelope, 'f');
    }

    /// For a part that was sent in vain and cannot be kept. The notice takes its id, and so is refused
    /// if the part has arrived after all. The spool is full, so one for a build must do.
    pub(super) fn note_lost_part(&self, spool: &Spool) {
        let mut envelope = self.envelope_of_part();
        let is_noted = |(_, other): &(_, Envelope)| {
            other.route.build == envelope.route.build && other.route.params.lost
        };
        if spool.waiting().iter().any(is_noted) {
            return;
        }
        envelope.route.params.lost = true;
        // A retry is welcome to replace it.
        if let Some(attempt) = &mut envelope.route.params.attempt {
            attempt.outcome = Outcome::Killed;
        }
        self.leave_notice(envelope, 'f');
    }

    /// For a run that has sent parts, and has no last one to say that it passed.
    pub(crate) fn note_end(&self) {
        let mut envelope = self.envelope_of_part();
        let params = &mut envelope.route.params;
        if params.attempt.as_ref().is_some_and(|attempt| attempt.outcome == Outcome::Passed) {
            params.id = params.id.as_ref().map(|id| id.with_suffix("end"));
            self.leave_notice(envelope, 'e');
        }
    }

    /// `letter` is a hexadecimal one, which sets the notice's file apart from its part's.
    fn leave_notice(&self, mut envelope: Envelope, letter: char) {
        envelope.route.params.origin = None;
        let store = || -> Result<_> {
            let part = self.entry_path()?;
            let path =
                Kind::Waiting.beside(&part.with_file_name(format!("{}{letter}", stem(&part))));
            Parcel { envelope, body: pack_data(&[])? }.store(&path)
        };
        if let Err(problem) = store() {
            self.events.tell(Event::NotNoted(&problem));
        }
    }
}
