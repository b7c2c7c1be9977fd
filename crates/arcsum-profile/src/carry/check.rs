use arcsum_model::{Carry, CheckReport, FunctionCheck, Problem};

use super::{matched_share, pair};
use crate::flow::has_same_tree;
use crate::functions::{RanElsewhere, counts_of, function_name, share};
use crate::{Catalog, Entry};

/// Says, for each function of `new`, what becomes of its profile.
pub fn check(old: &[Entry<'_>], new: &Catalog) -> Result<CheckReport, Problem> {
    let (whole, elsewhere) = (counts_of(old), RanElsewhere::among(old));
    let pairs = pair(old, new)?;
    let mut report =
        CheckReport { matched_share: matched_share(old, &pairs), ..CheckReport::default() };
    for object in pairs {
        let same_file = object.old.is_some_and(|old| {
            old.path == object.path
                && old.object.is_some_and(|old| old.notes().dialect == object.new.notes().dialect)
        });
        for function in object.functions {
            let carried = function.carried();
            let (status, tally) = match function.old {
                None => (Carry::New, &mut report.new),
                Some(_) if function.is_stale() => (Carry::Stale, &mut report.stale),
                Some(old)
                    if !carried.is_some_and(|total| total.ran() || elsewhere.contains(old)) =>
                {
                    (Carry::NeverRan, &mut report.never_ran)
                }
                Some(old)
                    if same_file
                        && old.id == function.new.id
                        && has_same_tree(old, function.new) =>
                {
                    (Carry::Used, &mut report.used)
                }
                Some(_) => (Carry::Retarget, &mut report.retarget),
            };
            *tally += 1;
            report.functions.push(FunctionCheck {
                function: function_name(function.new, object.path),
                status,
                has_profile: carried.is_some(),
                share: share(function.total.map_or(0, |total| total.exact_counts()), whole),
            });
        }
    }
    let group = |function: &FunctionCheck| function.status.min(Carry::Retarget);
    report.functions.sort_by(|a, b| group(a).cmp(&group(b)).then(b.share.total_cmp(&a.share)));
    Ok(report)
}
