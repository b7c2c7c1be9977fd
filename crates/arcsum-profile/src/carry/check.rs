//! What a pool gives each function of the new build.

use arcsum_model::{Carry, CheckReport, FunctionCheck, PooledBuild, Problem};

use super::gathered::GatheredFunction;
use super::options::CarryOptions;
use super::pool::Pool;
use crate::catalog::Catalog;
use crate::functions::share;
use crate::merge::{Entry, FunctionSum, Profile};
use crate::names::{demangle, function_name};
use crate::training::warn_if_thin;

/// Says, for each function of `new`, what becomes of its profile without inference.
pub fn check(old: &[Entry<'_>], new: &Catalog) -> Result<CheckReport, Problem> {
    let mut pool = Pool::new(new, &Profile::default(), CarryOptions::default());
    pool.add(old, PooledBuild::default())?;
    Ok(CheckReport { builds: Vec::new(), ..pool.report() })
}

impl Pool<'_> {
    /// The bytes of the old names that the [`report`](Self::report) has for renamed functions.
    pub fn bytes_of_old_names(&self) -> u64 {
        let functions = self.objects.iter().flat_map(|object| &object.counts().functions);
        let symbols = functions.filter_map(|function| function.renamed_from.as_deref());
        symbols.map(|symbol| demangle(symbol).len() as u64).sum()
    }

    pub fn report(&self) -> CheckReport {
        let (whole, nothing) = (self.losses.whole(), GatheredFunction::default());
        let mut report = CheckReport {
            matched_share: self.losses.matched_share(),
            inferred_share: self.losses.inferred_share(),
            counts: whole.try_into().unwrap_or(u64::MAX),
            builds: self.builds(),
            warnings: self.retargeted().warnings,
            ..CheckReport::default()
        };
        for ((_, path, object), gathered) in self.new.iter().zip(&self.objects) {
            for (number, function) in object.notes().functions.iter().enumerate() {
                let own = gathered.counts().functions.get(number).unwrap_or(&nothing);
                let has_profile = self.has_profile(gathered, number);
                let ran = own.sum.as_ref().is_some_and(FunctionSum::ran);
                let (status, tally) = match (own.has_unchanged_version, own.has_changed_version) {
                    (false, false) => (Carry::New, &mut report.new),
                    (false, true) => (Carry::Stale, &mut report.stale),
                    _ if !ran && !own.ran_elsewhere => (Carry::NeverRan, &mut report.never_ran),
                    _ if own.needs_rewriting => (Carry::Retarget, &mut report.retarget),
                    _ => (Carry::Used, &mut report.used),
                };
                *tally += 1;
                report.trained += u64::from(has_profile && ran);
                report.functions.push(FunctionCheck {
                    function: function_name(function, path),
                    status,
                    has_profile,
                    inferred: own.is_inferred && has_profile,
                    renamed_from: own.renamed_from.as_deref().map(demangle),
                    share: share(own.offered, whole),
                });
            }
        }
        let functions = report.functions.len() as u64;
        report.warnings.extend(warn_if_thin(report.counts, report.trained, functions));
        let group = |function: &FunctionCheck| function.status.min(Carry::Retarget);
        report.functions.sort_by(|a, b| group(a).cmp(&group(b)).then(b.share.total_cmp(&a.share)));
        report
    }
}
