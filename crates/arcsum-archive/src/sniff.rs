//! Tells from a body's first bytes how it is packed.

/// A tar archive is made of blocks of this size.
pub(crate) const TAR_BLOCK: usize = 512;

/// Archives and compressions that are not read: the usual extension, and the name.
const UNSUPPORTED: [(&str, &str); 9] = [
    ("xz", "xz"),
    ("bz2", "bzip2"),
    ("bz3", "bzip3"),
    ("lz4", "lz4"),
    ("lz", "lzip"),
    ("Z", "compress"),
    ("7z", "7-Zip"),
    ("rar", "RAR"),
    ("cpio", "cpio"),
];

/// How far into a form its first boundary is looked for.
const LONGEST_PREAMBLE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zlib,
    Zstd,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Packing {
    Compressed(Compression),
    Tar,
    Zip,
    Form { boundary: String },
    Unsupported(&'static str),
}

impl Packing {
    /// `None` for a bare file.
    pub(crate) fn of(bytes: &[u8]) -> Option<Self> {
        Some(match bytes {
            [0x1f, 0x8b, 0x08, ..] => Self::Compressed(Compression::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Self::Compressed(Compression::Zstd)
            }
            // Ahead of the rest, since a tar starts with a name, which can look like anything.
            _ if is_tar(bytes) => Self::Tar,
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Self::Compressed(Compression::Zlib),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            [b'0', b'7', b'0', b'7', b'0', ..] => Self::Unsupported("cpio"),
            _ if has_gcov_magic(bytes) => return None,
            _ => match form_boundary(bytes) {
                Some(boundary) => Self::Form { boundary },
                None => {
                    let extension = infer::get(bytes)?.extension();
                    Self::Unsupported(UNSUPPORTED.into_iter().find(|kind| kind.0 == extension)?.1)
                }
            },
        })
    }
}

pub(crate) fn has_gcov_magic(bytes: &[u8]) -> bool {
    matches!(bytes, [b'g', b'c', ..] | [_, _, b'c', b'g', ..]) && bytes.contains(&0)
}

fn is_tar(bytes: &[u8]) -> bool {
    let Some(block) = bytes.get(..TAR_BLOCK) else { return false };
    let is_empty_archive = || {
        bytes.len() >= 2 * TAR_BLOCK
            && bytes.len().is_multiple_of(TAR_BLOCK)
            && block == [0; TAR_BLOCK]
    };
    let has_valid_checksum = || {
        let outside_field = block[..148].iter().chain(&block[156..]).map(|&byte| u32::from(byte));
        tar::Header::from_byte_slice(block)
            .cksum()
            .is_ok_and(|sum| sum == outside_field.sum::<u32>() + 256)
    };
    block[257..].starts_with(b"ustar") || is_empty_archive() || has_valid_checksum()
}

/// The first line that starts with `--` and is followed by a header. Text may come before it.
fn form_boundary(bytes: &[u8]) -> Option<String> {
    let start = bytes[..bytes.len().min(LONGEST_PREAMBLE)].utf8_chunks().next()?.valid();
    let mut lines = start.split("\r\n").peekable();
    while let Some(line) = lines.next() {
        if let Some(boundary) = line.strip_prefix("--").filter(|boundary| !boundary.is_empty())
            && lines.peek().is_some_and(|next| next.contains(':'))
        {
            return Some(boundary.trim_end().to_owned());
        }
    }
    None
}
