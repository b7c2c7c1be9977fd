//! Pairs the objects of two builds.

use std::cmp::Reverse;
use std::collections::HashMap;

use arcsum_format::FunctionNotes;

use crate::catalog::name_key;
use crate::merge::Entry;
use crate::validate::suffix_score;

/// A function that more objects than this have, such as `main`, does not help to pair them.
const MOST_HOLDERS: usize = 16;

fn source_name(function: &FunctionNotes) -> &[u8] {
    function.source.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default()
}

/// For each of `new`, the index of its partner in `old`. Equal paths pair first. The rest pair by
/// the functions that they share and then by the ends of their paths; a tie pairs nothing.
pub(crate) fn pair_objects(old: &[Entry<'_>], new: &[Entry<'_>]) -> Vec<Option<usize>> {
    let by_path: HashMap<_, _> =
        old.iter().enumerate().map(|(index, entry)| (entry.path, index)).collect();
    let mut partners: Vec<_> = new.iter().map(|entry| by_path.get(entry.path).copied()).collect();
    let mut taken = vec![false; old.len()];
    partners.iter().flatten().for_each(|&index| taken[index] = true);

    let (mut by_name, mut by_function) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for (index, entry) in old.iter().enumerate().filter(|(index, _)| !taken[*index]) {
        by_name.entry(name_key(entry.path.names_from_end())).or_default().push(index);
        entry.functions().iter().for_each(|function| {
            by_function.entry(&function.name).or_default().push((index, function))
        });
    }
    let mut offers = Vec::new();
    for (new_index, entry) in new.iter().enumerate().filter(|(index, _)| partners[*index].is_none())
    {
        let namesakes = by_name.get(&name_key(entry.path.names_from_end())).into_iter().flatten();
        // Each candidate has a count of shared functions, and whether any has the same file name.
        let mut shared: HashMap<_, _> = namesakes.map(|&index| (index, (0, false))).collect();
        for function in entry.functions() {
            let holders = by_function.get(&function.name).filter(|all| all.len() <= MOST_HOLDERS);
            for (index, other) in holders.into_iter().flatten() {
                let (count, same_source) = shared.entry(*index).or_default();
                *count += 1;
                *same_source |= source_name(function) == source_name(other);
            }
        }
        let scored = shared.into_iter().filter_map(|(index, (count, same_source))| {
            let suffix = suffix_score(entry.path.names_from_end(), old[index].path);
            let mostly_alike =
                2 * count > entry.functions().len().max(old[index].functions().len());
            (suffix.0 > 0 || (mostly_alike && (same_source || count > 1)))
                .then_some(((count, suffix), index))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_unstable_by_key(|&offer| Reverse(offer));
        if let Some(&(score, old_index)) = scored.first()
            && scored.get(1).is_none_or(|second| second.0 < score)
        {
            offers.push((Reverse(score), new_index, old_index));
        }
    }
    offers.sort_unstable();
    for (_, new_index, old_index) in offers {
        if !std::mem::replace(&mut taken[old_index], true) {
            partners[new_index] = Some(old_index);
        }
    }
    partners
}
