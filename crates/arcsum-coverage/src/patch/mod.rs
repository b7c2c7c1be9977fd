//! What a unified diff changes, in terms of the files that it leads to.

pub(crate) mod placing;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use arcsum_model::{Code, Problem, printable};
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use diffy::{Hunk, Line};

/// A unified diff.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// By their new names.
    pub(crate) files: BTreeMap<String, FileChanges>,
    /// Whether the names start with a `b/` or the like, if that shows.
    has_prefix: Option<bool>,
    pub(crate) is_empty: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FileChanges {
    pub(crate) changes: Vec<Change>,
    /// The new lines that the diff shows, changed or not.
    shown: BTreeMap<u32, LineHash>,
}

/// One run of added and removed lines.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    /// Empty, at the next line, if it only removes.
    pub(crate) added: Range<u32>,
    pub(crate) removes: bool,
}

/// Of a line's ASCII letters and digits, which no checkout or editor changes by the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LineHash(u32);

impl LineHash {
    pub(crate) fn of(line: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        line.iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .for_each(|&byte| hasher.write_u8(byte));
        Self(hasher.finish() as u32)
    }
}

impl FileChanges {
    fn take_in(&mut self, hunk: &Hunk<'_, [u8]>) {
        // An empty range names the line before it.
        let range = hunk.new_range();
        let mut number = u32::try_from(range.start())
            .unwrap_or(u32::MAX)
            .saturating_add(range.is_empty().into());
        for line in hunk.lines() {
            if !matches!(line, Line::Context(_))
                && self.changes.last().is_none_or(|last| last.added.end != number)
            {
                self.changes.push(Change { added: number..number, removes: false });
            }
            if let Line::Context(text) | Line::Insert(text) = line {
                self.shown.insert(number, LineHash::of(text));
                number = number.saturating_add(1);
            }
            match (line, self.changes.last_mut()) {
                (Line::Insert(_), Some(change)) => change.added.end = number,
                (Line::Delete(_), Some(change)) => change.removes = true,
                _ => {}
            }
        }
    }

    pub(crate) fn adds(&self, line: u32) -> bool {
        let later = self.changes.partition_point(|change| change.added.end <= line);
        self.changes.get(later).is_some_and(|change| change.added.contains(&line))
    }

    /// The first line that the diff shows otherwise than a file with these lines has it.
    pub(crate) fn first_difference(&self, lines: &[LineHash]) -> Option<u32> {
        let differs = |&(&number, hash): &(&u32, _)| {
            lines.get((number as usize).wrapping_sub(1)) != Some(hash)
        };
        self.shown.iter().find(differs).map(|(number, _)| *number)
    }
}

fn unusable(cause: impl std::fmt::Display) -> Problem {
    let hint = "give one unified diff, as `git diff --no-color BASE...HEAD` writes it";
    Problem::new(Code::BadRequest, format!("the patch {cause}"), hint)
}

/// Undoes what a shell on Windows does to git's output.
fn as_git_wrote_it(text: &[u8]) -> Cow<'_, [u8]> {
    let mut text = Cow::from(text);
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&text) {
        text = encoding.decode(&text).0.into_owned().into_bytes().into();
    }
    let lines = || text.split(|&byte| byte == b'\n');
    if lines().next().is_some_and(|first| first.ends_with(b"\r")) {
        let plain: Vec<_> = lines().map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
        return plain.join(&b'\n').into();
    }
    text
}

impl Patch {
    /// About how many bytes it takes at most to parse `text`, and to hold the result.
    pub fn memory_to_parse(text: &[u8]) -> u64 {
        3 * text.len() as u64 + 128 * memchr::memchr_iter(b'\n', text).count() as u64
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        let of_file = |(name, file): (&String, &FileChanges)| {
            400 + name.len() + 24 * (file.shown.len() + file.changes.len())
        };
        self.files.iter().map(of_file).sum::<usize>() as u64
    }

    /// As git or diff writes it. An empty one changes nothing.
    pub fn parse(text: &[u8]) -> Result<Self, Problem> {
        let text = as_git_wrote_it(text);
        let mut patch = Self { is_empty: text.trim_ascii().is_empty(), ..Self::default() };
        if patch.is_empty {
            return Ok(patch);
        }
        let has_line = |start: &str| {
            text.split(|&byte| byte == b'\n').any(|line| line.starts_with(start.as_bytes()))
        };
        if has_line("diff --cc ") || has_line("diff --combined ") {
            return Err(unusable("is the combined diff of a merge"));
        }
        let is_gits = has_line("diff --git ");
        let options = if is_gits { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
        let name_of = |name: &[u8]| printable(name.trim_ascii_end());
        for file in PatchSet::parse_bytes(&text, options) {
            let file = file.map_err(|error| {
                unusable(format!("cannot be read: {}", printable(error.to_string())))
            })?;
            let name = match file.operation() {
                FileOperation::Delete(_) => continue,
                FileOperation::Create(name) => name_of(name),
                FileOperation::Modify { original, modified } => {
                    if is_gits || original == modified {
                        patch.has_prefix = Some(original != modified);
                    }
                    name_of(modified)
                }
                // These come without the `b/` of the others.
                FileOperation::Rename { to, .. } | FileOperation::Copy { to, .. } => {
                    format!("./{}", name_of(to))
                }
            };
            let mut changes = FileChanges::default();
            file.patch()
                .as_text()
                .into_iter()
                .flat_map(|text| text.hunks())
                .for_each(|hunk| changes.take_in(hunk));
            if !changes.changes.is_empty() && patch.files.insert(name.clone(), changes).is_some() {
                return Err(unusable(format!(
                    "changes {name} twice, as a series of commits does, so its line numbers are of different versions"
                )));
            }
        }
        Ok(patch)
    }

    /// The ways to read its names: without their first directory, or with it.
    pub(crate) fn readings(&self) -> impl Iterator<Item = fn(&str) -> &str> + use<> {
        fn whole(name: &str) -> &str {
            name.strip_prefix("./").unwrap_or(name)
        }
        fn stripped(name: &str) -> &str {
            name.split_once('/').map_or(name, |(_, rest)| rest)
        }
        let stripped = (self.has_prefix != Some(false)).then_some(stripped as fn(&str) -> &str);
        stripped.into_iter().chain((self.has_prefix != Some(true)).then_some(whole as _))
    }
}
