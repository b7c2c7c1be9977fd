//! Stacks give the bytes of the plain merge, which `exact.rs` compares with the runtime's.

use arcsum_format::{CounterKind, DataFile, PackedRecords, PlacedRecord};
use arcsum_profile::{Batch, Counts, Increment, ObjectId, Profile, Stack, StackBuilder};

use crate::laws::plain;
use crate::support::Set;

fn stack(runs: &[Counts], weight: u64) -> Stack {
    let mut builder = StackBuilder::default();
    runs.iter().for_each(|run| builder.add(run, weight).unwrap());
    builder.finish()
}

fn one_by_one(runs: &[Counts], weight: u64) -> Profile {
    let mut profile = Profile::default();
    runs.iter().for_each(|run| profile.add(run, weight).unwrap());
    profile
}

/// The first `plain` runs are added by themselves, and the rest in stacks of `length`.
fn stacked(runs: &[Counts], plain: usize, length: usize, weight: u64) -> Profile {
    let mut profile = one_by_one(&runs[..plain], weight);
    let stacks: Vec<_> = runs[plain..].chunks(length).map(|runs| stack(runs, weight)).collect();
    stacks.iter().for_each(|stack| profile.add_counts(stack).unwrap());
    profile.try_add_values(stacks.iter()).unwrap();
    profile
}

fn stored(profile: &Profile) -> String {
    serde_json::to_string(&profile.canonical().to_v1()).unwrap()
}

#[test]
fn stacks_of_any_length_equal_adding_each_run_for_every_compiler() {
    for set in Set::all() {
        let runs = set.counts();
        for (plain, length, weight) in
            [(0, 1, 1), (0, 3, 1), (1, 2, 1), (0, 9, 1), (1, 3, 5), (1, 2, 1 << 60)]
        {
            let (found, expected) =
                (stacked(&runs, plain, length, weight), one_by_one(&runs, weight));
            assert!(stored(&found) == stored(&expected), "{}, in stacks of {length}", set.name);
        }
    }
}

#[test]
fn a_sum_that_stops_and_comes_down_again_is_the_same_in_a_stack() {
    let run = |value| {
        let data = DataFile::parse(plain(CounterKind::Average, 1, [value, 1, 0, 0]).bytes);
        Counts::new([(ObjectId::from_index(0), data.unwrap())])
    };
    let runs = [i64::MAX - 1, 5, -10].map(run);
    assert_eq!(stored(&stacked(&runs, 1, 2, 1)), stored(&one_by_one(&runs, 1)));
}

#[test]
fn the_ways_of_earlier_releases_give_the_same_profile() {
    let runs: Vec<Batch> = Set::named("gcc-12").counts();
    let (mut profile, stacks) = (Profile::default(), [stack(&runs[1..3], 1), stack(&runs[3..], 1)]);
    profile.make_room_for(&runs[0]);
    assert!(profile.add_increment(&Increment::of(&runs[0]), 1).unwrap());
    let (before, counts) = (profile.clone(), Stack::counts_of(stacks.iter()));
    assert!(profile.has_room_for(&counts));
    profile.add_counts(&counts).unwrap();
    profile.add_values(stacks.iter());
    assert!(profile.is_exact_sum_of(&before, stacks.iter()));
    assert!(stored(&profile) == stored(&one_by_one(&runs, 1)));
}

#[test]
fn the_packed_records_of_earlier_releases_are_those_of_the_file() {
    let data = DataFile::parse(plain(CounterKind::Arcs, 1, [1, 2, 3, 4]).bytes).unwrap();
    let mut records = PackedRecords::default();
    let file = records.push(&data);
    let PlacedRecord { counters, .. } = records.get(&file).next().unwrap();
    assert!(counters.stored().eq([1, 2, 3, 4]));
}
