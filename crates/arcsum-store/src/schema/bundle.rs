//! Reads a bundle of any version: what carrying needs of some builds, with no history.

use std::io::Cursor;

use arcsum_api::{PooledBuild, Problem};
use arcsum_profile::{
    BUNDLE_MAGIC, BUNDLE_VERSION, BuildInBundle, Catalog, IndexedBundle, Profile, bad_bundle,
};

use super::bundle_v1;
use crate::error::too_new;

/// One build, read from a bundle.
#[non_exhaustive]
pub struct BundledBuild {
    pub build: PooledBuild,
    pub uploads: u64,
    /// Some upload's counts did not add up.
    pub has_races: bool,
    pub catalog: Catalog,
    pub profile: Profile,
}

impl BundledBuild {
    pub fn new(build: PooledBuild, uploads: u64, catalog: Catalog, profile: Profile) -> Self {
        Self { build, uploads, has_races: false, catalog, profile }
    }
}

/// Whether a file that begins so is meant to be a bundle, even if its line ends were converted.
pub fn is_bundle(start: &[u8]) -> bool {
    start.starts_with(BUNDLE_MAGIC.trim_ascii_end())
}

/// Reads all of a bundle's builds, oldest first. [`BundleReader`] needs the memory of only one.
pub fn read_bundle(bytes: &[u8]) -> Result<Vec<BundledBuild>, Problem> {
    let mut reader = BundleReader::new(bytes)?;
    std::iter::from_fn(|| reader.next_build().transpose()).collect()
}

/// Reads a bundle's builds one at a time, oldest first.
pub struct BundleReader<'a>(Version<'a>);

enum Version<'a> {
    First(bundle_v1::Reader<'a>),
    Indexed { bundle: Box<IndexedBundle<Cursor<&'a [u8]>>>, builds_read: usize },
}

impl<'a> BundleReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, Problem> {
        Ok(Self(match bytes.strip_prefix(BUNDLE_MAGIC).and_then(<[u8]>::split_first) {
            Some((&bundle_v1::VERSION, frame)) => Version::First(bundle_v1::Reader::new(frame)?),
            Some((&BUNDLE_VERSION, _)) => {
                let bundle = IndexedBundle::open(Cursor::new(bytes))?.into();
                Version::Indexed { bundle, builds_read: 0 }
            }
            Some((&newer, _)) if newer > BUNDLE_VERSION => {
                return Err(too_new("the bundle", newer, BUNDLE_VERSION).into());
            }
            _ => return Err(bad_bundle("it does not start as a bundle does")),
        }))
    }

    pub fn next_build(&mut self) -> Result<Option<BundledBuild>, Problem> {
        match &mut self.0 {
            Version::First(reader) => reader.next_build(),
            Version::Indexed { bundle, builds_read } => {
                let Some(BuildInBundle { build, uploads, has_races }) = bundle.build(*builds_read)
                else {
                    return Ok(None);
                };
                let (catalog, profile) = bundle.read_build(*builds_read)?;
                *builds_read += 1;
                Ok(Some(BundledBuild { build, uploads, has_races, catalog, profile }))
            }
        }
    }

    /// Skips a build and returns only its name and figures, which is much quicker than reading it.
    pub fn next_name(&mut self) -> Result<Option<PooledBuild>, Problem> {
        match &mut self.0 {
            Version::First(reader) => reader.next_name(),
            Version::Indexed { bundle, builds_read } => {
                *builds_read += 1;
                Ok(bundle.build(*builds_read - 1).map(|found| found.build))
            }
        }
    }
}
