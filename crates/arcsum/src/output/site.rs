//! Writes a report's pages into a directory.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use arcsum_api::failed_at;
use arcsum_coverage::Comparison;
use arcsum_coverage::html::{is_site_file, write_site};
use parking_lot::Mutex;

use super::files::{Output, replace_file};
use crate::Result;
use crate::input::reporting::Reported;

/// The pages of an earlier report are removed, since they would show old counts. Nothing else is.
pub(crate) fn write_pages(
    directory: &Path,
    title: &str,
    reported: &Reported,
    comparison: Option<&Comparison>,
) -> Result<()> {
    let (directory, written) = (&Output::create(directory)?.root, Mutex::new(HashSet::new()));
    write_site(title, &reported.report, comparison, &reported.texts, |name, text| {
        written.lock().insert(name.to_owned());
        replace_file(&directory.join(name), text.as_bytes())
    })?;
    let written = written.into_inner();
    for entry in fs::read_dir(directory).map_err(failed_at("read", directory))?.flatten() {
        if entry
            .file_name()
            .to_str()
            .is_some_and(|name| is_site_file(name) && !written.contains(name))
        {
            fs::remove_file(entry.path()).map_err(failed_at("remove", &entry.path()))?;
        }
    }
    Ok(())
}
