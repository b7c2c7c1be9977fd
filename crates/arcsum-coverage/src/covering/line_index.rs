//! Gives each line of a build a number, so that the lines that an upload ran are a set of numbers.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use arcsum_format::DataFile;
use arcsum_model::{Code, File, Problem, Warning};
use arcsum_profile::{Catalog, Counts, Object, ObjectId, Profile};
use roaring::RoaringBitmap;

use crate::count::file_names::{FileId, FileNames, each_object};
use crate::count::function::ENTRY;
use crate::count::object::{Mention, counting, mentions};
use crate::count::solve::solve;
use crate::patch::Patch;
use crate::patch::placing::{place, root_of};
use crate::sources::{SourceFile, SourceIndex};

/// The numbers depend only on the notes.
pub struct LineIndex {
    paths: Vec<String>,
    sources: SourceIndex,
    /// Sorted. A line's number is its place here.
    lines: Vec<(FileId, u32)>,
    /// For each object and each of its functions: a block, and a line that ran if that did.
    blocks: Vec<Vec<Vec<(u32, u32)>>>,
}

impl LineIndex {
    /// `notes` are the catalog's files.
    pub fn new(catalog: &Catalog, notes: &[File], sources: &[SourceFile]) -> Self {
        let no_data = Profile::default();
        let entries = no_data.entries(catalog);
        let (mut names, mut by_object) = (FileNames::new(&entries), Vec::new());
        for tables in each_object(&entries, notes) {
            let all = mentions(&tables, &mut names);
            by_object.push(
                all.chunk_by(Mention::is_of_same_line)
                    .flat_map(counting)
                    .copied()
                    .collect::<Vec<_>>(),
            );
        }
        let lines = Vec::from_iter(
            by_object
                .iter()
                .flatten()
                .map(|mention| (mention.file, mention.line))
                .collect::<BTreeSet<_>>(),
        );
        let mut blocks = Vec::new();
        for (mentions, (_, _, object)) in by_object.into_iter().zip(catalog.iter()) {
            let mut functions = vec![Vec::new(); object.notes().functions.len()];
            for Mention { file, line, function, block, .. } in mentions {
                functions[function as usize]
                    .push((block, lines.partition_point(|&known| known < (file, line)) as u32));
            }
            blocks.push(functions);
        }
        Self { paths: names.paths, sources: SourceIndex::new(sources), lines, blocks }
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        let of_blocks: usize =
            self.blocks.iter().flatten().map(|blocks| 24 + 8 * blocks.capacity()).sum();
        let of_paths: usize = self.paths.iter().map(|path| 50 + path.len()).sum();
        (of_blocks + 8 * self.lines.len() + of_paths + self.sources.memory()) as u64
    }

    /// The lines that these files of `catalog`'s objects show to have run.
    pub fn lines_run(&self, files: &[(ObjectId, DataFile)], catalog: &Catalog) -> RoaringBitmap {
        self.lines_of_counts(&Counts::new(files.iter().cloned()), catalog)
    }

    /// The same, for an upload's counts.
    pub fn lines_of_counts(&self, counts: &Counts, catalog: &Catalog) -> RoaringBitmap {
        let mut run = vec![0_u8; self.lines.len().div_ceil(8)];
        for file in counts.files() {
            let id = file.object();
            let Some(((_, object), functions)) = catalog.get(id).zip(self.blocks.get(id.index()))
            else {
                continue;
            };
            // A file has some of its notes' functions, in their order.
            let mut in_notes = object.notes().functions.iter().enumerate();
            let numbers: Vec<_> = file
                .functions()
                .map(|found| found.and_then(|found| in_notes.find(|(_, it)| it.id == found.id)))
                .collect();
            file.each_arcs(|position, arcs| {
                let Some(&Some((number, _))) = numbers.get(position) else { return };
                let has_run = blocks_run(object, number, arcs);
                let blocks = functions.get(number).into_iter().flatten();
                for &(_, line) in blocks.filter(|(block, _)| has_run[*block as usize]) {
                    run[line as usize / 8] |= 1 << (line % 8);
                }
            });
        }
        let mut run = RoaringBitmap::from_lsb0_bytes(0, &run);
        run.optimize();
        run
    }

