//! `multipart/form-data`.

use std::convert::Infallible;

use arcsum_model::{File, FilePath, Problem};
use bytes::Bytes;
use futures_util::FutureExt;

use crate::error::{Result, bad_archive};
use crate::role::Role;
use crate::sniff::{Packing, has_gcov_magic};

pub(crate) enum Part {
    /// To be read as a request's body is: an archive, or a file whatever its name.
    Body(File),
    /// To be kept or not by its name, as an archive's entry is.
    Entry(File),
}

pub(crate) struct Form(multer::Multipart<'static>);

impl Form {
    pub(crate) fn new(bytes: Bytes, boundary: String) -> Self {
        let body = futures_util::stream::iter([Ok::<_, Infallible>(bytes)]);
        Self(multer::Multipart::new(body, boundary))
    }

    pub(crate) fn next_part(&mut self) -> Result<Option<Part>> {
        let Some(field) = at_once(self.0.next_field())? else { return Ok(None) };
        let has_file_name = field.file_name().is_some();
        let path = FilePath::new(field.file_name().or(field.name()).unwrap_or_default());
        let bytes = at_once(field.bytes())?;
        let is_packed = !matches!(Packing::of(&bytes), None | Some(Packing::Form { .. }));
        let is_text = !bytes.contains(&0);
        if !has_file_name && is_text && !is_packed {
            let detail =
                format!("the form field {path} is not a file; parameters go in the URL's query");
            return Err(Problem::bad_request(detail));
        }
        // A part was attached on purpose, so one whose name says nothing is judged by its bytes.
        let is_gcov_file =
            Role::of(&path) == Role::Other && !path.is_compiler_probe() && has_gcov_magic(&bytes);
        let file = File { path, bytes };
        Ok(Some(if is_packed || !has_file_name || is_gcov_file {
            Part::Body(file)
        } else {
            Part::Entry(file)
        }))
    }
}

/// The whole body is at hand, so the parser waits only for what will never come.
fn at_once<T>(step: impl Future<Output = multer::Result<T>>) -> Result<T> {
    let result = step.now_or_never().ok_or_else(|| bad_archive("form", "it is cut short"))?;
    result.map_err(|error| bad_archive("form", error))
}
