//! Writes a report's pages into a directory.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use arcsum_api::{File, FilePath, failed_at};
use arcsum_coverage::Comparison;
use arcsum_coverage::html::{is_site_file, write_site};

use super::files::Output;
use crate::Result;
use crate::input::reporting::Reported;

/// The pages of an earlier report are removed, since they would show old counts. Nothing else is.
pub(crate) fn write_pages(
    directory: &Path,
    title: &str,
    reported: &Reported,
    comparison: Option<&Comparison>,
) -> Result<()> {
    let (mut output, mut written) = (Output::create(directory)?, HashSet::new());
    write_site(title, &reported.report, comparison, &reported.texts, |name, text| {
        written.insert(name.to_owned());
        output.stage(&File { path: FilePath::new(name), bytes: text.into() })?.commit()
    })?;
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