    /// If there are sources, only theirs.
    pub fn all_lines(&self) -> RoaringBitmap {
        let files = (0..self.paths.len()).filter(|&file| {
            self.sources.is_empty() || self.sources.get(&self.paths[file]).is_some()
        });
        files.flat_map(|file| self.numbers(file, 0..=u32::MAX)).collect()
    }

    fn numbers(&self, file: usize, lines: RangeInclusive<u32>) -> std::ops::Range<u32> {
        let start = self.lines.partition_point(|&known| known < (file as FileId, *lines.start()));
        start as u32
            ..self.lines.partition_point(|&known| known <= (file as FileId, *lines.end())) as u32
    }

    /// Those with code at `FILE:LINE` or `FILE:FIRST-LAST`.
    pub fn lines_at(&self, place: &str) -> Result<RoaringBitmap, Problem> {
        let parse = || {
            let (name, lines) = place.rsplit_once(':')?;
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            Some((name.trim_start_matches("./"), first.parse().ok()?..=last.parse().ok()?))
        };
        let (name, lines) = parse().filter(|(_, lines)| !lines.is_empty()).ok_or_else(|| {
            Problem::bad_request(format!("{place:?} is not FILE:LINE or FILE:FIRST-LAST"))
        })?;
        let mut found: Vec<_> = (0..self.paths.len())
            .filter(|&file| root_of(&self.paths[file], name).is_some())
            .collect();
        let is_exact = |file: &usize| {
            let path = &self.paths[*file];
            path == name || self.sources.get(path).is_some_and(|source| source.name == name)
        };
        if found.iter().any(is_exact) {
            return Ok(found
                .into_iter()
                .filter(is_exact)
                .flat_map(|file| self.numbers(file, lines.clone()))
                .collect());
        }
        found.retain(|&file| {
            self.sources.is_empty() || self.sources.get(&self.paths[file]).is_some()
        });
        match found[..] {
            [file] => Ok(self.numbers(file, lines).collect()),
            [] => Err(Problem::new(
                Code::NotFound,
                format!("the build has no code from a file {name}"),
                "`arcsum coverage` lists its files",
            )),
            [a, b, ..] => Err(Problem::bad_request(format!(
                "{name} could be {} or {}: give more of its path",
                self.paths[a], self.paths[b]
            ))),
        }
    }

    /// Those of a patch's lines that have code. Where it removes lines and adds no code, the
    /// nearest line on either side stands for the place.
    pub fn lines_of(
        &self,
        patch: &Patch,
        warnings: &mut Vec<Warning>,
    ) -> Result<RoaringBitmap, Problem> {
        let paths: Vec<_> = self.paths.iter().map(String::as_str).collect();
        let files: HashMap<_, _> = paths.iter().copied().zip(0..).collect();
        let mut numbers = RoaringBitmap::new();
        for located in place(patch, &paths, &self.sources, warnings)? {
            for &file in located.paths.iter().filter_map(|path| files.get(path.as_str())) {
                let all = self.numbers(file, 0..=u32::MAX);
                for change in &located.changes.changes {
                    let from = |line| self.numbers(file, line..=u32::MAX).start;
                    let (start, end) = (from(change.added.start), from(change.added.end));
                    let margin = u32::from(start == end && change.removes);
                    numbers.insert_range(
                        start.saturating_sub(margin).max(all.start)..(end + margin).min(all.end),
                    );
                }
            }
        }
        Ok(numbers)
    }
}

fn blocks_run(object: &Object, function: usize, counters: &[i64]) -> Vec<bool> {
    let notes = &object.notes().functions[function];
    let mut counts = vec![0_i64; notes.blocks as usize];
    for (arc, count) in notes.arcs.iter().zip(solve(object, function, counters).unwrap_or_default())
    {
        for block in [Some(arc.to), (arc.from == ENTRY).then_some(ENTRY)].into_iter().flatten() {
            counts[block as usize] = counts[block as usize].saturating_add(count);
        }
    }
    counts.into_iter().map(|count| count > 0).collect()
}
