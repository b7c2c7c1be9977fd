//! The bytes of a bundle: the notes and totals of some builds, with no history.

use std::io::{self, Read, Write};

use arcsum_api::{Code, File, FilePath, ObjectPath, PooledBuild, Problem};
use arcsum_profile::{Catalog, Object, Profile, v1};
use serde::{Deserialize, Serialize};

use super::codec::{decode, encode};
use crate::error::{Result, too_new, unavailable};

const MAGIC: &[u8; 8] = b"ARCSUMB\n";
const VERSION: u8 = 1;

/// 32 MiB, so that one build's notes compress against those of the one before.
const WINDOW_BITS: u32 = 25;
const LEVEL: i32 = 6;

/// Nothing here may change, nor in the next.
#[derive(Serialize, Deserialize)]
struct StoredBuild {
    name: String,
    position: u64,
    uploads: u64,
    runs: u64,
    has_races: bool,
    /// In the order of the profile's objects.
    notes: Vec<StoredNotes>,
    profile: v1::Profile,
}

#[derive(Serialize, Deserialize)]
struct StoredNotes {
    path: Vec<u8>,
    bytes: Vec<u8>,
}

pub(crate) struct BundleWriter(zstd::Encoder<'static, Vec<u8>>);

impl BundleWriter {
    /// Its window and its tables.
    pub(crate) const MEMORY: u64 = 3 << (WINDOW_BITS - 1);

    pub(crate) fn begin() -> Result<Self> {
        let start = || {
            let mut encoder = zstd::Encoder::new([&MAGIC[..], &[VERSION]].concat(), LEVEL)?;
            encoder.window_log(WINDOW_BITS)?;
            encoder.long_distance_matching(true)?;
            encoder.include_checksum(true)?;
            io::Result::Ok(Self(encoder))
        };
        start().map_err(unavailable)
    }

    pub(crate) fn add(
        &mut self,
        build: PooledBuild,
        uploads: u64,
        has_races: bool,
        notes: Vec<File>,
        profile: &Profile,
    ) -> Result<()> {
        let stored = |File { path, bytes }| StoredNotes {
            path: path.as_bytes().into(),
            bytes: bytes.into(),
        };
        let (notes, profile) =
            (notes.into_iter().map(stored).collect(), profile.canonical().to_v1());
        let PooledBuild { build: name, position, runs, .. } = build;
        let part = encode(
            VERSION,
            &StoredBuild { name, position, uploads, runs, has_races, notes, profile },
        )?;
        self.0
            .write_all(&(part.len() as u64).to_le_bytes())
            .and_then(|()| self.0.write_all(&part))
            .map_err(unavailable)
    }

    pub(crate) fn written(&self) -> u64 {
        self.0.get_ref().len() as u64
    }

    pub(crate) fn finish(self) -> Result<Vec<u8>> {
        self.0.finish().map_err(unavailable)
    }
}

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
    start.starts_with(MAGIC.trim_ascii_end())
}

fn bad_bundle(cause: impl std::fmt::Display) -> Problem {
    let hint = "give the whole, unchanged output of `arcsum bundle`; in git, mark it as binary";
    Problem::new(Code::BadArchive, format!("the bundle cannot be read: {cause}"), hint)
}

/// Its builds, oldest first.
pub fn read_bundle(bytes: &[u8]) -> std::result::Result<Vec<BundledBuild>, Problem> {
    let packed = match bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first) {
        Some((&VERSION, packed)) => packed,
        Some((&newer, _)) if newer > VERSION => {
            return Err(too_new("the bundle", newer, VERSION).into());
        }
        _ => return Err(bad_bundle("it does not start as a bundle does")),
    };
    let (mut input, mut builds) =
        (zstd::Decoder::with_buffer(packed).map_err(bad_bundle)?, Vec::new());
    let mut read = |length: u64| {
        let mut bytes = Vec::new();
        let done = input.by_ref().take(length).read_to_end(&mut bytes);
        done.map(|_| bytes)
            .map_err(|error| bad_bundle(format_args!("it is damaged or cut short ({error})")))
    };
    loop {
        let length = read(8)?;
        if length.is_empty() && !builds.is_empty() {
            return Ok(builds);
        }
        let length =
            length.try_into().map(u64::from_le_bytes).map_err(|_| bad_bundle("it is cut short"))?;
        let build = decode(VERSION, &read(length)?).ok().and_then(read_build);
        builds.push(build.ok_or_else(|| {
            bad_bundle(format_args!("its build number {} is damaged", builds.len() + 1))
        })?);
    }
}

fn read_build(stored: StoredBuild) -> Option<BundledBuild> {
    let mut catalog = Catalog::default();
    for StoredNotes { path, bytes } in stored.notes {
        catalog.add(ObjectPath::of(&FilePath::new(path)).ok()?, Object::parse(&bytes).ok()?.into());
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
