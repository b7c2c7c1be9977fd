//! Adds the bundle to a dependency file, so that a new profile rebuilds.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use arcsum_api::failed_at;

use crate::Result;
use crate::output::files::replace_file;

/// As GCC writes a path for make.
fn escaped(path: &Path) -> Vec<u8> {
    let mut text = Vec::new();
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b' ' | b'\t' | b'#' | b':' => text.push(b'\\'),
            b'$' => text.push(b'$'),
            _ => {}
        }
        text.push(byte);
    }
    text
}

/// With `is_phony`, as for `-MP`, make goes on when the bundle is gone.
pub(super) fn add_dependency(file: &Path, bundle: &Path, is_phony: bool) -> Result<()> {
    // It may be the standard output.
    if !file.is_file() || file.starts_with("/dev") {
        return Ok(());
    }
    let (rules, bundle) = (fs::read(file).map_err(failed_at("read", file))?, escaped(bundle));
    let ends_rule = |&end: &usize| rules[end] == b'\n' && !rules[..end].ends_with(b"\\");
    let (first, rest) = rules.split_at((0..rules.len()).find(ends_rule).unwrap_or(rules.len()));
    let mut rules = [first, b" \\\n ", &bundle, rest].concat();
    if is_phony {
        rules.extend([&bundle, &b":\n"[..]].concat());
    }
    // ccache may have linked the file to its own copy, so it is replaced and not changed.
    replace_file(file, &rules)
}
