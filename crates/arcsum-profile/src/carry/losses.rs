//! What became of the old counts, and why.

use arcsum_format::FunctionNotes;
use arcsum_model::{Warning, WarningCode, percent, printable};

use super::giving::Fate;
use crate::functions::share;
use crate::names::demangle;

/// The old functions that met one fate.
#[derive(Default)]
struct Tally {
    has_any: bool,
    counts: u128,
    /// The number of functions that ran, and the counts and name of the hottest.
    functions: u64,
    hottest: u128,
    hottest_name: String,
}

#[derive(Default)]
pub(super) struct Losses {
    gone: Tally,
    changed: Tally,
    inferred: Tally,
    matched: Tally,
}

impl Losses {
    pub(super) fn count(&mut self, fate: Fate, counts: u128, function: &FunctionNotes) {
        let tally = match fate {
            Fate::Gone => &mut self.gone,
            Fate::Changed => &mut self.changed,
            Fate::Inferred => &mut self.inferred,
            Fate::Matched => &mut self.matched,
        };
        tally.has_any = true;
        tally.counts += counts;
        tally.functions += u64::from(counts > 0);
        if counts > tally.hottest {
            tally.hottest = counts;
            tally.hottest_name =
                format!("{} in {}", demangle(&function.name), printable(&function.source));
        }
    }

    pub(super) fn whole(&self) -> u128 {
        self.gone.counts + self.changed.counts + self.inferred.counts + self.matched.counts
    }

    pub(super) fn matched_share(&self) -> f64 {
        share(self.matched.counts, self.whole())
    }

    pub(super) fn inferred_share(&self) -> f64 {
        share(self.inferred.counts, self.whole())
    }

    /// Whether any function has changed, even one that never ran.
    pub(super) fn has_changed_functions(&self) -> bool {
        self.changed.has_any || self.inferred.has_any
    }

    /// `infers` says whether inference was tried.
    pub(super) fn warnings(&self, infers: bool) -> Vec<Warning> {
        let part = |tally: &Tally| percent(share(tally.counts, self.whole()));
        let changed = if infers { "have changed too much to infer" } else { "have changed" };
        let mut losses = [(&self.gone, "the new build does not have"), (&self.changed, changed)];
        losses.sort_by_key(|(tally, _)| std::cmp::Reverse(tally.counts));
        let mut causes = Vec::new();
        for (tally, cause) in losses.into_iter().filter(|(tally, _)| tally.counts > 0) {
            let (part, hottest) = (part(tally), &tally.hottest_name);
            causes.push(format!("{part} are in functions that {cause}, such as {hottest}"));
        }
        let mut warnings = Vec::new();
        if !causes.is_empty() {
            let detail = format!(
                "{} of the counts carry over as they are; {}.{} `arcsum check` lists the functions",
                part(&self.matched),
                causes.join(", and "),
                self.likely_cause()
            );
            warnings.push(Warning::new(WarningCode::StaleFunctions, detail));
        }
        if self.inferred.counts > 0 {
            let detail = format!(
                "{} of the counts are in functions that have changed, such as {}. Their new counts are inferred, not measured; --no-infer leaves them out.{}",
                part(&self.inferred),
                self.inferred.hottest_name,
                if causes.is_empty() { self.likely_cause() } else { "" },
            );
            warnings
                .push(Warning::new(WarningCode::InferredFunctions, detail.trim_end_matches('.')));
        }
        warnings
    }

    /// A hint for when more counts are lost than edits would explain, and otherwise nothing.
    fn likely_cause(&self) -> &'static str {
        const TOO_MANY_FOR_EDITS: u64 = 5;
        let changed = self.changed.functions + self.inferred.functions;
        if 2 * self.gone.counts > self.whole() {
            " Check that these are builds of the same program, and that the notes of all of it were given."
        } else if changed >= TOO_MANY_FOR_EDITS && changed > self.matched.functions / 2 {
            " So many changes suggest other compiler options, such as -O, -D or -fPIC, or another compiler version."
        } else {
            ""
        }
    }
}
