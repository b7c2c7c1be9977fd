//! The lines of a source file.

use arcsum_model::FileCoverage;

fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

pub(crate) fn line_count(text: &[u8]) -> usize {
    let has_open_end = text.last().is_some_and(|&last| last != b'\n');
    memchr::memchr_iter(b'\n', text).count() + usize::from(has_open_end)
}

/// The text from its first line, and again from each `step` lines later.
pub(crate) fn every_nth_line(text: &[u8], step: usize) -> Vec<&[u8]> {
    let later =
        memchr::memchr_iter(b'\n', text).skip(step - 1).step_by(step).map(|end| &text[end + 1..]);
    std::iter::once(text).chain(later).collect()
}

/// Without their ends.
pub(crate) fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = without_byte_order_mark(text);
    std::iter::from_fn(move || {
        let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
        rest.split_off(..length).filter(|line| !line.is_empty()).map(<[u8]>::trim_ascii_end)
    })
}

/// Gives a file and its lines the checksums of their text, by which they are found in another
/// report. Indentation and line ends do not count. Reports are stored, so this must not change.
pub fn hash_text(file: &mut FileCoverage, text: &[u8]) {
    let (mut whole, mut with_code) = (0_u32, file.lines.iter_mut().peekable());
    for (line, number) in lines_of(text).map(<[u8]>::trim_ascii_start).zip(1..=u32::MAX) {
        let hash = if line.is_empty() { 0 } else { crc32fast::hash(line) };
        whole = (whole.rotate_left(5) ^ hash).wrapping_add(1).wrapping_mul(0x9e37_79b1);
        while let Some(counted) = with_code.next_if(|counted| counted.line <= number) {
            let has_words = line.iter().any(u8::is_ascii_alphanumeric);
            counted.text_hash = Some(if has_words { hash.max(1) } else { 0 });
        }
    }
    file.text_hash = Some(whole);
}
