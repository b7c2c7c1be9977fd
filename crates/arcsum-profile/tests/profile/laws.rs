//! The laws of each merge rule, on made-up counters.

use std::collections::BTreeMap;

use arcsum_format::*;
use arcsum_model::{File, WarningCode};
use arcsum_profile::{Profile, RenderOptions, render};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Set, file, merge};

fn data(runs: u32, sum_max: u32, write: impl FnOnce(&mut DataWriter)) -> File {
    let id = FunctionId { ident: 1, lineno_checksum: 2, cfg_checksum: 3 };
    let version = Version::from_word(u32::from_be_bytes(*b"B53*")).unwrap();
    let dialect = Dialect { version, order: ByteOrder::Little, producer: Producer::Gcc };
    let header = Header { dialect, stamp: 9, checksum: FunctionId::header_checksum([id]) };
    let mut writer = DataWriter::new(header, &Summary::Object { runs, sum_max });
    writer.function(id, &[]);
    write(&mut writer);
    file("a.gcda", writer.finish())
}

pub(crate) fn plain(kind: CounterKind, runs: u32, values: [i64; 4]) -> File {
    data(runs, 0, |writer| writer.counters(kind, 4, values.into_iter()))
}

fn site(pairs: &BTreeMap<i64, i64>) -> File {
    let site = (pairs.values().sum(), pairs.iter().map(|(&value, &count)| (value, count)));
    data(1, 0, |writer| writer.sites(CounterKind::TopN, [site].into_iter()))
}

/// Made-up counters have a `sum_max` of 0, which rendering raises. This sets it to 0 again.
fn without_sum_max(merged: &File) -> File {
    const AT: usize = 28;
    file("a.gcda", [&merged.bytes[..AT], &[0; 4], &merged.bytes[AT + 4..]].concat())
}

fn fold(files: &[&File]) -> File {
    let runs: Vec<_> = files.iter().map(|&file| vec![file.clone()]).collect();
    without_sum_max(&merge(&runs, None).files[0])
}

fn read_site(file: &File) -> (i64, Vec<(i64, i64)>) {
    let data = DataFile::parse(file.bytes.clone()).unwrap();
    let function = data.functions().flatten().next().unwrap();
    let site = function.records().flat_map(Counters::sites).next().unwrap();
    (site.total(), site.pairs().collect())
}

fn plain_kind() -> impl Strategy<Value = CounterKind> {
    let kinds = CounterKind::ALL.iter().copied().filter(|kind| !kind.tracks_values());
    prop::sample::select(Vec::from_iter(kinds))
}

fn counters() -> impl Strategy<Value = [i64; 4]> {
    prop::array::uniform4(prop_oneof![Just(0), 0..1_i64 << 40])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn plain_kinds_ignore_order_and_grouping(kind in plain_kind(), values in [counters(), counters(), counters()]) {
        let [a, b, c] = values.map(|values| plain(kind, 1, values));
        prop_assert_eq!(fold(&[&a, &b, &c]), fold(&[&c, &a, &b]));
        prop_assert_eq!(fold(&[&a, &b, &c]), fold(&[&a, &fold(&[&b, &c])]));
        prop_assert_eq!(fold(&[&a, &plain(kind, 0, [0; 4])]), a);
    }

    #[test]
    fn each_plain_kind_has_its_own_rule(kind in plain_kind(), a in counters(), b in counters()) {
        let rule = |a: i64, b: i64| match kind {
            CounterKind::Ior | CounterKind::Conditions | CounterKind::PrimePaths => a | b,
            CounterKind::TimeProfiler => [a, b].into_iter().filter(|&rank| rank != 0).min().unwrap_or(0),
            _ => a + b,
        };
        let expected = plain(kind, 2, std::array::from_fn(|index| rule(a[index], b[index])));
        prop_assert_eq!(fold(&[&plain(kind, 1, a), &plain(kind, 1, b)]), expected);
    }

    #[test]
    fn top_n_is_exact_until_a_33rd_value_and_says_so_after(runs in vec(btree_map(0..48_i64, 1..1000_i64, 0..20), 1..5)) {
        let files: Vec<_> = runs.iter().map(site).collect();
        let (total, pairs) = read_site(&fold(&files.iter().collect::<Vec<_>>()));
        let mut truth = BTreeMap::new();
        runs.iter().flatten().for_each(|(&value, &count)| *truth.entry(value).or_insert(0) += count);
        prop_assert_eq!((total.abs(), total < 0), (truth.values().sum(), truth.len() > 32));
        prop_assert_eq!(pairs.len(), truth.len().min(32));
        prop_assert!(pairs.iter().all(|(value, count)| *count <= truth[value]));
        if total >= 0 {
            prop_assert!(pairs.iter().map(|pair| &pair.0).take(runs.last().unwrap().len()).eq(runs.last().unwrap().keys()), "the newer values lead");
            prop_assert_eq!(BTreeMap::from_iter(pairs), truth);
        }
    }
}

#[test]
fn a_weight_equals_repeating_the_upload() {
    for name in ["gcc-7", "gcc-9", "gcc-10", "gcc-16", "clang-19"] {
        let set = Set::named(name);
        let run = set.runs[0].clone();
        let mut profile = Profile::default();
        profile.add(&set.counts()[0], 4).unwrap();
        let weighted = render(&profile.entries(&set.catalog), &RenderOptions::default());
        assert!(weighted.files == merge(&vec![run; 4], Some(&set.catalog)).files, "{name}");
    }
}

#[test]
fn a_counter_saturates_with_a_warning_instead_of_wrapping() {
    let big = plain(CounterKind::Arcs, 1, [i64::MAX - 1, 1 << 33, 0, 0]);
    let merged = merge(&[vec![big.clone()], vec![big]], None);
    let expected = plain(CounterKind::Arcs, 2, [i64::MAX, 1 << 34, 0, 0]);
    assert_eq!(without_sum_max(&merged.files[0]), expected);
    assert!(merged.warnings.iter().any(|warning| warning.code == WarningCode::CounterSaturated));
}

#[test]
fn a_sum_max_past_32_bits_is_scaled_with_the_hot_fraction() {
    let arcs = |runs, sum_max, count| {
        data(runs, sum_max, |writer| writer.counters(CounterKind::Arcs, 1, [count].into_iter()))
    };
    let merged = merge(&vec![vec![arcs(1, 4_000_000_000, 1)]; 3], None);
    assert_eq!(merged.files, [arcs(3, 4_294_800_000, 3)]);
    assert!(merged.flags.contains(&"--param=hot-bb-count-fraction=3579".into()));
}

#[test]
fn a_position_without_data_yields_to_the_other_side() {
    let real = plain(CounterKind::Arcs, 1, [1, 2, 3, 4]);
    let header = DataFile::parse(real.bytes.clone()).unwrap().header();
    let mut writer = DataWriter::new(header, &Summary::Object { runs: 1, sum_max: 0 });
    writer.absent_function();
    let gap = file("a.gcda", writer.finish());
    for order in [[&gap, &real], [&real, &gap]] {
        assert_eq!(fold(&order), plain(CounterKind::Arcs, 2, [1, 2, 3, 4]));
    }
}
