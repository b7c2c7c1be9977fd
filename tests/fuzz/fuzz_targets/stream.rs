#![no_main]

use arcsum_format::{DataFile, split_stream};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for entry in split_stream(&bytes.to_vec().into()) {
        match entry {
            Ok(entry) => assert!(DataFile::parse(entry.data).is_ok()),
            Err(error) => assert!(error.offset <= bytes.len()),
        }
    }
});
