//! Damage is refused with its place and cause, and never read as zeros.

use arcsum_format::DataFile;
use arcsum_model::{Code, Limits, WarningCode};
use arcsum_profile::{
    Catalog, LocalMerge, LocalUpload, ValidUpload, functions, parse_notes, plan_registration,
    validate,
};

use crate::support::{Set, catalog_of, file, fixtures, merge, read_file, read_files, validated};

fn common(set: &Set) -> Vec<u8> {
    set.runs[1].last().unwrap().bytes.to_vec()
}

/// The catalog of one notes file, or the detail of its refusal.
fn register(notes: &[u8]) -> Result<Catalog, String> {
    catalog_of(&[file("common.gcno", notes)]).map_err(|problem| problem.files[0].detail.clone())
}

fn find(bytes: &[u8], word: u32) -> usize {
    bytes.windows(4).position(|window| window == word.to_le_bytes()).unwrap()
}

fn patched(bytes: &[u8], at: usize, word: u32) -> Vec<u8> {
    [&bytes[..at], &word.to_le_bytes(), &bytes[at + 4..]].concat()
}

fn summary_of_clang(bytes: &[u8]) -> usize {
    let is_summary = |word: &[u8]| matches!(word, [0, 0, 0, 0xa1 | 0xa3]);
    4 * bytes.chunks(4).rposition(is_summary).unwrap()
}

#[track_caller]
fn assert_refused(set: &Set, bytes: &[u8], code: Code, phrases: &[&str]) {
    let problem = set.refusal("x/common.gcda", bytes).expect("accepted");
    assert_eq!((problem.code, problem.path.as_str()), (code, "x/common.gcda"), "{problem:?}");
    assert!(phrases.iter().all(|phrase| problem.detail.contains(phrase)), "{problem:?}");
}

#[test]
fn every_truncation_of_every_producer_is_refused() {
    for set in Set::all() {
        let (path, bytes) = (set.runs[1].last().unwrap().path.to_string(), common(&set));
        assert_eq!(set.refusal(&path, &bytes), None);
        // clang's file without its summary and ending is what a kernel writes, and so is valid.
        let as_a_kernels = set.name.starts_with("clang").then(|| summary_of_clang(&bytes));
        for length in (0..bytes.len()).filter(|&length| Some(length) != as_a_kernels) {
            let problem = set.refusal(&path, &bytes[..length]);
            let problem = problem.unwrap_or_else(|| panic!("{} at {length}", set.name));
            let code = if length == 0 { Code::Empty } else { Code::Malformed };
            assert_eq!(problem.code, code, "{} {problem:?}", set.name);
            assert!(problem.detail.contains("offset"), "{problem:?}");
        }
    }
}

#[test]
fn a_stream_cut_anywhere_but_between_its_files_is_refused() {
    let dir = fixtures().join("embedded");
    let catalog = catalog_of(&read_files(&dir.join("notes"))).unwrap();
    let stream = std::fs::read(dir.join("two-boots.gcfn")).unwrap();
    let is_accepted =
        |&length: &usize| validated(&[file("s", &stream[..length])], &catalog).refused.is_empty();
    let accepted: Vec<_> = (0..=stream.len()).filter(is_accepted).collect();
    assert_eq!(accepted, [stream.len() / 2, stream.len()]);
}

#[test]
fn inserted_bytes_are_refused() {
    for name in ["gcc-8", "gcc-11", "gcc-15", "clang-19"] {
        let set = Set::named(name);
        let bytes = common(&set);
        // Within the last record, zeros pushed past the end look like the runtime's own leftovers.
        for at in 0..bytes.len() - 64 {
            for extra in [&[0xaa][..], &[0; 4], b"\r\n", &[0; 8]] {
                let longer = [&bytes[..at], extra, &bytes[at..]].concat();
                assert!(set.refusal("common.gcda", &longer).is_some(), "{name}: {extra:?} at {at}");
            }
        }
    }
}

