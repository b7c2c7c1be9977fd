//! How builds stand.

use std::collections::BTreeSet;

use arcsum_api::{
    BuildList, BuildName, BuildStatus, BuildSummary, Code, FlaggedUpload, OutOfService, Page,
    Selection, Timestamp, Warning, WarningCode, counted,
};

use super::admit::dominance_warning;
use crate::build::{Build, SavedSummary, View};
use crate::journal::{Listed, Parts};
use crate::record::StoredUpload;
use crate::state::Key;
use crate::{Result, Store};

const VALUES_PER_LABEL: usize = 100;

impl Build {
    pub(crate) fn stamps(&self) -> Vec<u32> {
        self.books.read().catalog.iter().map(|(_, _, object)| object.notes().stamp).collect()
    }

    pub(crate) fn summary(&self, view: &View) -> BuildSummary {
        let tally = &view.totals.tally;
        let inconsistent = (tally.inconsistent > 0).then(|| {
            let detail = format!(
                "counts that do not add up in {}; compile with -fprofile-update=atomic, or pull with --consistent",
                counted(tally.inconsistent, "upload"),
            );
            Warning::new(WarningCode::InconsistentFlow, detail)
        });
        let dominant = tally.dominant().map(|_| dominance_warning(tally.share(tally.heaviest.0)));
        BuildSummary {
            build: self.name.clone(),
            position: view.totals.position,
            uploads: tally.all.uploads,
            runs: tally.all.runs,
            objects: view.catalog.len() as u64,
            objects_with_data: view.totals.profile.objects_with_data() as u64,
            objects_without_functions: view.objects_needing_no_data() as u64,
            labels: self.books.read().ledger.labels.clone(),
            last_upload: tally.last_upload.map(Timestamp::from_nanos),
            warnings: inconsistent.into_iter().chain(dominant).collect(),
        }
    }

    fn flagged(&self, view: &View) -> Result<Vec<FlaggedUpload>> {
        let tally = &view.totals.tally;
        let dominant = tally
            .dominant()
            .map(|position| (position, Some(dominance_warning(tally.share(tally.heaviest.0)))));
        let mut flagged = Vec::new();
        for (position, warning) in
            tally.flagged.iter().map(|&position| (position, None)).chain(dominant)
        {
            let upload = StoredUpload::read(&*self.journal, position, Parts::Meta)?.meta;
            let own = upload
                .remarks()?
                .warnings
                .into_iter()
                .find(|warning| warning.code == WarningCode::InconsistentFlow);
            let host = upload.labels.get("host").cloned();
            flagged.extend(warning.or(own).map(|warning| FlaggedUpload {
                id: upload.id,
                position,
                host,
                warning,
            }));
        }
        flagged.sort_by_key(|upload| std::cmp::Reverse(upload.position));
        Ok(flagged)
    }
}

impl Store {
    pub fn status(&self, name: &BuildName) -> Result<BuildStatus> {
        self.with_build(name, |build| {
            let view = build.view(&Selection::default())?;
            let tally = &view.totals.tally;
            let mut dialects: Vec<_> =
                view.catalog.iter().map(|(_, _, object)| object.notes().dialect).collect();
            dialects.dedup();
            let dropped_uploads = build.books.read().ledger.dropped.len() as u64;
            let refusals = build.refusals.lock().iter().cloned().collect();
            Ok(BuildStatus {
                summary: build.summary(&view),
                compilers: dialects
                    .iter()
                    .map(ToString::to_string)
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect(),
                ignore_stamps: view.catalog.ignores_stamps(),
                dropped_uploads,
                inconsistent_uploads: tally.inconsistent,
                counts: tally.all.counts,
                by_label: tally.by_label(VALUES_PER_LABEL),
                timeline: tally.timeline(),
                convergence: view.convergence().to_vec(),
                flagged: build.flagged(&view)?,
                refusals,
            })
        })
    }

    /// The builds for which `is_visible` holds, by name.
    pub fn builds(
        &self,
        page: &Page,
        is_visible: impl Fn(&BuildName) -> bool,
    ) -> Result<BuildList> {
        let mut listed = self.registry.journals.list()?;
        let is_ahead =
            |name: &BuildName| page.cursor.as_deref().is_none_or(|cursor| name.as_str() > cursor);
        listed.retain(|Listed { build, .. }| {
            is_visible(build) && is_ahead(build) && page.keeps(build.as_str())
        });
        let next_cursor = listed
            .get(page.rows())
            .and(listed.get(page.rows() - 1))
            .map(|last| last.build.to_string());
        let mut list = BuildList { builds: Vec::new(), out_of_service: Vec::new(), next_cursor };
        for listed in listed.into_iter().take(page.rows()) {
            let load = || {
                self.with_build(&listed.build, |build| {
                    Ok(build.summary(&*build.view(&Selection::default())?))
                })
            };
            match self.saved_summary(&listed).map_or_else(load, Ok) {
                Ok(summary) => list.builds.push(summary),
                Err(problem) if problem.code == Code::BuildNotFound => {}
                Err(problem) => list.out_of_service.push(OutOfService {
                    build: listed.build,
                    code: problem.code,
                    detail: problem.detail,
                }),
            }
        }
        Ok(list)
    }

    /// The catalogue's entry, if the journal has not moved since it was written.
    pub(crate) fn saved_summary(&self, listed: &Listed) -> Option<BuildSummary> {
        let saved: SavedSummary = self.registry.state.get(listed.revision?.id, Key::Summary)?;
        // A journal file may have been renamed, and its state goes by the id within.
        let is_current =
            Some(saved.revision) == listed.revision && saved.summary.build == listed.build;
        (is_current && !self.registry.damaged().contains(&listed.build)).then_some(saved.summary)
    }
}
