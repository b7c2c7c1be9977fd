//! Reads a body into files, in memory. Its type is told from its bytes, and no name in it is ever
//! given to the file system.

mod containers;
mod decompress;
mod role;
mod sniff;

use bytes::Bytes;

use self::decompress::ZstdFrames;
pub use self::role::{Role, Wanted};
use self::sniff::{Compression, Packing};
use crate::{Code, File, FilePath, Limits, Problem, Warning, WarningCode, counted};

type Result<T> = std::result::Result<T, Problem>;

/// `Content-Encoding` over a form over a compressed tar is four layers.
const MOST_LAYERS: u32 = 4;

/// The wanted files of a body or a directory.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Unpacked {
    pub files: Vec<File>,
    /// The manifests that `pull` left among the files.
    pub manifests: Vec<File>,
    pub warnings: Vec<Warning>,
    /// Set if the body was zstd and held nothing but the files, so that it can be stored as it is.
    pub compressed: Option<Compressed>,
    ignored: Vec<Role>,
}

/// A zstd body and its content, of which each file is a slice.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compressed {
    pub body: Bytes,
    pub content: Bytes,
}

impl Unpacked {
    /// Notes a file that was passed over, for [`Self::require_files`].
    pub fn ignore(&mut self, role: Role) {
        if !self.ignored.contains(&role) {
            self.ignored.push(role);
        }
    }

    /// Takes in what was found in another place.
    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.manifests.extend(other.manifests);
        self.warnings.extend(other.warnings);
        other.ignored.into_iter().for_each(|role| self.ignore(role));
        self.compressed = None;
    }

    /// Explains why `place` has none of the wanted files, if it has none.
    pub fn require_files(&self, wanted: Wanted, place: &str) -> Result<()> {
        if self.files.is_empty() { Err(self.none_found(wanted, place)) } else { Ok(()) }
    }

    /// The error that [`Self::require_files`] gives.
    pub fn none_found(&self, wanted: Wanted, place: &str) -> Problem {
        wanted.none_found(place, &self.ignored)
    }
}

pub struct Unpacker<'a> {
    wanted: Wanted,
    limits: &'a Limits,
    reserve: &'a mut dyn FnMut(u64) -> Result<()>,
    unpacked_bytes: u64,
    entries: u64,
    links: Vec<FilePath>,
    found: Unpacked,
}

impl<'a> Unpacker<'a> {
    /// `reserve` is told of each buffer that will be kept, and may refuse it.
    pub fn new(
        wanted: Wanted,
        limits: &'a Limits,
        reserve: &'a mut dyn FnMut(u64) -> Result<()>,
    ) -> Self {
        let found = Unpacked::default();
        Self { wanted, limits, reserve, unpacked_bytes: 0, entries: 0, links: Vec::new(), found }
    }

    /// `name` is used if the body turns out to be one bare file. The files come sorted by path.
    pub fn unpack(mut self, body: Bytes, name: &FilePath) -> Result<Unpacked> {
        let mut compressed = None;
        if Packing::of(&body) == Some(Packing::Compressed(Compression::Zstd)) {
            let body = body.slice_ref(ZstdFrames::of(&body).bytes);
            let content = self.decompress(Compression::Zstd, &body)?;
            self.read(content.clone(), name, 1)?;
            compressed = Some(Compressed { body, content });
        } else {
            self.read(body, name, 0)?;
        }
        let found = &mut self.found;
        found.files.sort_by(|a, b| a.path.cmp(&b.path));
        let nothing_else = found.ignored.is_empty() && found.manifests.is_empty();
        found.compressed = compressed.filter(|_| nothing_else);
        if let Some(first) = self.links.first() {
            let detail = format!(
                "passed over {} such as {first}; if their targets are not in the archive, make it with tar -h",
                counted(self.links.len(), "symbolic link"),
            );
            found.warnings.push(Warning::new(WarningCode::LinkSkipped, detail));
        }
        Ok(self.found)
    }

    fn read(&mut self, bytes: Bytes, name: &FilePath, layers: u32) -> Result<()> {
        if layers > MOST_LAYERS {
            return Err(bad_archive("body", "it is packed too many times over"));
        }
        match Packing::of(&bytes) {
            Some(Packing::Compressed(compression)) => {
                let content = self.decompress(compression, &bytes)?;
                self.read(content, name, layers + 1)
            }
            Some(Packing::Tar) => self.read_tar(&bytes),
            Some(Packing::Zip) => self.read_zip(&bytes),
            Some(Packing::Form { boundary }) => self.read_form(bytes, boundary, layers),
            Some(Packing::Unsupported(format)) => Err(Problem::new(
                Code::BadArchive,
                format!("the body cannot be read: it is packed with {format}"),
                "unpack it, or send a tar, tar.gz, tar.zst or zip",
            )),
            None => {
                self.count_entry(name)?;
                self.found.files.push(File { path: name.clone(), bytes });
                Ok(())
            }
        }
    }

    fn count_entry(&mut self, path: &FilePath) -> Result<()> {
        self.entries += 1;
        if self.entries > self.limits.files {
            return Err(Problem::over_limit("the number of files", self.limits.files, "max-files"));
        }
        if path.as_bytes().len() as u64 > self.limits.path_bytes {
            let what = format!("the length of the path {:.60}…", path.to_string());
            return Err(Problem::over_limit(what, self.limits.path_bytes, "max-path-length"));
        }
        Ok(())
    }

    fn room(&self) -> u64 {
        self.limits.unpacked_bytes.saturating_sub(self.unpacked_bytes)
    }

    /// Accounts for `bytes` more of unpacked content.
    fn charge(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.room() {
            let limit = self.limits.unpacked_bytes;
            return Err(Problem::over_limit("the unpacked size in bytes", limit, "max-unpacked"));
        }
        self.unpacked_bytes += bytes;
        (self.reserve)(bytes)
    }

    /// Where an entry of this name belongs, if anywhere.
    fn destination(&mut self, path: &FilePath) -> Option<&mut Vec<File>> {
        match Role::of(path) {
            role if self.wanted.takes(role) => Some(&mut self.found.files),
            Role::PullManifest => Some(&mut self.found.manifests),
            role => {
                self.found.ignore(role);
                None
            }
        }
    }
}

fn bad_archive(what: &str, cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        Code::BadArchive,
        format!("the {what} cannot be read: {}", crate::printable(cause.to_string())),
        "send a whole tar, tar.gz, tar.zst or zip; with curl use --data-binary, since -d drops bytes",
    )
}