#[test]
fn bytes_inserted_into_the_last_record_are_refused_unless_they_are_whole_words() {
    for set in Set::all() {
        let (path, bytes) = (set.runs[1].last().unwrap().path.to_string(), common(&set));
        for at in bytes.len() - 64..bytes.len() {
            for extra in [&[0][..], b"\r", b"\r\n", &[7; 3]] {
                let longer = [&bytes[..at], extra, &bytes[at..]].concat();
                assert!(set.refusal(&path, &longer).is_some(), "{}: {extra:?} at {at}", set.name);
            }
        }
        assert_eq!(set.refusal(&path, &[&bytes[..], b"\n"].concat()), None);
    }
}

#[test]
fn a_tail_of_zeros_is_not_a_terminator() {
    for name in ["gcc-9", "gcc-11", "gcc-12"] {
        let set = Set::named(name);
        let mut bytes = common(&set);
        let last_function =
            bytes.chunks(4).rposition(|word| word == 0x0100_0000_u32.to_le_bytes()).unwrap();
        bytes[4 * last_function..].fill(0);
        assert_refused(&set, &bytes, Code::Malformed, &["offset"]);
    }
}

#[test]
fn leftovers_after_the_terminator_are_ignored() {
    let set = Set::named("gcc-12");
    let bytes = [common(&set), b"older and longer".to_vec()].concat();
    assert_eq!(set.refusal("common.gcda", &bytes), None);
}

#[test]
fn other_kinds_of_file_are_named() {
    let set = Set::named("gcc-12");
    let cases: [(&[u8], _); 3] = [
        (&set.notes[2].bytes, ["found a notes file", "arcsum register"]),
        (b"\x81rforpl\xff\x08\0\0\0\0\0\0\0", ["LLVM", "llvm-profdata"]),
        (b"\n<!DOCTYPE html><title>502</title>", ["offset 0", "HTML"]),
    ];
    for (bytes, phrases) in cases {
        assert_refused(&set, bytes, Code::Malformed, &phrases);
    }
    assert!(register(&common(&set)).unwrap_err().contains("arcsum push"));
}

#[test]
fn a_new_version_word_over_an_old_layout_is_named() {
    let old = Set::named("gcc-11");
    let word = u32::from_be_bytes(*b"B22*");
    let (data, phrases) = (patched(&common(&old), 4, word), ["offset 12", "GCC 12.2", "GCC 11"]);
    assert_refused(&Set::named("gcc-12"), &data, Code::Malformed, &phrases);
    assert!(register(&patched(&old.notes[0].bytes, 4, word)).is_err());
}

#[test]
fn an_old_version_word_over_a_new_layout_is_named() {
    let set = Set::named("gcc-12");
    for (word, version) in [(b"408*", "GCC 4.8"), (b"A93*", "GCC 9.3"), (b"B14*", "GCC 11.4")] {
        let word = u32::from_be_bytes(*word);
        let phrases = [version, "GCC 12 or newer"];
        assert_refused(&set, &patched(&common(&set), 4, word), Code::Malformed, &phrases);
        let detail = register(&patched(&set.notes[0].bytes, 4, word)).unwrap_err();
        assert!(phrases.iter().all(|phrase| detail.contains(phrase)), "{detail}");
    }
}

#[test]
fn each_mismatch_names_the_function_and_both_values() {
    let set = Set::named("gcc-12");
    let bytes = common(&set);
    let function = find(&bytes[32..], 0x0100_0000) + 32;
    let name = "never_called";
    let newer = common(&Set::named("gcc-13"));
    assert_refused(&set, &newer, Code::VersionMismatch, &["expected GCC 12.", "found GCC 13."]);
    for (at, word, code, phrases) in [
        (8, 7, Code::StampMismatch, &["common.gcno", "found 0x00000007"][..]),
        (12, 7, Code::Malformed, &["header checksum"]),
        (function + 8, 7, Code::IdentMismatch, &[name]),
        (function + 12, 7, Code::LinenoChecksumMismatch, &[name, "found 0x00000007"]),
        (function + 16, 7, Code::CfgChecksumMismatch, &[name, "found 0x00000007"]),
        (function + 24, -800_i32 as u32, Code::CounterMismatch, &[name, "found 100"]),
    ] {
        assert_refused(&set, &patched(&bytes, at, word), code, phrases);
    }
}

