//! Finds and reads `.arcsum.toml`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use arcsum_api::{CoverageSettings, SETTINGS_FILE, failed_at};
use arcsum_coverage::read_settings;

use crate::Result;

pub(crate) fn read_settings_file(path: &Path) -> Result<CoverageSettings> {
    read_settings(&fs::read(path).map_err(failed_at("read", path))?, &path.display().to_string())
}

/// The checked text of those at the top of some sources. It is empty if there are none.
pub(crate) fn settings_text(sources: &Path) -> Result<Vec<u8>> {
    let path = sources.join(SETTINGS_FILE);
    match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => {
            let text = read.map_err(failed_at("read", &path))?;
            read_settings(&text, &path.display().to_string()).map(|_| text)
        }
    }
}

/// The nearest directory with settings, from a build directory upwards, or else from the current one.
pub(crate) fn find_top_of_sources(build_directory: &Path) -> Option<PathBuf> {
    let starts = [build_directory, Path::new(".")].map(|start| start.canonicalize().ok());
    let mut directories = starts.iter().flatten().flat_map(|start| start.ancestors());
    directories.find(|directory| directory.join(SETTINGS_FILE).is_file()).map(Path::to_owned)
}
