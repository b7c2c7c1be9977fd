#![no_main]

use std::sync::Arc;

use arcsum_api::{File, FilePath, Limits};
use arcsum_coverage::LineIndex;
use arcsum_profile::{Catalog, Counts, Profile, RenderOptions, render, v3, validate};
use bincode::Options;
use bytes::Bytes;

mod parts;

fn damaged(mut bytes: Vec<u8>, mask: &[u8]) -> Bytes {
    bytes.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
    bytes.into()
}

// The input is a notes file, a data file, and the bits to flip in the stored counts and in the stored layout.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let parts = parts::parts(bytes);
    let part = |number: usize| parts.get(number).copied().unwrap_or_default();
    let [notes, data] = [0, 1].map(|number| [File { path: FilePath::new("a"), bytes: part(number).to_vec().into() }]);
    let Ok((catalog, _)) = Catalog::from_files(&notes) else { return };
    let mut limits = Limits::default();
    limits.counters = 1 << 16;
    let Some(file) = validate(&data, &catalog, &limits, &mut |_| None).ok().and_then(|mut verdict| verdict.accepted.pop()) else { return };
    let sent = Counts::new([(file.object, file.data)]);

    let codec = bincode::options().with_limit(1 << 20);
    let content = damaged(codec.serialize(&sent.to_v3()).unwrap(), part(2));
    let layout = damaged(codec.serialize(&v3::Layout::of(&sent.files()[0].layout())).unwrap(), part(3));
    let read = || {
        let layout = Arc::new(codec.deserialize::<v3::Layout>(&layout).ok()?.read()?);
        Counts::from_v3(codec.deserialize(&content).ok()?, &content, [(file.object, layout)].into_iter())
    };
    let twice = |counts: &Counts| {
        let mut profile = Profile::default();
        profile.add(counts, 1).and_then(|()| profile.add(counts, 3)).ok()?;
        Some(render(&profile.entries(&catalog), &RenderOptions::default()).files)
    };
    let stored = read();
    let files = stored.as_ref().and_then(twice);
    if part(2).iter().chain(part(3)).all(|&mask| mask == 0) {
        assert!(files.is_some() && files == twice(&sent));
    }
    if let Some(stored) = stored {
        stored.has_grown_from(&sent);
        sent.has_grown_from(&stored);
        LineIndex::new(&catalog, &notes, &[]).lines_of_counts(&stored, &catalog);
        let mut profile = Profile::default();
        let _ = profile.add(&sent, 1).and_then(|()| profile.add(&stored, 1));
    }
});
