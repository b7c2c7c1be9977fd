//! Stores a build's source files.

use arcsum_api::{BuildName, Code, File, Registration, SETTINGS_FILE, Selection, printable};
use arcsum_coverage::{SourceFile, SourceManifest, memory_to_count, named_sources, read_settings};

use crate::build::{Build, LoadedBuilds, NewRecord, Stored, View};
use crate::error::{Result, bad_request, refused, unavailable};
use crate::schema::{Event, Framed, NotesMeta, StoredSource, compress};

/// `files` are named relative to `root`, a directory as the notes spell it. Those that the notes do
/// not name are left out, apart from the settings and the manifest.
pub(crate) fn register_sources(
    builds: &LoadedBuilds,
    name: &BuildName,
    root: &str,
    files: &[File],
) -> Result<Stored<Registration>> {
    let root =
        if root.is_empty() || root.ends_with('/') { root.into() } else { format!("{root}/") };
    let manifest =
        entry(files, SourceManifest::NAME).map(|file| serde_json::from_slice(&file.bytes));
    let manifest: SourceManifest = manifest
        .transpose()
        .map_err(|error| bad_request(format!("{} cannot be read: {error}", SourceManifest::NAME)))?
        .unwrap_or_default();
    builds.with(name, |build| {
        let view = build.view(&Selection::default())?;
        let bytes: u64 = files.iter().map(|file| file.bytes.len() as u64).sum();
        let mut memory = build.budget.reserve(bytes)?;
        let mut sources = compiled_sources(build, &view, &root, files, &manifest)?;
        let given = sources.len() as u64;
        if let Some(settings) = entry(files, SETTINGS_FILE) {
            read_settings(&settings.bytes, SETTINGS_FILE)?;
            sources.push(beside_sources(SETTINGS_FILE, settings.bytes.to_vec()));
        }
        if manifest.directory.is_some() {
            let mut stored = SourceManifest::default();
            stored.directory = manifest.directory.as_ref().map(printable);
            sources.push(beside_sources(
                SourceManifest::NAME,
                serde_json::to_vec(&stored).map_err(unavailable)?,
            ));
        }
        keep_changed(build, &view, &mut sources)?;
        let is_new = !sources.is_empty();
        if is_new {
            // Their text is encoded, and then compressed.
            memory.add(2 * sources.iter().map(SourceFile::memory).sum::<u64>())?;
            let frame = StoredSource::frame(&Vec::from_iter(sources.into_iter().map(Into::into)))?;
            let payload = [frame, compress(&[])?].concat().into();
            build
                .lock()?
                .append(vec![NewRecord::new(Event::Notes(NotesMeta::default()), payload)])?;
        }
        let value = Registration {
            build: name.clone(),
            position: build.position(),
            objects: view.catalog.len() as u64,
            added: 0,
            sources: given,
            warnings: Vec::new(),
        };
        Ok(Stored { value, is_new })
    })
}

fn name_of(file: &File) -> String {
    printable(file.path.as_bytes()).trim_start_matches("./").to_owned()
}

fn entry<'a>(files: &'a [File], name: &str) -> Option<&'a File> {
    files.iter().find(|file| name_of(file) == name)
}

fn beside_sources(name: &str, text: Vec<u8>) -> SourceFile {
    SourceFile { path: name.into(), name: name.into(), text }
}

/// Those of `files` that the notes name. It is an error if there are none.
fn compiled_sources(
    build: &Build,
    view: &View,
    root: &str,
    files: &[File],
    manifest: &SourceManifest,
) -> Result<Vec<SourceFile>> {
    let (entries, notes) = (view.entries(), build.notes_files(view, |_| true)?);
    let _naming = build.budget.reserve(memory_to_count(&entries, &notes))?;
    let named = named_sources(&entries, &notes);
    let mut sources = Vec::new();
    for file in files {
        let name = name_of(file);
        let path = format!("{root}{name}");
        if named.binary_search(&path).is_ok() {
            let name = manifest.links.get(&name).map_or(name, printable);
            sources.push(SourceFile { path, name, text: file.bytes.to_vec() });
        }
    }
    if sources.is_empty() {
        let hint = format!(
            "give `root`, the directory that the files are relative to, as the notes spell it in {}",
            named.first().map_or("", String::as_str)
        );
        let detail = format!("the notes of {} name none of these files", build.name);
        return Err(refused(Code::BadArchive, detail, hint));
    }
    Ok(sources)
}

fn keep_changed(build: &Build, view: &View, sources: &mut Vec<SourceFile>) -> Result<()> {
    let mut memory = build.budget.empty();
    let stored = build.sources(view, &mut memory)?;
    sources.retain(|source| {
        let place = stored.binary_search_by(|stored| stored.path.cmp(&source.path));
        // Empty settings are only needed to take back stored ones.
        let says_nothing = source.path == SETTINGS_FILE && source.text.is_empty();
        place.map_or(!says_nothing, |place| stored[place] != *source)
    });
    Ok(())
}
