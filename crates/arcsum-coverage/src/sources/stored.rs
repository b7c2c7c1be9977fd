//! What a build stores beside its source files, as two more of them.

use std::collections::BTreeMap;

use arcsum_model::{CoverageSettings, Problem, SETTINGS_FILE};
use serde::{Deserialize, Serialize};

use super::SourceFile;
use super::settings::read_settings;

/// An entry of an archive of sources, which says where they were found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SourceManifest {
    /// The directory of the sources on the machine that sent them.
    pub directory: Option<String>,
    /// For each entry that is reached through a link, the name of the file itself.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, String>,
}

impl SourceManifest {
    pub const NAME: &str = ".arcsum-sources.json";
}

/// A build's source files, with their directory and their settings.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sources {
    pub files: Vec<SourceFile>,
    /// Absolute. Reports give the paths of their files under it.
    pub directory: Option<String>,
    pub settings: CoverageSettings,
    /// Spares the checksums of their text, for a report that is neither compared nor saved.
    pub is_unhashed: bool,
}

impl Sources {
    /// Sets the settings and the manifest apart from the files of code.
    pub fn of_stored(stored: Vec<SourceFile>) -> Result<Self, Problem> {
        let mut sources = Self::default();
        for file in stored {
            match file.path.as_str() {
                SETTINGS_FILE => sources.settings = read_settings(&file.text, SETTINGS_FILE)?,
                SourceManifest::NAME => {
                    let manifest = serde_json::from_slice::<SourceManifest>(&file.text);
                    sources.directory = manifest.ok().and_then(|manifest| manifest.directory);
                }
                _ => sources.files.push(file),
            }
        }
        Ok(sources)
    }
}
