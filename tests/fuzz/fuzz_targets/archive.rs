#![no_main]

use arcsum_api::{FilePath, Limits, ObjectPath, Unpacker, Wanted};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut limits = Limits::default();
    (limits.unpacked_bytes, limits.files) = (8 << 20, 1000);
    let mut reserve = |_| Ok(());
    let unpacker = Unpacker::new(Wanted::Profile, &limits, &mut reserve);
    let Ok(found) = unpacker.unpack(bytes.to_vec().into(), &FilePath::new("body")) else { return };
    let size: usize = found.files.iter().map(|file| file.bytes.len()).sum();
    assert!(found.files.len() <= 1000 && size <= bytes.len() + (8 << 20));
    for path in found.files.iter().filter_map(|file| ObjectPath::of(&file.path).ok()) {
        let name = path.data_file();
        assert!(name.as_bytes().split(|&byte| byte == b'/').all(|part| !matches!(part, b"" | b"..")));
    }
});
