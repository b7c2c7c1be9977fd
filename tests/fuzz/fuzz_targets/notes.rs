#![no_main]

use arcsum_api::{File, FilePath};
use arcsum_profile::{Catalog, Profile};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = File { path: FilePath::new("a.gcno"), bytes: bytes.to_vec().into() };
    if let Ok((catalog, _)) = Catalog::from_files(&[file]) {
        let profile = Profile::default();
        let report = arcsum_profile::check(&profile.entries(&catalog), &catalog).unwrap();
        assert_eq!(report.functions.len(), arcsum_profile::functions(&profile.entries(&catalog), usize::MAX).len());
    }
});
