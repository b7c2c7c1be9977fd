//! The builds that `carry` and `cc` take their counts from: bundles, and trees of notes and data.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use arcsum_api::{Code, PooledBuild, Problem, Wanted, Warning, WarningCode, failed, failed_at};
use arcsum_profile::{
    BUNDLE_MAGIC, BUNDLE_VERSION, BuildInBundle, BundleWriter, Catalog, Effort, IndexedBundle,
    LocalMerge, LocalUpload, Provenance,
};
use arcsum_runner::files::{Listing, pulled_files};
use arcsum_store::{BundleReader, BundledBuild, is_bundle};

use crate::Result;
use crate::input::build_tree::NotesTree;
use crate::ui::console::Console;

/// A path from the command line.
struct Given<'a> {
    path: &'a Path,
    /// Its bytes, unless it is a tree.
    bundle: Option<Vec<u8>>,
    builds: Vec<PooledBuild>,
}

/// Reads one build at a time, so that any number of them take the memory of one. A build that is
/// given twice counts once, at its later position.
pub(crate) fn each_build(
    paths: &[PathBuf],
    console: Console,
    warnings: &mut Vec<Warning>,
    mut visit: impl FnMut(BundledBuild, &mut Vec<Warning>),
) -> Result<()> {
    let (mut all, mut latest_positions) = (Vec::new(), HashMap::new());
    for path in paths {
        let given = Given::list(path).map_err(|problem| within(path, problem))?;
        for PooledBuild { build, position, .. } in &given.builds {
            if latest_positions.contains_key(build) {
                let detail = format!(
                    "{build} is in {} too, and counts only once. To add up two selections of a build, bundle them as one",
                    path.display()
                );
                warnings.push(Warning::new(WarningCode::BuildsPassedOver, detail));
            }
            let latest = latest_positions.entry(build.clone()).or_insert(0);
            *latest = *position.max(latest);
        }
        all.push(given);
    }
    for Given { path, bundle, builds } in all {
        let mut reader = bundle.as_deref().map(BundleReader::new).transpose()?;
        for PooledBuild { build, position, .. } in builds {
            let counts = latest_positions.get(&build) == Some(&position);
            let read = match &mut reader {
                Some(reader) if counts => reader.next_build(),
                Some(reader) => reader.next_name().map(|_| None),
                None => counts.then(|| read_tree(path, warnings, console)).transpose(),
            };
            if let Some(old) = read.map_err(|problem| within(path, problem))? {
                latest_positions.remove(&build);
                visit(old, warnings);
            }
        }
    }
    Ok(())
}

impl<'a> Given<'a> {
    fn list(path: &'a Path) -> Result<Self> {
        let bytes = path.is_file().then(|| fs::read(path)).transpose();
        let bundle = bytes
            .map_err(failed_at("read", path))?
            .filter(|bytes| is_bundle(bytes) || bytes.is_empty());
        let builds = match bundle.as_deref().map(BundleReader::new).transpose()? {
            Some(mut reader) => {
                std::iter::from_fn(|| reader.next_name().transpose()).collect::<Result<_>>()?
            }
            None => vec![PooledBuild::new(name_of_tree(path)?, 0, 0)],
        };
        Ok(Self { path, bundle, builds })
    }
}

pub(crate) trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

pub(crate) type OpenBundle = IndexedBundle<Box<dyn Seekable>>;

/// A bundle of version 1 has no index, so all of it is read and given one.
pub(crate) fn open_bundle(path: &Path) -> Result<OpenBundle> {
    let cannot_read = |error| {
        let mut problem = failed_at("read the bundle", path)(error);
        if path.is_relative() {
            problem.hint =
                "give its absolute path: build systems run the compiler in other directories"
                    .into();
        }
        problem
    };
    let (mut file, mut bytes) = (File::open(path).map_err(cannot_read)?, Vec::new());
    let start = [&BUNDLE_MAGIC[..], &[BUNDLE_VERSION]].concat();
    file.by_ref().take(start.len() as u64).read_to_end(&mut bytes).map_err(cannot_read)?;
    let input: Box<dyn Seekable> = if bytes == start {
        Box::new(file)
    } else {
        file.read_to_end(&mut bytes).map_err(cannot_read)?;
        Box::new(Cursor::new(with_index(&bytes).map_err(|problem| within(path, problem))?))
    };
    IndexedBundle::open(input).map_err(|problem| within(path, problem))
}

fn with_index(bundle: &[u8]) -> Result<Vec<u8>> {
    let (mut reader, mut writer) = (BundleReader::new(bundle)?, BundleWriter::default());
    while let Some(old) = reader.next_build()? {
        add_to_bundle(&old, &mut writer);
    }
    writer.finish(Effort::Least).map_err(failed("index the bundle"))
}

pub(crate) fn add_to_bundle(old: &BundledBuild, writer: &mut BundleWriter) {
    let build =
        BuildInBundle { build: old.build.clone(), uploads: old.uploads, has_races: old.has_races };
    writer.add(&build, &old.profile.entries(&old.catalog));
}

fn name_of_tree(path: &Path) -> Result<String> {
    Ok(path.canonicalize().map_err(failed_at("read", path))?.to_string_lossy().into_owned())
}

pub(crate) fn within(path: &Path, mut problem: Problem) -> Problem {
    let name = path.display().to_string();
    if !problem.detail.contains(&name) {
        problem.detail = format!("{name}: {problem}");
    }
    problem
}

fn read_tree(path: &Path, warnings: &mut Vec<Warning>, console: Console) -> Result<BundledBuild> {
    let (catalog, _) = Catalog::from_files(&NotesTree::read(path, console)?.all_files(console)?)?;
    let inputs = Listing::of(path, Path::new(""), Wanted::Data)?.read(Wanted::Data)?;
    inputs.found.require_files(Wanted::Data, &path.display().to_string())?;
    if let Some(first) = pulled_files(&inputs, Provenance::Carried).first() {
        let detail = format!(
            "{} was itself carried from other builds, whose runs would count again",
            first.path
        );
        return Err(Problem::new(
            Code::PulledProfile,
            detail,
            "give the trees or bundles that it was made from, and write --into another directory",
        ));
    }
    let data = inputs.found.files;
    let mut merge = LocalMerge::new(Some(&catalog));
    let found = merge.add(LocalUpload::read(&data, Some(&catalog))?)?;
    let has_races = found.iter().any(|warning| warning.code == WarningCode::InconsistentFlow);
    warnings.extend(found);
    let build = PooledBuild::new(name_of_tree(path)?, 0, merge.runs());
    let profile = merge.into_profile();
    let mut tree = BundledBuild::new(build, 1, catalog, profile);
    tree.has_races = has_races;
    Ok(tree)
}
