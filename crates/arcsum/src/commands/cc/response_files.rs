//! Arguments of the form `@FILE`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// A file may name itself.
const MOST_FILES: usize = 2000;

/// Puts each file's words in its place. As for GCC, one that cannot be read stays an argument.
pub(super) fn expand(words: &[OsString]) -> Vec<OsString> {
    let (mut left, mut expanded, mut files) =
        (Vec::from_iter(words.iter().rev().cloned()), Vec::new(), 0);
    while let Some(word) = left.pop() {
        let path = word.as_bytes().strip_prefix(b"@").filter(|_| files < MOST_FILES);
        match path.and_then(|path| std::fs::read(OsStr::from_bytes(path)).ok()) {
            Some(text) => {
                files += 1;
                left.extend(split(&text).into_iter().rev());
            }
            None => expanded.push(word),
        }
    }
    expanded
}

/// Unlike a shell, GCC has no comments here, and a backslash escapes within any quotes.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'\'' | b'"' if quote.is_none() => quote = Some(byte),
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}
