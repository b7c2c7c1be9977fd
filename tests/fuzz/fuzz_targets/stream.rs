#![no_main]

use arcsum_format::{DataFile, split_stream};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match split_stream(&bytes.to_vec().into()) {
        Ok(entries) => assert!(entries.into_iter().all(|entry| DataFile::parse(entry.data).is_ok())),
        Err(error) => assert!(error.offset <= bytes.len()),
    }
});
