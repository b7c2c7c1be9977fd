#![no_main]

use arcsum_api::{File, FilePath, Limits};
use arcsum_format::DataFile;
use arcsum_profile::*;

mod parts;

// The input is a notes file and then data files, which go through all that the daemon does.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut files = parts::parts(bytes).into_iter().map(|part| [File { path: FilePath::new("a"), bytes: part.to_vec().into() }]);
    let Some(Ok((catalog, _))) = files.next().map(|notes| Catalog::from_files(&notes)) else { return };
    let mut limits = Limits::default();
    limits.counters = 1 << 16;
    let (mut profile, mut claims, mut by_path) = (Profile::default(), ShapeClaims::default(), LocalMerge::new(None));
    let mut milestones = Vec::new();
    for (upload, weight) in files.zip([1, 1, 3, u64::MAX]) {
        let Ok(verdict) = validate(&upload, &catalog, &limits, &mut |_| None) else { return };
        let _ = by_path.add(LocalUpload::read(&upload, None).unwrap());
        let admitted = verdict.accepted.into_iter().filter(|file| claims.admit(file, None, &catalog).is_ok());
        let counts = Counts::new(admitted.map(|file| (file.object, file.data)));
        // What was admitted always merges, or a journal could not be replayed.
        profile.add(&counts, weight).unwrap();
        assert_ne!(counts.has_grown_from(&counts), Some(false));
        milestones.push(profile.milestone());
    }
    let entries = profile.entries(&catalog);
    assert!(profile.is_sound() && functions(&entries, usize::MAX).len() <= bytes.len());
    assert!(profile.overlaps(milestones.iter()).iter().chain([&diff(&entries, &entries, 5).overlap]).all(|o| (0.0..=1.0).contains(o)));
    let carried = retarget(&entries, &catalog, |_| None, false).unwrap().profile;
    for entries in [entries, carried.entries(&catalog)] {
        for file in render(&entries, &RenderOptions::default()).files {
            DataFile::parse(file.bytes).unwrap();
        }
    }
});
