//! Whether a profile is fit to ship. `status`, the API and the pages all show this one answer.

use arcsum_api::{
    Finding, Label, Query, Readiness, Selection, Warning, WarningCode, counted, percent,
};

use super::refusals::SelectedRefusals;
use crate::build::{Build, View};
use crate::error::Result;
use crate::fold::ENOUGH_CONTENTS;
use crate::journal::StoredUpload;

/// A profile is settled if the later half of its uploads left this much of it as it was.
const SETTLED_OVERLAP: f64 = 0.95;

/// A longer `drop` command would not be read. Once it has been run, the next one names the rest.
const MOST_IDS: usize = 20;

pub(super) fn readiness(
    build: &Build,
    view: &View,
    selection: &Selection,
    of_uploads: &[Warning],
    refusals: &SelectedRefusals,
) -> Result<Readiness> {
    let mut warnings = of_uploads.to_vec();
    warnings.extend(refused(refusals));
    if view.statistics().all.uploads == 0 {
        warnings.push(Warning::new(
            WarningCode::NoUploads,
            "there is no upload that counts and is selected",
        ));
    } else {
        warnings.extend(view.faults().iter().cloned().chain(unsettled(view)));
    }
    let advice = Advice {
        build,
        view,
        selection,
        compacted_through: build.index.read().history.compacted_through(),
    };
    let mut findings = Vec::new();
    for warning in warnings {
        let command = advice.command(warning.code)?;
        findings.push(Finding::new(warning, command));
    }
    Ok(Readiness::new(findings))
}

fn refused(refusals: &SelectedRefusals) -> Option<Warning> {
    let open = refusals.known.iter().filter(|refusal| !refusal.made_good).count();
    let detail = match (open, refusals.forgotten) {
        (0, 0) => return None,
        (_, 0) => {
            format!("the runs of {} that the daemon refused are missing", counted(open, "upload"))
        }
        (_, forgotten) => format!(
            "runs may be missing: the daemon has refused {} that did not come again, and {forgotten} more of which no record is kept",
            counted(open, "upload")
        ),
    };
    let next = "Send each again under its id, or with the label completes=ID, after dropping any upload that brought the same runs; \
                the runner's spool has those of `arcsum run`. To judge without them, select --since a later time";
    Some(Warning::new(WarningCode::RefusedUploads, format!("{detail}. {next}")))
}

fn unsettled(view: &View) -> Option<Warning> {
    let statistics = view.statistics();
    let (contents, uploads) = (statistics.concerns.contents.len(), statistics.all.uploads);
    let halfway = view.convergence().iter().rfind(|point| 2 * point.uploads <= uploads);
    let detail = match halfway.filter(|_| contents >= ENOUGH_CONTENTS) {
        Some(point) if point.overlap >= SETTLED_OVERLAP => return None,
        Some(point) => format!(
            "the profile is still moving: after {} it overlapped the present one by {}",
            counted(point.uploads, "upload"),
            percent(point.overlap)
        ),
        None => format!(
            "{} cannot show whether more runs would change the profile; it takes at least {ENOUGH_CONTENTS}",
            counted(contents, "different upload")
        ),
    };
    Some(Warning::new(
        WarningCode::UnsettledProfile,
        format!("{detail}. Run more of the workload, on varied inputs"),
    ))
}

/// Suggests a command for each finding. It leaves out those that a compaction would make fail.
struct Advice<'a> {
    build: &'a Build,
    view: &'a View,
    selection: &'a Selection,
    compacted_through: u64,
}

impl Advice<'_> {
    fn command(&self, code: WarningCode) -> Result<Vec<String>> {
        let totals = self.view.totals();
        let concerns = &totals.statistics.concerns;
        let flagged = || self.selecting("uploads", &["--flag", &code.to_string()]);
        let can_leave_out_races = concerns.first_inconsistent > Some(self.compacted_through)
            && totals.statistics.inconsistent < totals.statistics.all.uploads;
        Ok(match code {
            WarningCode::LooksCumulative => {
                self.dropping(concerns.doubled.latest.iter().copied())?.unwrap_or_else(flagged)
            }
            WarningCode::DominantUpload => self
                .dropping(totals.dominant().map(|(position, _)| position).into_iter())?
                .unwrap_or_else(|| self.selecting("uploads", &[])),
            WarningCode::InconsistentFlow if can_leave_out_races => {
                self.selecting("pull", &["--consistent", "--into", "build/"])
            }
            WarningCode::InconsistentFlow | WarningCode::FilesLeftOut => flagged(),
            WarningCode::InexactUploads => {
                self.selecting("uploads", &["--label", &format!("{}=true", Label::INEXACT)])
            }
            WarningCode::RefusedUploads => vec!["spool".into(), "list".into()],
            WarningCode::ObjectsWithoutData => self.selecting("objects", &["--without-data"]),
            WarningCode::ThinTraining => self.selecting("functions", &[]),
            WarningCode::NoUploads => vec!["uploads".into(), self.build.name.to_string()],
            WarningCode::UnsettledProfile => self.selecting("uploads", &[]),
            _ => self.selecting("objects", &[]),
        })
    }

    fn selecting(&self, command: &str, more: &[&str]) -> Vec<String> {
        let mut words = vec![command.to_owned(), self.build.name.to_string()];
        words.extend(self.selection.add_to(Query::default(), "").to_options());
        words.extend(more.iter().map(|&word| word.to_owned()));
        words
    }

    /// The command that drops the uploads at `positions`, or `None` if all are compacted.
    fn dropping(&self, positions: impl Iterator<Item = u64>) -> Result<Option<Vec<String>>> {
        let mut ids = Vec::new();
        for position in
            positions.filter(|&position| position > self.compacted_through).take(MOST_IDS)
        {
            ids.push(StoredUpload::read(&*self.build.journal, position)?.meta.id.to_string());
        }
        let start = ["drop".to_owned(), self.build.name.to_string(), "--".to_owned()];
        Ok((!ids.is_empty()).then(|| start.into_iter().chain(ids).collect()))
    }
}
