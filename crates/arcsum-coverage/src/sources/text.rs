//! The lines of a source file.

use arcsum_model::FileCoverage;

fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

pub(crate) fn line_count(text: &[u8]) -> usize {
    let has_open_end = text.last().is_some_and(|&last| last != b'\n');
    memchr::memchr_iter(b'\n', text).count() + usize::from(has_open_end)
}

/// From the line with the number `first`, and without their ends.
pub(crate) fn lines_from(text: &[u8], first: u32) -> impl Iterator<Item = &[u8]> {
    let text = without_byte_order_mark(text);
    let start = match first.checked_sub(2) {
        None => 0,
        Some(before) => {
            memchr::memchr_iter(b'\n', text).nth(before as usize).map_or(text.len(), |end| end + 1)
        }
    };
    let mut rest = &text[start..];
    std::iter::from_fn(move || {
        let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
        rest.split_off(..length).filter(|line| !line.is_empty()).map(<[u8]>::trim_ascii_end)
    })
}

/// Gives a file and its lines the checksums of their text, by which they are found in another
/// report. Indentation and line ends do not count. Reports are stored, so this must not change.
pub fn hash_text(file: &mut FileCoverage, text: &[u8]) {
    let (mut whole, mut with_code) = (0_u32, file.lines.iter_mut().peekable());
    for (line, number) in lines_from(text, 1).map(<[u8]>::trim_ascii_start).zip(1..=u32::MAX) {
        let hash = if line.is_empty() { 0 } else { crc32fast::hash(line) };
        whole = (whole.rotate_left(5) ^ hash).wrapping_add(1).wrapping_mul(0x9e37_79b1);
        while let Some(counted) = with_code.next_if(|counted| counted.line <= number) {
            let has_words = line.iter().any(u8::is_ascii_alphanumeric);
            counted.text_hash = Some(if has_words { hash.max(1) } else { 0 });
        }
    }
    file.text_hash = Some(whole);
}
