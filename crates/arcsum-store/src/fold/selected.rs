//! The fold of a selection, which a later read of the same selection carries on.

use super::filter::Filter;
use super::replay::Replay;
use super::survey::Survey;
use super::totals::Totals;
use crate::error::Result;
use crate::index::Base;
use crate::journal::each_upload;

pub(crate) struct SelectedFold {
    pub(crate) filter: Filter,
    pub(crate) totals: Totals,
    survey: Option<Survey>,
}

impl SelectedFold {
    /// Folds what `wanted` selects. `earlier` must be of the same selection and not past `position`.
    /// The fold carries on from it, unless one of its uploads has since been dropped or restored.
    pub(crate) fn through(
        earlier: Option<Self>,
        wanted: Replay<'_>,
        base: Option<Base>,
        position: u64,
    ) -> Result<Self> {
        let (records, Filter { selection, dropped, candidates, .. }) =
            (wanted.records, wanted.filter.clone());
        let earlier = earlier.filter(|Self { filter, totals, .. }| {
            filter.dropped.range(..=totals.position).eq(dropped.range(..=totals.position))
        });
        let (mut filter, mut totals, mut survey) = match earlier {
            Some(Self { filter, totals, survey }) => {
                (Filter { dropped, candidates, ..filter }, Some(totals), survey)
            }
            None => (wanted.filter.clone(), None, Survey::of(&selection)),
        };
        if let Some(survey) = &mut survey {
            let surveyed = totals.as_ref().map_or(0, |totals| totals.position);
            each_upload(records, surveyed + 1..=position, |recorded| {
                survey.take_in(recorded, &filter)
            })?;
            if selection.balance.is_some() {
                let before = std::mem::replace(&mut filter.balance, survey.multipliers());
                // Every upload of a group is weighed anew when its multiplier changes.
                totals.take_if(|_| before != filter.balance);
            }
            filter.warnings = survey.warnings(&filter);
        }
        let mut totals = match totals {
            Some(totals) => totals,
            None => {
                filter.check_base(records, base.map_or(0, |base| base.through))?;
                Replay { filter: &filter, ..wanted }.start(base)?
            }
        };
        Replay { filter: &filter, ..wanted }.advance(&mut totals, position)?;
        Ok(Self { filter, totals, survey })
    }
}