#[test]
fn a_pair_count_cannot_overrun_its_record() {
    let set = Set::named("gcc-12");
    let bytes = common(&set);
    let mut records = (0..bytes.len() - 8)
        .step_by(4)
        .filter(|&at| bytes[at..at + 4] == 0x01a7_0000_u32.to_le_bytes());
    let record = records.find(|&at| bytes[at + 4] != 0 || bytes[at + 5] != 0).unwrap();
    let offset = format!("offset {}", record + 16);
    let overrun = patched(&bytes, record + 16, 31);
    assert_refused(&set, &overrun, Code::Malformed, &[&offset, "claims 31 pairs"]);
}

#[test]
fn an_unknown_counter_kind_is_refused_by_name() {
    for (name, tag, phrase) in
        [("gcc-16", 0x01b5_0000, "counter kind 10"), ("gcc-9", 0x01b1_0000, "indirect-call top-N")]
    {
        let set = Set::named(name);
        let bytes = common(&set);
        let unknown = patched(&bytes, find(&bytes, 0x01af_0000), tag);
        assert_refused(&set, &unknown, Code::UnknownCounterKind, &[phrase]);
    }
}

#[test]
fn a_newer_gcc_is_read_with_a_warning() {
    let set = Set::named("gcc-16");
    let word = u32::from_be_bytes(*b"B81*");
    let (catalog, warnings) =
        Catalog::from_files(&[file("common.gcno", patched(&set.notes[2].bytes, 4, word))]).unwrap();
    let validation = validated(&[file("common.gcda", patched(&common(&set), 4, word))], &catalog);
    assert_eq!((validation.accepted.len(), &validation.warnings), (1, &warnings));
    assert!(
        warnings[0].code == WarningCode::NewerCompiler && warnings[0].detail.contains("GCC 18.1")
    );
}

#[test]
fn a_few_bytes_cannot_claim_too_many_counters() {
    let set = Set::named("gcc-12");
    let bytes = common(&set);
    let greedy = patched(&bytes, find(&bytes, 0x01ad_0000) + 4, i32::MIN as u32);
    assert!(DataFile::parse(greedy.clone().into()).unwrap().claimed_counters() > 1 << 28);
    let problem =
        validate(&[file("common.gcda", greedy)], &set.catalog, &Limits::default(), &mut |_| None)
            .unwrap_err();
    assert_eq!(problem.code, Code::LimitExceeded);
}

#[test]
fn records_cannot_be_piled_up_beyond_what_a_compiler_writes() {
    let set = Set::named("gcc-12");
    let gaps =
        |count| [&common(&set)[..32], &[0, 0, 0, 1, 0, 0, 0, 0].repeat(count), &[0; 4]].concat();
    assert_refused(&set, &gaps(9), Code::CounterMismatch, &["expected 5 functions"]);
    assert_refused(&set, &gaps(2 << 20), Code::Malformed, &["so many functions"]);

    let set = Set::named("gcc-8");
    let bytes = common(&set);
    let functions = 20 + 4 * usize::from(bytes[16]);
    let summaries =
        [&bytes[..12], &bytes[12..functions].repeat(5000), &bytes[functions..]].concat();
    assert_refused(&set, &summaries, Code::Malformed, &["so many program summaries"]);
}

#[test]
fn no_single_byte_change_to_notes_or_data_panics() {
    let set = Set::named("gcc-15");
    let (notes, data) = (set.notes[2].bytes.to_vec(), common(&set));
    let mut survivors = 0;
    for at in 0..notes.len() + data.len() {
        for flip in [0x01, 0x80] {
            let mut both = [notes.clone(), data.clone()].concat();
            both[at] ^= flip;
            let (notes, data) = both.split_at(notes.len());
            let Ok(catalog) = register(notes) else { continue };
            let mut merge = LocalMerge::new(Some(&catalog));
            let upload =
                || LocalUpload::read(&[file("common.gcda", data)], Some(&catalog)).unwrap();
            if merge.add(upload()).and_then(|_| merge.add(upload())).is_ok() {
                survivors += functions(&merge.entries(), usize::MAX).len().min(1);
            }
        }
    }
    assert!(survivors > 100, "changes to counters and line tables should get as far as merging");
}

