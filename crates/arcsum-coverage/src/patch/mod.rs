//! What a unified diff changes, in terms of the files that it leads to.

pub(crate) mod coverage;
pub(crate) mod looks;
pub(crate) mod placing;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use arcsum_model::{Code, Problem, printable};
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use diffy::{Hunk, Line};

use self::looks::{Looks, Scanner, is_code_file};

/// A unified diff.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// By their new names.
    pub(crate) files: BTreeMap<String, FileChanges>,
    /// What the reverse diff would change, by their old names.
    pub(crate) old_files: BTreeMap<String, FileChanges>,
    /// Whether the names start with a `b/` or the like, if that shows.
    has_prefix: Option<bool>,
    pub(crate) is_empty: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FileChanges {
    pub(crate) changes: Vec<Change>,
    /// The new lines that the diff shows, changed or not.
    pub(crate) shown: BTreeMap<u32, ShownLine>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ShownLine {
    pub(crate) hash: LineHash,
    pub(crate) looks: Looks,
}

/// One run of added and removed lines.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    /// Empty, at the next line, if it only removes.
    pub(crate) added: Range<u32>,
    /// The most that any removed line looks like. `None` if it removes none.
    pub(crate) removed: Option<Looks>,
    /// The number of lines that earlier changes add to the file.
    added_before: u32,
}

/// Of a line's ASCII letters and digits, which no checkout or editor changes by the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LineHash(pub(crate) u32);

impl LineHash {
    pub(crate) fn of(line: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        line.iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .for_each(|&byte| hasher.write_u8(byte));
        Self(hasher.finish() as u32)
    }
}

impl Change {
    fn added_through(&self) -> u32 {
        self.added_before.saturating_add(self.added.end - self.added.start)
    }
}

impl FileChanges {
    /// With `is_reversed`, it takes the removed lines for the added.
    fn take_in(&mut self, hunk: &Hunk<'_, [u8]>, is_reversed: bool) {
        // An empty range names the line before it.
        let range = if is_reversed { hunk.old_range() } else { hunk.new_range() };
        let mut number = u32::try_from(range.start())
            .unwrap_or(u32::MAX)
            .saturating_add(range.is_empty().into());
        let [mut own, mut other] = [!is_reversed, is_reversed].map(|is_new| {
            Scanner::new(hunk.lines().iter().filter_map(|line| match line {
                Line::Context(text) => Some(*text),
                Line::Insert(text) => is_new.then_some(*text),
                Line::Delete(text) => (!is_new).then_some(*text),
            }))
        });
        for line in hunk.lines() {
            let (Line::Context(text) | Line::Insert(text) | Line::Delete(text)) = line;
            let is_context = matches!(line, Line::Context(_));
            let is_removed = !is_context && matches!(line, Line::Delete(_)) != is_reversed;
            let looks = if is_removed { other.looks(text) } else { own.looks(text) };
            // A change that opens or closes a comment does what an `#if` would.
            if is_context
                && (other.looks(text) == Looks::Nothing) != (looks == Looks::Nothing)
                && let Some(change) = self.changes.last_mut()
            {
                change.removed = Some(Looks::Directive);
            }
            let last = self.changes.last();
            if !is_context && last.is_none_or(|last| last.added.end != number) {
                let added_before = last.map_or(0, Change::added_through);
                self.changes.push(Change { added: number..number, removed: None, added_before });
            }
            if !is_removed {
                self.shown.insert(number, ShownLine { hash: LineHash::of(text), looks });
                number = number.saturating_add(1);
            }
            if let Some(change) = self.changes.last_mut().filter(|_| !is_context) {
                change.added.end = number;
                change.removed = change.removed.max(is_removed.then_some(looks));
            }
        }
    }

    pub(crate) fn adds(&self, line: u32) -> bool {
        self.number_if_unchanged(line).is_none()
    }

    /// The line's number among those that are not added. It is the same on both sides of the diff.
    pub(crate) fn number_if_unchanged(&self, line: u32) -> Option<u32> {
        let begun = self.changes.partition_point(|change| change.added.start <= line);
        match self.changes[..begun].last() {
            Some(change) if change.added.contains(&line) => None,
            last => Some(line.saturating_sub(last.map_or(0, Change::added_through))),
        }
    }

    /// Those that `change` adds, with what they look like.
    pub(crate) fn added_by(&self, change: &Change) -> impl Iterator<Item = (u32, Looks)> + use<'_> {
        self.shown.range(change.added.clone()).map(|(&number, line)| (number, line.looks))
    }

    /// The first line that the diff shows otherwise than a file with these lines has it.
    pub(crate) fn first_difference(&self, lines: &[LineHash]) -> Option<u32> {
        let differs = |&(&number, line): &(&u32, &ShownLine)| {
            lines.get((number as usize).wrapping_sub(1)) != Some(&line.hash)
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
            400 + name.len() + 28 * (file.shown.len() + file.changes.len())
        };
        self.files.iter().chain(&self.old_files).map(of_file).sum::<usize>() as u64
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
            let [old_name, name] = match file.operation() {
                FileOperation::Delete(name) => [Some(name_of(name)), None],
                FileOperation::Create(name) => [None, Some(name_of(name))],
                FileOperation::Modify { original, modified } => {
                    if is_gits || original == modified {
                        patch.has_prefix = Some(original != modified);
                    }
                    [Some(name_of(original)), Some(name_of(modified))]
                }
                // These come without the `a/` and `b/` of the others.
                FileOperation::Rename { from, to } => {
                    [from, to].map(|name| Some(format!("./{}", name_of(name))))
                }
                FileOperation::Copy { to, .. } => [None, Some(format!("./{}", name_of(to)))],
            };
            if let Some(name) =
                name.as_ref().filter(|name| file.patch().is_binary() && is_code_file(name))
            {
                return Err(unusable(format!(
                    "takes {name} for binary, and hides its lines, which git's --text would show"
                )));
            }
            let [reversed, changes] = [true, false].map(|is_reversed| {
                let mut changes = FileChanges::default();
                let hunks = file.patch().as_text().into_iter().flat_map(|text| text.hunks());
                hunks.for_each(|hunk| changes.take_in(hunk, is_reversed));
                Some(changes).filter(|changes| !changes.changes.is_empty())
            });
            patch.old_files.extend(old_name.zip(reversed));
            if let Some((name, changes)) = name.zip(changes)
                && patch.files.insert(name.clone(), changes).is_some()
            {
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
