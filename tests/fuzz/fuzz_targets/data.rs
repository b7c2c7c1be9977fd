#![no_main]

use arcsum_format::DataFile;

// Whatever parses is written in a form that parses again, and is then stable.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(data) = DataFile::parse(bytes.to_vec().into())
        && data.claimed_counters() < 1 << 16
    {
        let written = data.to_bytes();
        assert!(DataFile::parse(written.clone().into()).unwrap().to_bytes() == written);
    }
});