#[test]
fn a_kernel_built_with_clang_counts_one_run() {
    for name in ["clang-14", "clang-22"] {
        let set = Set::named(name);
        let as_a_kernels = set.runs[0]
            .iter()
            .map(|real| file(&real.path.to_string(), &real.bytes[..summary_of_clang(&real.bytes)]));
        let merged = merge(&[as_a_kernels.collect()], Some(&set.catalog));
        assert!(merged.files == set.runs[0], "{name}");
    }
}

#[test]
fn an_old_compiler_is_named_as_too_old() {
    let summary = |tag| [&[tag, 9][..], &[0; 9]].concat();
    let function = [0x0100_0000, 2, 3, 4, 0x01a1_0000, 2, 1, 0];
    for (version, name) in [(*b"404*", "GCC 4.4"), (*b"304*", "GCC 3.4")] {
        let header = [0x6763_6461, u32::from_be_bytes(version), 7];
        let words =
            [&header[..], &function, &summary(0xa100_0000), &summary(0xa300_0000), &[0]].concat();
        let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        assert_refused(&Set::named("gcc-12"), &bytes, Code::VersionMismatch, &[name, "too old"]);
    }
}

#[test]
fn notes_cut_anywhere_are_refused_or_can_be_completed() {
    for name in ["gcc-7", "gcc-9", "gcc-12", "gcc-16"] {
        let set = Set::named(name);
        let (whole, data) = (&set.notes[2], common(&set));
        let notes = arcsum_format::Notes::parse(&whole.bytes).unwrap();
        let mut unseen = 0;
        for length in 1..whole.bytes.len() {
            let Ok(catalog) = register(&whole.bytes[..length]) else { continue };
            unseen += 1;
            let cut = catalog.iter().next().unwrap().2.notes();
            for (function, real) in cut.functions.iter().zip(&notes.functions) {
                assert_eq!(function.arcs, real.arcs, "{name}: a cut graph was taken, at {length}");
            }
            for problem in validated(&[file("common.gcda", &data[..])], &catalog).refused {
                let blames_notes = problem.detail.contains("registered cut short");
                assert!(blames_notes, "{name} at {length}: {problem:?}");
            }
            let (again, _) = parse_notes(std::slice::from_ref(whole)).unwrap();
            assert_eq!(plan_registration(&catalog, &again, false).unwrap().completed.len(), 1);
        }
        assert!(
            unseen >= notes.functions.len(),
            "{name}: a cut between two functions leaves no trace"
        );
    }
}

#[test]
fn whatever_is_admitted_merges() {
    let set = Set::named("gcc-12");
    let slots = [1, 2, 3].map(|number| {
        let path = fixtures().join(format!("cases/slots-{number}.gcda"));
        vec![file("a.gcda", read_file(&path).bytes)]
    });
    for catalog in [Some(&set.catalog), None] {
        for order in [[0, 1, 2], [1, 0, 2], [2, 1, 0], [2, 0, 1]] {
            let mut admitted = Vec::new();
            for run in order.map(|index| &slots[index]) {
                let mut merge = LocalMerge::new(catalog);
                let mut add = |run: &Vec<_>| merge.add(LocalUpload::read(run, catalog).unwrap());
                admitted.iter().for_each(|earlier| drop(add(earlier).unwrap()));
                match add(run) {
                    Ok(_) => admitted.push(run.clone()),
                    Err(problem) => assert_eq!(problem.code, Code::UploadRefused),
                }
            }
            assert_eq!(admitted.len(), 1, "{order:?}");
        }
    }
}

#[test]
fn a_refused_stream_fixes_no_shape() {
    let (set, mut stream) = (Set::named("gcc-12"), Vec::new());
    let bytes = common(&set);
    let with_another_site = patched(&bytes, find(&bytes, 0x01ad_0000) + 4, -8_i32 as u32);
    for data in [with_another_site, bytes] {
        stream.extend([b"nfcg", &data[4..8], b"\x07\0\0\0a.gcda\0", &data].concat());
    }
    let accepted = validated(&[file("s", stream)], &set.catalog).accepted;
    let claimed = ValidUpload::new(accepted).claim_shapes(|_| None, &set.catalog);
    assert_eq!((claimed.refused.len(), claimed.shapes), (1, vec![]));
}
