#![no_main]

use arcsum_live::Ledger;
use arcsum_live::fuzzing::snapshot_of;

mod parts;

// The input is a process's memory at several readings.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut readings = parts::parts(bytes).into_iter().take(4).filter_map(snapshot_of);
    let (last, mut ledger) = (readings.next_back(), Ledger::default());
    let mut news: Vec<_> = readings.filter_map(|reading| ledger.update(reading, Vec::new())).collect();
    news.push(ledger.close(last, Vec::new()));
    assert!(news.iter().flat_map(|news| &news.files).all(|file| file.name.ends_with(b".gcda")));
});
