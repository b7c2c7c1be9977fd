//! What is written reads back the same, in every dialect.
#![allow(clippy::unwrap_used)]

use arcsum_format::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

type Site = (i64, Vec<(i64, i64)>);

fn dialect() -> impl Strategy<Value = Dialect> {
    let words = [*b"A93*", *b"B04*", *b"B14*", *b"B22*", *b"B62*"];
    (prop::sample::select(words.to_vec()), any::<bool>()).prop_map(|(word, big)| Dialect {
        version: Version::from_word(u32::from_be_bytes(word)).unwrap(),
        order: if big { ByteOrder::Big } else { ByteOrder::Little },
        producer: Producer::Gcc,
    })
}

fn function() -> impl Strategy<Value = Option<([u32; 3], Vec<i64>, Vec<Site>)>> {
    let arcs = prop_oneof![vec(any::<i64>(), 0..6), vec(Just(0), 0..6)];
    prop::option::weighted(
        0.9,
        (any::<[u32; 3]>(), arcs, vec((any::<i64>(), vec(any::<(i64, i64)>(), 4..33)), 0..3)),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn written_data_reads_back(dialect in dialect(), stamp: u32, runs: u32, sum_max: u32, functions in vec(function(), 1..5)) {
        let header = Header { dialect, stamp, checksum: 0 };
        let summary = Summary::Object { runs, sum_max };
        let id = |[ident, lineno_checksum, cfg_checksum]: [u32; 3]| FunctionId { ident, lineno_checksum, cfg_checksum };
        let mut writer = DataWriter::new(header, &summary);
        for function in &functions {
            let Some((words, arcs, sites)) = function else {
                writer.absent_function();
                continue;
            };
            writer.function(id(*words), &[]);
            writer.counters(CounterKind::Arcs, arcs.len() as u32, arcs.iter().copied());
            writer.sites(CounterKind::TopN, sites.iter().map(|(total, pairs)| (*total, pairs.iter().copied())));
        }
        let bytes = writer.finish();

        let file = DataFile::parse(bytes.clone().into()).unwrap();
        prop_assert_eq!((file.header(), file.summary(), file.functions().len()), (header, &summary, functions.len()));
        let slots = match dialect.site_layout() {
            SiteLayout::Single => 1,
            SiteLayout::FourSlots => 4,
            SiteLayout::List => 32,
        };
        for (read, written) in file.functions().zip(&functions) {
            prop_assert_eq!(read.map(|f| f.id()), written.as_ref().map(|f| id(f.0)));
            let Some((read, (_, arcs, sites))) = read.zip(written.as_ref()) else { continue };
            let record = read.arcs().unwrap();
            let counters: Vec<_> = record.stored().chain(std::iter::repeat(0)).take(record.size() as usize).collect();
            prop_assert_eq!(&counters, arcs);
            let read_sites: Vec<Site> = read.records().nth(1).unwrap().sites().map(|s| (s.total(), s.pairs().collect())).collect();
            let expected: Vec<Site> = sites.iter().map(|(total, pairs)| (*total, pairs.iter().copied().take(slots).collect())).collect();
            prop_assert_eq!(read_sites, expected);
        }
        prop_assert_eq!(file.to_bytes(), bytes);
    }
}
