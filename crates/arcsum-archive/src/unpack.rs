//! Reads a body into files, in memory. Its type is told from its bytes, and no name in it is ever
//! given to the file system.

use arcsum_model::{Code, File, FilePath, Limits, Problem};
use bytes::Bytes;

use crate::allowance::Allowance;
use crate::decompress::{ZstdFrames, decompress};
use crate::error::{Result, bad_archive};
use crate::form::{Form, Part};
use crate::read_tar::read_tar;
use crate::read_zip::read_zip;
use crate::role::Wanted;
use crate::sniff::{Compression, Packing};
use crate::sorter::Sorter;
use crate::unpacked::{Compressed, Unpacked};

/// `Content-Encoding` over a form over a compressed tar is four layers.
const MOST_LAYERS: u32 = 4;

pub struct Unpacker<'a> {
    sorter: Sorter,
    allowance: Allowance<'a>,
}

impl<'a> Unpacker<'a> {
    /// `reserve` is told of each buffer that will be kept, and may refuse it.
    pub fn new(
        wanted: Wanted,
        limits: &'a Limits,
        reserve: &'a mut dyn FnMut(u64) -> Result<()>,
    ) -> Self {
        Self { sorter: Sorter::new(wanted), allowance: Allowance::new(limits, reserve) }
    }

    /// `name` is used if the body turns out to be one bare file. The files come sorted by path.
    pub fn unpack(mut self, body: Bytes, name: &FilePath) -> Result<Unpacked> {
        let mut compressed = None;
        if Packing::of(&body) == Some(Packing::Compressed(Compression::Zstd)) {
            let body = body.slice_ref(ZstdFrames::of(&body).bytes);
            let content = decompress(Compression::Zstd, &body, &mut self.allowance)?;
            self.read(content.clone(), name, 1)?;
            compressed = Some(Compressed { body, content });
        } else {
            self.read(body, name, 0)?;
        }
        let mut found = self.sorter.finish();
        let nothing_else = found.ignored.is_empty() && found.manifests.is_empty();
        found.compressed = compressed.filter(|_| nothing_else);
        Ok(found)
    }

    fn read(&mut self, bytes: Bytes, name: &FilePath, layers: u32) -> Result<()> {
        if layers > MOST_LAYERS {
            return Err(bad_archive("body", "it is packed too many times over"));
        }
        match Packing::of(&bytes) {
            Some(Packing::Compressed(compression)) => {
                let content = decompress(compression, &bytes, &mut self.allowance)?;
                self.read(content, name, layers + 1)
            }
            Some(Packing::Tar) => read_tar(&bytes, &mut self.sorter, &mut self.allowance),
            Some(Packing::Zip) => read_zip(&bytes, &mut self.sorter, &mut self.allowance),
            Some(Packing::Form { boundary }) => self.read_form(bytes, boundary, layers),
            Some(Packing::Unsupported(format)) => Err(Problem::new(
                Code::BadArchive,
                format!("the body cannot be read: it is packed with {format}"),
                "unpack it, or send a tar, tar.gz, tar.zst or zip",
            )),
            None => {
                self.allowance.count_entry(name)?;
                self.sorter.found.files.push(File { path: name.clone(), bytes });
                Ok(())
            }
        }
    }

    fn read_form(&mut self, bytes: Bytes, boundary: String, layers: u32) -> Result<()> {
        self.allowance.charge(bytes.len() as u64)?;
        let mut form = Form::new(bytes, boundary);
        while let Some(part) = form.next_part()? {
            match part {
                Part::Body(file) => self.read(file.bytes, &file.path, layers + 1)?,
                Part::Entry(file) => {
                    self.allowance.count_entry(&file.path)?;
                    self.sorter.keep_if_wanted(file);
                }
            }
        }
        Ok(())
    }
}
