//! Reads version 1 of the bundle: one zstd frame, with each build's notes files and totals.

use std::io::Read;

use arcsum_api::{FilePath, ObjectPath, PooledBuild, Problem};
use arcsum_profile::{Catalog, Object, Profile, bad_bundle, v1};
use serde::Deserialize;

use super::bundle::BundledBuild;
use super::codec::decode;

pub(super) const VERSION: u8 = 1;

/// This struct and `StoredNotes` are a stored format, and must not change.
#[derive(Deserialize)]
struct StoredBuild<'a> {
    name: String,
    position: u64,
    uploads: u64,
    runs: u64,
    has_races: bool,
    /// In the order of the profile's objects.
    #[serde(borrow)]
    notes: Vec<StoredNotes<'a>>,
    profile: v1::Profile,
}

#[derive(Deserialize)]
struct StoredNotes<'a> {
    path: &'a [u8],
    bytes: &'a [u8],
}

pub(super) struct Reader<'a> {
    input: zstd::Decoder<'static, &'a [u8]>,
    builds_read: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(frame: &'a [u8]) -> Result<Self, Problem> {
        Ok(Self { input: zstd::Decoder::with_buffer(frame).map_err(bad_bundle)?, builds_read: 0 })
    }

    pub(super) fn next_build(&mut self) -> Result<Option<BundledBuild>, Problem> {
        self.next_with(read_build)
    }

    pub(super) fn next_name(&mut self) -> Result<Option<PooledBuild>, Problem> {
        self.next_with(|stored| Some(PooledBuild::new(stored.name, stored.position, stored.runs)))
    }

    fn next_with<T>(
        &mut self,
        convert: fn(StoredBuild<'_>) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        let length = self.read(8)?;
        if length.is_empty() && self.builds_read > 0 {
            return Ok(None);
        }
        let length =
            length.try_into().map(u64::from_le_bytes).map_err(|_| bad_bundle("it is cut short"))?;
        self.builds_read += 1;
        let build = decode(VERSION, &self.read(length)?).ok().and_then(convert);
        build.map(Some).ok_or_else(|| {
            bad_bundle(format_args!("its build number {} is damaged", self.builds_read))
        })
    }

    fn read(&mut self, length: u64) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        let done = self.input.by_ref().take(length).read_to_end(&mut bytes);
        done.map(|_| bytes)
            .map_err(|error| bad_bundle(format_args!("it is damaged or cut short ({error})")))
    }
}

fn read_build(stored: StoredBuild<'_>) -> Option<BundledBuild> {
    let mut catalog = Catalog::default();
    for StoredNotes { path, bytes } in stored.notes {
        catalog.add(ObjectPath::of(&FilePath::new(path)).ok()?, Object::parse(bytes).ok()?.into());
    }
    let profile = Profile::from_v1(stored.profile).filter(|profile| profile.fits(&catalog))?;
    let build = PooledBuild::new(stored.name, stored.position, stored.runs);
    Some(BundledBuild {
        build,
        uploads: stored.uploads,
        has_races: stored.has_races,
        catalog,
        profile,
    })
}
