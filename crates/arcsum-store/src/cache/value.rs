//! The bytes of a cached value.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::schema::{compress_quickly, decode, decompress_whole, encode};

/// Raise this whenever a stored type changes: values of another version read as missing.
const CACHE_VERSION: u8 = 13;

/// Covers the key, so that a value under the wrong key is a miss too.
fn checksum(key: &[u8], packed: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc32fast::hash(key));
    hasher.update(packed);
    hasher.finalize().to_le_bytes()
}

pub(super) fn seal(key: &[u8], value: &impl Serialize) -> Result<Vec<u8>> {
    let packed = compress_quickly(&encode(CACHE_VERSION, value)?)?;
    Ok([&checksum(key, &packed)[..], &packed].concat())
}

pub(super) fn unseal<T: DeserializeOwned>(key: &[u8], bytes: &[u8]) -> Option<T> {
    let (_, packed) =
        bytes.split_first_chunk().filter(|(sum, packed)| **sum == checksum(key, packed))?;
    decode(CACHE_VERSION, &decompress_whole(packed).ok()?).ok()
}
