//! Merging single runs gives what each compiler's own runtime accumulated.

use std::collections::BTreeSet;

use arcsum_format::{CounterKind, DataFile, Summary};
use arcsum_model::File;
use arcsum_profile::{LocalMerge, LocalUpload};

use crate::support::{Set, catalog_of, fixtures, merge, read_file, read_files};

fn parse(file: &File) -> DataFile {
    DataFile::parse(file.bytes.clone()).unwrap()
}

#[test]
fn every_real_file_is_written_back_as_it_came() {
    for set in Set::all() {
        for file in set.runs.iter().flatten().chain(&set.expected) {
            let data = parse(file);
            assert!(data.to_bytes() == file.bytes[..data.end()], "{} {}", set.name, file.path);
        }
    }
}

#[test]
fn merges_equal_the_runtime_with_and_without_notes() {
    for set in Set::all() {
        for catalog in [Some(&set.catalog), None] {
            let merged = merge(&set.runs, catalog);
            assert_eq!(merged.files.len(), set.expected.len(), "{}", set.name);
            assert!(!merged.flags.contains(&"-fprofile-correction".into()), "{}", set.name);
            for (ours, runtimes) in merged.files.iter().zip(&set.expected) {
                assert_eq!(ours.path, runtimes.path, "{}", set.name);
                assert!(ours.bytes == with_true_runs(runtimes, &set), "{} {}", set.name, ours.path);
            }
        }
    }
}

/// What a runtime accumulated. clang undercounts runs, so that one word is put right.
fn with_true_runs(accumulated: &File, set: &Set) -> Vec<u8> {
    let data = parse(accumulated);
    let mut bytes = accumulated.bytes[..data.end()].to_vec();
    if let Summary::Clang { .. } = data.summary() {
        let runs = set.runs.iter().flatten().filter(|file| file.path == accumulated.path).count();
        let at = bytes.len() - if set.name == "clang-22" { 16 } else { 12 };
        bytes[at..at + 4].copy_from_slice(&(runs as u32).to_le_bytes());
    }
    bytes
}

#[test]
fn the_fixtures_use_every_kind_and_evict_values() {
    let mut kinds = BTreeSet::new();
    for set in Set::all() {
        let mut evicted = false;
        for data in set.expected.iter().map(parse) {
            for record in data.functions().flatten().flat_map(|function| function.records()) {
                kinds.extend((!record.is_zero()).then_some(record.kind()));
                evicted |=
                    record.kind().tracks_values() && record.sites().any(|site| site.total() < 0);
            }
        }
        let number = set.name.strip_prefix("gcc-").and_then(|number| number.parse::<u32>().ok());
        assert!(evicted || number.is_none_or(|number| number < 10), "{}", set.name);
    }
    assert_eq!(Vec::from_iter(kinds), CounterKind::ALL);
}

#[test]
fn runs_and_run_max_are_kept_for_each_object() {
    let set = Set::named("gcc-12");
    let mut merge = LocalMerge::new(Some(&set.catalog));
    for run in &set.runs {
        merge.add(LocalUpload::read(run, Some(&set.catalog)).unwrap()).unwrap();
    }
    let totals: Vec<_> = merge.entries().iter().map(|entry| entry.total.unwrap()).collect();
    assert_eq!(
        (merge.runs(), totals.iter().map(|total| total.runs()).collect()),
        (7, vec![5, 2, 7])
    );
    let sum_max = |run: &Vec<File>| match parse(&run[1]).summary() {
        Summary::Object { sum_max, .. } => u64::from(*sum_max),
        other => panic!("{other:?}"),
    };
    assert_eq!(totals[2].run_max(), set.runs.iter().map(sum_max).max().unwrap());
}

#[test]
fn embedded_dumps_and_streams_get_the_summary_of_a_hosted_run() {
    let dir = fixtures().join("embedded");
    let catalog = catalog_of(&read_files(&dir.join("notes"))).unwrap();
    let read = |name: &str| vec![read_file(&dir.join(name))];
    let hosted = &read_files(&dir.join("expected"))[0].bytes;
    for runs in [vec![read("two-boots.gcfn")], vec![read("common.gcda"), read("common.gcda")]] {
        let ours = &merge(&runs, Some(&catalog)).files[0].bytes;
        assert_eq!((&ours[..8], &ours[12..]), (&hosted[..8], &hosted[12..]));
    }
}

/// No kernel is built here: the file is a real one, less what the kernel does not write.
fn as_the_kernel_writes(real: &File) -> File {
    let data = parse(real);
    let dialect = data.header().dialect;
    let unit = if dialect.has_header_checksum() { 1 } else { 4 };
    let mut words = vec![0x6763_6461, dialect.version.word(), data.header().stamp];
    words.extend(dialect.has_header_checksum().then_some(0));
    for function in data.functions().flatten() {
        let (id, arcs) = (function.id(), function.arcs().unwrap());
        words.extend([0x0100_0000, 12 / unit, id.ident, id.lineno_checksum, id.cfg_checksum]);
        words.extend([0x01a1_0000, arcs.size() * 8 / unit]);
        let counters = arcs.stored().chain(std::iter::repeat(0)).take(arcs.size() as usize);
        words.extend(counters.flat_map(|count| [count as u32, (count >> 32) as u32]));
    }
    File {
        path: real.path.clone(),
        bytes: words.iter().flat_map(|word| word.to_le_bytes()).collect(),
    }
}

#[test]
fn kernel_files_count_one_run_and_come_back_as_the_runtime_would_write_them() {
    for name in ["gcc-12-deltas", "gcc-8-deltas"] {
        let set = Set::named(name);
        let from_kernel: Vec<_> = set.runs[0].iter().map(as_the_kernel_writes).collect();
        let merged = merge(std::slice::from_ref(&from_kernel), Some(&set.catalog));
        for (ours, real) in merged.files.iter().zip(&set.runs[0]) {
            let mut expected = real.bytes.to_vec();
            if name == "gcc-8-deltas" {
                // The program checksum cannot be known without the program.
                expected[20..24].fill(0);
            }
            assert!(ours.bytes == expected, "{name} {}", ours.path);
        }
        let whole = &from_kernel[0].bytes;
        assert!(
            (0..whole.len()).all(|length| set.refusal("common.gcda", &whole[..length]).is_some())
        );
    }
}
