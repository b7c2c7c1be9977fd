//! Gives a fault its uploads and its command.

use arcsum_api::{Finding, Query, Selection, WarningCode};

use crate::build::{Build, View};
use crate::error::Result;
use crate::fault::Fault;
use crate::journal::StoredUpload;

/// A longer `drop` command would not be read. Once it has been run, the next one names the rest.
const MOST_IDS: usize = 20;

const AFTER_COMPACTION: &str = "you select --since a later time: those uploads are compacted, and cannot be dropped. If they are other runs, say so with `arcsum keep`";

pub(super) struct Advice<'a> {
    pub(super) build: &'a Build,
    pub(super) view: &'a View,
    /// As it was asked for, so that a command has the same ages and position.
    pub(super) selection: &'a Selection,
}

impl Advice<'_> {
    pub(super) fn finding(&self, fault: &Fault) -> Result<Finding> {
        let compacted_through = self.build.index.read().history.compacted_through();
        // Those that can still be dropped come first.
        let mut positions = self.positions(fault);
        positions.sort_by_key(|&position| position <= compacted_through);
        let mut uploads = Vec::new();
        for &position in positions.iter().take(MOST_IDS) {
            uploads.push(StoredUpload::read(&*self.build.journal, position)?);
        }
        let warning = fault.warning();
        let command = self.command(fault, warning.code, &uploads, compacted_through);
        let mut finding = Finding::new(warning, command);
        finding.build = Some(self.build.name.clone());
        let is_fixed = matches!(fault, Fault::Doubled { .. })
            && uploads.iter().all(|upload| upload.position <= compacted_through);
        finding.uploads = uploads.into_iter().map(|upload| upload.meta.id).collect();
        finding.ends_when = if is_fixed { AFTER_COMPACTION } else { fault.ends_when() }.into();
        Ok(finding)
    }

    /// Of the uploads that it is about, as far as they are known.
    fn positions(&self, fault: &Fault) -> Vec<u64> {
        let statistics = self.view.statistics();
        match fault {
            Fault::Doubled { .. } => self.view.doubled.within.keys().copied().collect(),
            Fault::LeftOut { .. } => {
                statistics.concerns.incomplete.latest.iter().map(|case| case.position).collect()
            }
            Fault::Inexact { .. } => statistics.concerns.inexact.latest.iter().copied().collect(),
            Fault::Races { .. } => statistics.flagged.iter().copied().collect(),
            Fault::Dominant { position, .. } => vec![*position],
            _ => Vec::new(),
        }
    }

    /// It drops only uploads whose runs another has. Otherwise it shows more.
    fn command(
        &self,
        fault: &Fault,
        code: WarningCode,
        uploads: &[StoredUpload],
        compacted_through: u64,
    ) -> Vec<String> {
        let (statistics, name) = (self.view.statistics(), self.build.name.to_string());
        let droppable = uploads.iter().filter(|upload| upload.position > compacted_through);
        let ids = Vec::from_iter(droppable.map(|upload| upload.meta.id.to_string()));
        let can_leave_out_races = statistics.concerns.first_inconsistent > Some(compacted_through)
            && statistics.inconsistent < statistics.all.uploads
            && !self.view.is_for_coverage();
        match (fault, code) {
            (Fault::Doubled { .. }, _) if !ids.is_empty() => {
                ["drop".into(), name, "--".into()].into_iter().chain(ids).collect()
            }
            (Fault::Races { .. }, _) if can_leave_out_races => {
                self.selecting("pull", &["--consistent", "--into", "build/"])
            }
            _ if !uploads.is_empty() => self.selecting("uploads", &["--flag", &code.to_string()]),
            (Fault::Refused(_), _) => self.selecting("status", &["--all-refusals"]),
            (Fault::NoUploads, _) => vec!["uploads".into(), name],
            (_, WarningCode::ObjectsWithoutData) => self.selecting("objects", &["--without-data"]),
            (_, WarningCode::ThinTraining) => self.selecting("functions", &[]),
            (Fault::OfProfile(_), _) => self.selecting("objects", &[]),
            _ => self.selecting("uploads", &[]),
        }
    }

    fn selecting(&self, command: &str, more: &[&str]) -> Vec<String> {
        let mut words = vec![command.to_owned(), self.build.name.to_string()];
        words.extend(self.selection.add_to(Query::default(), "").to_options());
        words.extend(more.iter().map(|&word| word.to_owned()));
        words
    }
}
