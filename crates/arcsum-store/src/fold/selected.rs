//! The fold of a selection, which a later read of the same selection carries on.

use std::collections::BTreeSet;

use arcsum_api::Selection;

use super::filter::Filter;
use super::replay::Replay;
use super::survey::Survey;
use super::totals::Totals;
use crate::error::Result;
use crate::index::Base;
use crate::journal::{Records, each_upload};

pub(crate) struct SelectedFold {
    pub(crate) filter: Filter,
    pub(crate) totals: Totals,
    survey: Option<Survey>,
}

impl SelectedFold {
    /// Starts from `earlier`, which must not be past `position`, unless it has other uploads dropped.
    pub(crate) fn through(
        earlier: Option<Self>,
        selection: &Selection,
        dropped: BTreeSet<u64>,
        records: &dyn Records,
        base: Option<Base>,
        position: u64,
    ) -> Result<Self> {
        let earlier = earlier.filter(|Self { filter, totals, .. }| {
            filter.dropped.range(..=totals.position).eq(dropped.range(..=totals.position))
        });
        let (mut filter, mut totals, mut survey) = match earlier {
            Some(Self { filter, totals, survey }) => {
                (Filter { dropped, ..filter }, Some(totals), survey)
            }
            None => (
                Filter { selection: selection.clone(), ..Filter::all_but(dropped) },
                None,
                Survey::of(selection),
            ),
        };
        if let Some(survey) = &mut survey {
            let surveyed = totals.as_ref().map_or(0, |totals| totals.position);
            each_upload(records, surveyed + 1..=position, |placed| {
                survey.take_in(placed, &filter)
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
                filter.judge_base(records, base.map_or(0, |base| base.through))?;
                Replay { records, filter: &filter }.start(base)?
            }
        };
        Replay { records, filter: &filter }.advance(&mut totals, position)?;
        Ok(Self { filter, totals, survey })
    }
}
