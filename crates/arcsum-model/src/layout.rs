//! How the files of a download are named.

use std::str::FromStr;

/// The file in which `pull` records what it wrote, so that it is not pushed back.
pub const PULL_MANIFEST: &str = ".arcsum-pull.json";

/// The archive entry that holds what the server says about a download, when that is asked for.
pub const PROFILE_INFO_ENTRY: &str = ".arcsum-profile.json";

/// In an archive of notes, `x.gcsites` says which value sites the object of `x.gcno` has.
pub const VALUE_SITES_EXTENSION: &str = ".gcsites";

/// How a download names its files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Each file at its object's path.
    #[default]
    Tree,
    /// One directory of `#`-mangled names.
    Flat,
}

impl FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "tree" => Ok(Self::Tree),
            "flat" => Ok(Self::Flat),
            _ => Err(format!("a layout is tree or flat, not {text:?}")),
        }
    }
}
