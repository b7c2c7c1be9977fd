//! Stacks give the bytes of the plain merge, which `exact.rs` compares with the runtime's.

use arcsum_profile::{Batch, Profile, RenderOptions, Stack, StackBuilder, render};

use crate::support::Set;

/// `None` if the stacks do not vouch for the result.
fn stacked(before: &Profile, batches: &[Batch], length: usize, weight: u64) -> Option<Profile> {
    let stack = |batches: &[Batch]| {
        let mut builder = StackBuilder::default();
        batches.iter().for_each(|batch| builder.add(batch, weight).unwrap());
        builder.finish()
    };
    let (mut profile, stacks) =
        (before.clone(), batches.chunks(length).map(stack).collect::<Vec<_>>());
    for (pair, batches) in stacks.chunks(2).zip(batches.chunks(2 * length)) {
        let counts = Stack::counts_of(pair.iter());
        for batch in batches {
            if !profile.has_room_for(&counts) {
                profile.make_room_for(batch);
            }
        }
        profile.add_counts(&counts).unwrap();
    }
    profile.add_values(stacks.iter());
    profile.is_exact_sum_of(before, stacks.iter()).then_some(profile)
}

#[test]
fn stacks_of_any_length_equal_adding_each_run_for_every_compiler() {
    for set in Set::all() {
        let files = |profile: &Profile| {
            render(&profile.entries(&set.catalog), &RenderOptions::default()).files
        };
        let batches = set.batches();
        for (plain, length, weight) in [(0, 1, 1), (0, 3, 1), (1, 2, 1), (0, 9, 1), (1, 3, 5)] {
            let (mut before, mut expected) = (Profile::default(), Profile::default());
            batches[..plain].iter().for_each(|batch| before.add(batch, weight).unwrap());
            batches.iter().for_each(|batch| expected.add(batch, weight).unwrap());
            let found = stacked(&before, &batches[plain..], length, weight).unwrap();
            assert!(files(&found) == files(&expected), "{}, in stacks of {length}", set.name);
        }
    }
}

#[test]
fn stacks_do_not_vouch_for_sums_that_may_have_stopped() {
    let batches = Set::named("gcc-12").batches();
    assert!(stacked(&Profile::default(), &batches, 2, 1 << 60).is_none());
}
