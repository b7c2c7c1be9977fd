#![no_main]

use arcsum_format::DataFile;
use arcsum_profile::{CarryOptions, Pool, Profile, RenderOptions, render_carried};

// The input is what a bundle's zstd frame holds. Each build in it is carried to the first.
libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let bundle = [&b"ARCSUMB\n\x01"[..], &zstd::bulk::compress(content, -5).unwrap()].concat();
    let Ok(builds) = arcsum_store::read_bundle(&bundle) else { return };
    let (target, mut options) = (&builds[0].catalog, CarryOptions::default());
    (options.infers, options.same_source) = (true, true);
    let mut pool = Pool::new(target, &Profile::default(), options);
    for build in &builds {
        if pool.add(&build.profile.entries(&build.catalog), build.build.clone()).is_err() {
            return;
        }
    }
    pool.report();
    for file in render_carried(&pool.retargeted(), target, &RenderOptions::default()).files {
        DataFile::parse(file.bytes).unwrap();
    }
});
