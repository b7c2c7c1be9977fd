//! Stores a build's source files.

use arcsum_api::{BuildName, Code, File, Registration, Selection, printable};
use arcsum_coverage::{SourceFile, named_sources};

use crate::build::{LoadedBuilds, NewRecord, Stored};
use crate::error::{Result, refused};
use crate::schema::{Event, Framed, NotesMeta, StoredSource, compress};

/// `files` are named relative to `root`, a directory as the notes spell it. Those that the notes do
/// not name are left out.
pub(crate) fn register_sources(
    builds: &LoadedBuilds,
    name: &BuildName,
    root: &str,
    files: &[File],
) -> Result<Stored<Registration>> {
    let root =
        if root.is_empty() || root.ends_with('/') { root.into() } else { format!("{root}/") };
    builds.with(name, |build| {
        let view = build.view(&Selection::default())?;
        let named = named_sources(&view.entries(), &build.notes_files(&view, |_| true)?);
        let mut memory = build.account.reserve(3 * files.iter().map(|file| file.bytes.len() as u64).sum::<u64>())?;
        let mut sources = Vec::new();
        for file in files {
            let name = printable(file.path.as_bytes()).trim_start_matches("./").to_owned();
            let path = format!("{root}{name}");
            sources.extend(named.binary_search(&path).is_ok().then(|| SourceFile { path, name, text: file.bytes.to_vec() }));
        }
        if sources.is_empty() {
            let hint = format!("give `root`, the directory that the files are relative to, as the notes spell it in {}", named.first().map_or("", String::as_str));
            return Err(refused(Code::BadArchive, format!("the notes of {name} name none of these files"), hint));
        }
        let (given, known) = (sources.len() as u64, build.sources(&view, &mut memory)?);
        sources.retain(|source| !known.binary_search_by(|known| known.path.cmp(&source.path)).is_ok_and(|place| known[place] == *source));
        let is_new = !sources.is_empty();
        if is_new {
            let frame = StoredSource::frame(&sources.into_iter().map(StoredSource::from).collect::<Vec<_>>())?;
            let record = NewRecord::new(Event::Notes(NotesMeta::default()), [frame, compress(&[])?].concat().into());
            build.lock()?.append(vec![record])?;
        }
        let value = Registration { build: name.clone(), position: build.position(), objects: view.catalog.len() as u64, added: 0, sources: given, warnings: Vec::new() };
        Ok(Stored { value, is_new })
    })
}
