//! Tells, from an executable's file, whether its counters are of a kind that cannot be read.

use memchr::memmem;
use object::{Object, ObjectSection};

use crate::descriptors::dialect_of;

/// Such as "was compiled by GCC 8.5". `None` if it can be read, or has no counters.
pub fn unreadable_runtime(executable: &[u8]) -> Option<String> {
    let has = |text: &[u8]| memmem::find(executable, text).is_some();
    let file = object::File::parse(executable).ok().filter(|_| has(b"\0GCOV_PREFIX_STRIP\0"))?;
    if !file.is_64() {
        return Some("is a 32-bit program".into());
    }
    // Only GCC's runtime has this variable, and only a runtime has the message.
    if !has(b"\0GCOV_ERROR_FILE\0") && has(b"\0profiling: %s: cannot open") {
        return Some("was compiled by clang".into());
    }
    let data = file.section_by_name(".data")?.data().ok()?;
    let words: Vec<_> = data.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
    // A descriptor's pointer to the next is null until the program starts, and a stamp follows.
    let descriptors = words.windows(3).filter(|words| words[1] == 0 && words[2] != 0);
    let dialects: Vec<_> = descriptors
        .filter_map(|words| dialect_of(words[0]))
        .filter(|dialect| dialect.version.word() as u8 == b'*')
        .collect();
    let unknown = dialects
        .first()
        .filter(|_| dialects.iter().all(|dialect| dialect.kinds_in_memory().is_none()));
    unknown.map(|dialect| format!("was compiled by {dialect}"))
}
