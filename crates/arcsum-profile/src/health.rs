//! Whether the compiler will take a function's counts without `-fprofile-correction`.

use arcsum_format::{CounterKind, Counters, SiteLayout};

use crate::catalog::Object;
use crate::flow::Solution;

/// A counter record, of a file or of a merged total.
pub(crate) trait CounterRecord: Copy {
    fn kind(self) -> CounterKind;

    /// Plain counters; may yield nothing if all are zero.
    fn counters(self) -> impl Iterator<Item = i64> + Clone;

    /// Each value site's total and highest count; may yield nothing if all are empty.
    fn site_peaks(self) -> impl Iterator<Item = (i64, i64)>;
}

impl CounterRecord for Counters<'_> {
    fn kind(self) -> CounterKind {
        Counters::kind(self)
    }

    fn counters(self) -> impl Iterator<Item = i64> + Clone {
        self.stored()
    }

    fn site_peaks(self) -> impl Iterator<Item = (i64, i64)> {
        self.sites().map(|site| (site.total(), site.pairs().map(|pair| pair.1).max().unwrap_or(0)))
    }
}

/// Whether a function's counts add up. `function` is its number in the notes, and `records` are its
/// own, arcs first. All-zero records may be left out.
pub(crate) fn is_consistent<R: CounterRecord>(
    object: &Object,
    function: usize,
    mut records: impl Iterator<Item = R>,
    solution: &mut Solution,
) -> bool {
    let dialect = object.notes().dialect;
    let Some(arcs) = records.next().filter(|first| first.kind() == CounterKind::Arcs) else {
        return true;
    };
    if !dialect.has_balanced_flow() || arcs.counters().all(|count| count == 0) {
        return true;
    }
    let Some(flow) = object.flow(function) else { return true };
    flow.solve(arcs.counters(), solution)
        && records.all(|record| sites_agree(record, dialect.site_layout(), solution.block_counts()))
}

/// The compiler wants a site's total to equal the count of its block. The notes do not say which
/// block that is, so the test is that some block has that count.
fn sites_agree(record: impl CounterRecord, layout: SiteLayout, blocks: &[i64]) -> bool {
    let is_block_count = |total: i64| total == 0 || blocks.contains(&total);
    let mut counters = record.counters();
    match record.kind() {
        CounterKind::Interval => {
            let next_site = || counters.by_ref().take(4).reduce(i64::wrapping_add);
            std::iter::from_fn(next_site).all(is_block_count)
        }
        // The compiler checks this kind only where powers of two are in the majority.
        CounterKind::Pow2 => std::iter::from_fn(|| counters.next().zip(counters.next()))
            .all(|(others, powers)| powers < others || is_block_count(others.wrapping_add(powers))),
        // GCC 10 counts each hit four times over.
        CounterKind::TopN => record.site_peaks().all(|(total, peak)| {
            let total = total.saturating_abs();
            is_block_count(total) && (peak <= total || layout == SiteLayout::FourSlots)
        }),
        // Calls into uninstrumented code go uncounted, and from GCC 10 an excess is tolerated.
        CounterKind::IndirectCall if layout == SiteLayout::Single => record
            .site_peaks()
            .all(|(total, peak)| peak <= total && blocks.iter().any(|&count| total <= count)),
        _ => true,
    }
}
