use std::cmp::Reverse;
use std::collections::BinaryHeap;

use roaring::RoaringBitmap;

/// The places of a few of `sets` that have all that the others have, and of which none can be
/// spared. It takes the one that adds most, again and again, and so need not find the fewest.
pub fn minimal_cover(sets: &[RoaringBitmap]) -> Vec<usize> {
    let mut queue: BinaryHeap<_> =
        sets.iter().enumerate().map(|(place, set)| (set.len(), Reverse(place))).collect();
    let (mut covered, mut chosen) = (RoaringBitmap::new(), Vec::new());
    // What a set adds only shrinks, so it is worked out again only when the set is at the front.
    while let Some((added_before, Reverse(place))) = queue.pop() {
        match sets[place].difference_len(&covered) {
            0 => {}
            added if added < added_before => queue.push((added, Reverse(place))),
            _ => {
                covered |= &sets[place];
                chosen.push(place);
            }
        }
    }
    let mut times_covered = vec![0_u32; covered.max().map_or(0, |last| last as usize + 1)];
    chosen
        .iter()
        .flat_map(|&place| &sets[place])
        .for_each(|item| times_covered[item as usize] += 1);
    chosen.retain(|&place| {
        let is_needed = sets[place].iter().any(|item| times_covered[item as usize] == 1);
        sets[place].iter().for_each(|item| times_covered[item as usize] -= u32::from(!is_needed));
        is_needed
    });
    chosen
}
