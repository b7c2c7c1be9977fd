//! The records of a bundle. They are a stored format, and must not change.

use bincode::Options;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::v1::{ByteOrder, Producer, Summary};

/// A reader passes over the counts of at most so many builds to reach those that it wants.
pub(super) const MOST_BUILDS_IN_A_COPY: u32 = 32;

pub(super) fn encode(value: &impl Serialize) -> std::io::Result<Vec<u8>> {
    bincode::options().serialize(value).map_err(std::io::Error::other)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    bincode::options().with_limit(bytes.len() as u64).deserialize(bytes).ok()
}

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub(super) builds: Vec<Build>,
    pub(super) function_pages: Vec<PageHead>,
    pub(super) object_pages: Vec<PageHead>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Build {
    pub(super) name: String,
    pub(super) position: u64,
    pub(super) uploads: u64,
    pub(super) runs: u64,
    pub(super) has_races: bool,
    pub(super) dialects: Vec<Dialect>,
    /// A reader of a few objects cannot work out these three: the sum of all arc counters, and the
    /// most runs and highest `sum_max` of any object.
    pub(super) counts: u128,
    pub(super) most_runs: u64,
    pub(super) highest_sum_max: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Dialect {
    pub(super) version: u32,
    pub(super) order: ByteOrder,
    pub(super) producer: Producer,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PageHead {
    /// No key of this page sorts before it, and every key of the earlier pages does.
    pub(super) lowest_key: ByteBuf,
    pub(super) records: u32,
    pub(super) length: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Page {
    pub(super) keys: Vec<ByteBuf>,
    pub(super) values: Vec<ByteBuf>,
}

/// A symbol can be in every object. It has a record for each group of so many, so that a unit which
/// needs only its own copy does not read them all.
const OBJECTS_IN_A_GROUP: u32 = 256;

/// The symbol, and for all but the first group of objects, a zero byte and the group's number.
pub(super) fn function_key(symbol: &[u8], object: u32) -> Vec<u8> {
    match object / OBJECTS_IN_A_GROUP {
        0 => symbol.to_vec(),
        group => [symbol, &[0], &group.to_be_bytes()].concat(),
    }
}

pub(super) fn symbol_in(key: &[u8]) -> &[u8] {
    key.split(|&byte| byte == 0).next().unwrap_or(key)
}

/// The functions that have one symbol, in one group of objects.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Function {
    pub(super) versions: Vec<Version>,
    pub(super) copies: Vec<FunctionCopy>,
}

/// What the notes say of a function, as `graph.rs` packs it.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Version {
    pub(super) source: ByteBuf,
    pub(super) line: u32,
    /// The bits in which the ident and the two checksums differ from what they usually are.
    pub(super) surprises: [u32; 3],
    pub(super) arcs: ByteBuf,
    pub(super) outlines: ByteBuf,
}

/// One version in one object, over some builds in a row.
#[derive(Serialize, Deserialize)]
pub(super) struct FunctionCopy {
    /// The number of the object's record.
    pub(super) object: u32,
    pub(super) version: u32,
    pub(super) first_build: u32,
    pub(super) builds: u32,
    /// `None` if the object's data has no record of it.
    pub(super) shape: Option<Shape>,
    /// For each build, a length and then the series of `counts.rs`, as `series.rs` packs it.
    pub(super) counts: ByteBuf,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Shape {
    pub(super) site_sizes: [u32; 6],
    /// The rest of old clang's function record.
    pub(super) extra: ByteBuf,
}

/// All the objects that have one path, which is the key.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Object {
    /// Each lists functions: the number of the record, and that of the copy in it.
    pub(super) lists: Vec<ByteBuf>,
    /// Oldest first.
    pub(super) compilations: Vec<Compilation>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Compilation {
    pub(super) build: u32,
    /// Its place among that build's objects.
    pub(super) place: u32,
    pub(super) dialect: Dialect,
    pub(super) cwd: ByteBuf,
    /// Its stamp came from `-frandom-seed`, so equal notes do not prove equal sources.
    pub(super) is_seeded: bool,
    pub(super) fingerprint: [u8; 8],
    pub(super) list: u32,
    pub(super) data: Option<Data>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Data {
    pub(super) dialect: Dialect,
    pub(super) summary: Summary,
    /// What `HotThreshold` makes of the summary's, given all the build's objects.
    pub(super) true_sum_max: u64,
    /// GCC's number for each kind of counter.
    pub(super) kinds: Vec<u32>,
    pub(super) is_saturated: bool,
}
