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

/// This struct and `StoredNotes` are a stored format, and must not change.
#[derive(Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
struct StoredNotes<'a> {
    path: &'a [u8],
    #[serde(with = "serde_bytes")]
    bytes: &'a [u8],
}

pub(crate) struct BundleWriter(zstd::Encoder<'static, Vec<u8>>);

impl BundleWriter {
    /// The bytes that the compressor's window and tables take.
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
        notes: &[File],
        profile: &Profile,
    ) -> Result<()> {
        let notes =
            notes.iter().map(|file| StoredNotes { path: file.path.as_bytes(), bytes: &file.bytes });
        let (notes, profile) = (notes.collect(), profile.canonical().to_v1());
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

/// Reads all of a bundle's builds, oldest first. [`BundleReader`] needs the memory of only one.
pub fn read_bundle(bytes: &[u8]) -> Result<Vec<BundledBuild>, Problem> {
    let mut reader = BundleReader::new(bytes)?;
    std::iter::from_fn(|| reader.next_build().transpose()).collect()
}

/// Reads a bundle's builds one at a time, oldest first.
pub struct BundleReader<'a> {
    input: zstd::Decoder<'static, &'a [u8]>,
    builds_read: usize,
}

impl<'a> BundleReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, Problem> {
        match bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first) {
            Some((&VERSION, packed)) => {
                let input = zstd::Decoder::with_buffer(packed).map_err(bad_bundle)?;
                Ok(Self { input, builds_read: 0 })
            }
            Some((&newer, _)) if newer > VERSION => {
                Err(too_new("the bundle", newer, VERSION).into())
            }
            _ => Err(bad_bundle("it does not start as a bundle does")),
        }
    }

    pub fn next_build(&mut self) -> Result<Option<BundledBuild>, Problem> {
        self.next_with(read_build)
    }

    /// Skips a build and returns only its name and figures, which is much quicker than reading it.
    pub fn next_name(&mut self) -> Result<Option<PooledBuild>, Problem> {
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
