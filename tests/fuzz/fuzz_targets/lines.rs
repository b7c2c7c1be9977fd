#![no_main]

use arcsum_api::{File, FilePath, Limits};
use arcsum_coverage::*;
use arcsum_profile::{Catalog, Counts, Profile, validate};

mod parts;

// The input is a notes file, a data file, the text of each source, and a patch.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let parts = parts::parts(bytes);
    let part = |number: usize| parts.get(number).copied().unwrap_or_default();
    let [notes, data] = [0, 1].map(|number| [File { path: FilePath::new("a"), bytes: part(number).to_vec().into() }]);
    let Ok((catalog, _)) = Catalog::from_files(&notes) else { return };
    let (mut limits, mut profile) = (Limits::default(), Profile::default());
    limits.counters = 1 << 16;
    let Ok(verdict) = validate(&data, &catalog, &limits, &mut |_| None) else { return };
    let files: Vec<_> = verdict.accepted.into_iter().take(1).map(|file| (file.object, file.data)).collect();
    profile.add(&Counts::new(files.clone()), 1).unwrap();

    let (entries, patch) = (profile.entries(&catalog), Patch::parse(part(3)).ok());
    let source = |path: String| SourceFile { name: path.rsplit('/').next().unwrap().into(), path, text: part(2).into() };
    let sources: Vec<_> = named_sources(&entries, &notes).into_iter().filter(|_| !part(2).is_empty()).map(source).collect();
    let index = LineIndex::new(&catalog, &notes, &sources);
    index.lines_run(&files, &catalog);
    let _ = patch.as_ref().map(|patch| index.lines_of(patch, &mut Vec::new()));
    let mut report = count(&entries, &notes);
    assert!(memory_of_report(&report) <= memory_to_count(&entries, &notes));
    if narrow(&mut report, &sources, &Globs::new(&[], &[]).unwrap(), patch.as_ref()).is_ok() {
        assert_eq!(Format::Lcov.write(&report).lines().filter(|line| *line == "end_of_record").count(), report.files.len());
        Format::Cobertura.write(&report);
    }
});
