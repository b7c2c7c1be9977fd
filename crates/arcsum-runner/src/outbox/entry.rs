//! A packed upload in the spool.
//!
//! One that waits is a line of JSON, its envelope, and then the body. One that was refused is the
//! body as a tar.zst that anyone can open, with the envelope in a skippable frame at its front.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use arcsum_api::{Code, FilePath, Limits, Problem, Unpacker, Wanted, failed_at, preface};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::held::Held;
use super::programs::Program;
use super::spool::Kind;
use super::upload::Route;
use crate::Result;

/// All about an upload but its files.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Envelope {
    /// The address that it was made for.
    pub(crate) server: String,
    pub(crate) route: Route,
    /// The id stands for a test, so other content under it is another attempt at that test.
    #[serde(default)]
    pub(crate) is_attempt: bool,
    /// The files that a partial upload leaves out exist nowhere else, and are to be kept.
    #[serde(default)]
    pub(crate) keeps_left_out: bool,
    #[serde(default)]
    pub(crate) refusal: Option<Refusal>,
    /// Other addresses that it was offered to in vain.
    #[serde(default)]
    pub(super) declined_by: Vec<String>,
    /// Stands for the paths that `push --remove` was given, by which a repeat of it knows this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) pushed_from: Option<String>,
    /// Where the files of a live reading came from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) programs: Vec<Program>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(super) code: Code,
    pub(crate) detail: String,
}

impl Envelope {
    pub(crate) fn new(server: &str, route: Route) -> Self {
        Self {
            server: server.into(),
            route,
            is_attempt: false,
            keeps_left_out: false,
            pushed_from: None,
            refusal: None,
            declined_by: Vec::new(),
            programs: Vec::new(),
        }
    }

    /// `None` for an archive that has none, such as one that the first release set aside.
    pub(crate) fn read(path: &Path) -> io::Result<Option<Self>> {
        Self::read_from(&mut BufReader::new(File::open(path)?), Kind::of(path))
    }

    /// Leaves `reader` at the start of the body.
    fn read_from(reader: &mut impl BufRead, kind: Option<Kind>) -> io::Result<Option<Self>> {
        let json = if kind == Some(Kind::Waiting) {
            let mut line = Vec::new();
            reader.read_until(b'\n', &mut line).map(|_| Some(line))?
        } else {
            preface::read(reader)?
        };
        Ok(json.map(|json| serde_json::from_slice(&json)).transpose()?)
    }
}

#[derive(Clone)]
pub(crate) struct Parcel {
    pub(crate) envelope: Envelope,
    pub(crate) body: Bytes,
}

impl Parcel {
    /// Stores it under the stem of `beside`, and returns once that is durable.
    pub(super) fn store(&self, beside: &Path) -> Result<Entry> {
        let kind = if self.envelope.refusal.is_some() { Kind::Refused } else { Kind::Waiting };
        let path = kind.beside(beside);
        let mut held =
            Held::create(Kind::Unfinished.beside(beside)).map_err(failed_at("write", &path))?;
        match self.write(&held.file, kind).and_then(|()| held.commit_as(path.clone())) {
            Ok(()) => Ok(Entry(held)),
            Err(error) => {
                let _ = super::held::remove_if_there(&Kind::Unfinished.beside(beside));
                Err(failed_at("write", &path)(error))
            }
        }
    }

    fn write(&self, mut file: &File, kind: Kind) -> io::Result<()> {
        let json = serde_json::to_vec(&self.envelope)?;
        let front = match kind {
            Kind::Waiting => [&json, &b"\n"[..]].concat(),
            _ => preface::frame(&json),
        };
        file.write_all(&front)?;
        file.write_all(&self.body)
    }

    pub(super) fn files(&self) -> Result<Vec<arcsum_api::File>> {
        let unpacked = Unpacker::new(Wanted::Data, &Limits::NONE, &mut |_| Ok(()))
            .unpack(self.body.clone(), &FilePath::default())?;
        Ok(unpacked.files)
    }

    pub(super) fn has_no_files(&self) -> bool {
        self.files().is_ok_and(|files| files.is_empty())
    }

    pub(crate) fn refused_for(mut self, problem: &Problem) -> Self {
        let first_file =
            problem.files.first().map(|file| format!(": {}: {}", file.path, file.detail));
        let detail = format!("{problem}{}", first_file.unwrap_or_default());
        self.envelope.refusal = Some(Refusal { code: problem.code, detail });
        self
    }
}

/// An entry that no other process will send while this value lives.
pub(crate) struct Entry(Held);

impl Entry {
    /// `None` if it is gone, or another process has it.
    pub(crate) fn open(path: &Path) -> Result<Option<Self>> {
        Ok(Held::open(path).map_err(failed_at("open", path))?.map(Self))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0.path
    }

    /// A sentence to end a hint with.
    pub(crate) fn waits(&self) -> String {
        let next = match Kind::of(self.path()) {
            Some(Kind::Refused) => "until `arcsum spool send` is given again",
            _ => "and the next run or push sends it",
        };
        format!(". The profile waits in {}, {next}", self.path().display())
    }

    /// Through the locked descriptor: on NFS, closing another would release the lock.
    pub(crate) fn body(&self) -> Result<Bytes> {
        let read = || {
            let (mut reader, mut body) = (BufReader::new(&self.0.file), Vec::new());
            reader.rewind()?;
            Envelope::read_from(&mut reader, Kind::of(self.path()))?;
            reader.read_to_end(&mut body).map(|_| Bytes::from(body))
        };
        read().map_err(failed_at("read", self.path()))
    }

    pub(super) fn replace_with(self, parcel: &Parcel) -> Result<Self> {
        let new = parcel.store(self.path())?;
        if new.path() != self.path() {
            self.remove()?;
        }
        Ok(new)
    }

    pub(crate) fn remove(self) -> Result<()> {
        let path = self.0.path.clone();
        self.0.remove().map_err(failed_at("remove", &path))
    }
}
