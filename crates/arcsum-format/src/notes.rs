//! Parses a notes file. Line tables are passed over, and left to [`crate::read_function_lines`].

use crate::cursor::{Cursor, Result};
use crate::data::name_checksum;
use crate::{Cause, CounterKind, Dialect, FileKind, FormatError, FunctionId, Producer, tag};

/// A `.gcno` file. Paths and names are bytes, because compilers do not promise UTF-8.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notes {
    pub dialect: Dialect,
    pub stamp: u32,
    /// The compiler's working directory; empty before GCC 9.
    pub cwd: Vec<u8>,
    pub functions: Vec<FunctionNotes>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionNotes {
    pub id: FunctionId,
    /// The mangled name.
    pub name: Vec<u8>,
    pub source: Vec<u8>,
    pub line: u32,
    pub blocks: u32,
    /// The arcs in file order, which is also their counters' order. Their blocks are known to
    /// exist.
    pub arcs: Vec<FlowArc>,
    counted_arcs: u32,
    conditions: u32,
    prime_paths: u32,
    arc_records: u32,
    has_lines: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowArc {
    pub from: u32,
    pub to: u32,
    /// An arc on the spanning tree has no counter; its count follows from the others.
    pub on_tree: bool,
    /// A fake arc stands for a call that may not return, or may return twice.
    pub fake: bool,
}

impl FunctionNotes {
    /// A function that has only a flow graph. `None` unless it has arcs, all among its `blocks`.
    pub fn of_graph(
        id: FunctionId,
        name: Vec<u8>,
        source: Vec<u8>,
        line: u32,
        blocks: u32,
        arcs: Vec<FlowArc>,
    ) -> Option<Self> {
        let is_sound = !arcs.is_empty() && arcs.iter().all(|arc| arc.from.max(arc.to) < blocks);
        let counted_arcs = arcs.iter().filter(|arc| !arc.on_tree).count().try_into().ok()?;
        is_sound.then(|| Self { blocks, arcs, counted_arcs, ..Self::named(id, name, source, line) })
    }

    fn named(id: FunctionId, name: Vec<u8>, source: Vec<u8>, line: u32) -> Self {
        Self {
            id,
            name,
            source,
            line,
            blocks: 0,
            arcs: Vec::new(),
            counted_arcs: 0,
            conditions: 0,
            prime_paths: 0,
            arc_records: 0,
            has_lines: false,
        }
    }

    /// How many counters of `kind` the function must have, if the notes tell.
    #[inline]
    pub fn implied_counters(&self, kind: CounterKind) -> Option<u32> {
        match kind {
            CounterKind::Arcs => Some(self.counted_arcs),
            CounterKind::TimeProfiler => Some(1),
            CounterKind::Conditions => Some(self.conditions.saturating_mul(2)),
            CounterKind::PrimePaths => Some(self.prime_paths.div_ceil(64)),
            _ => None,
        }
    }

    /// Whether the linker knows it by its name. GCC makes such a function's ident of the name alone.
    pub fn is_public(&self) -> bool {
        name_checksum(0, &self.name) & 0x7fff_ffff == self.id.ident
    }

    fn read(mut body: Cursor<'_>) -> Result<Self> {
        let what = "a function record";
        let id = body.function_id()?;
        let name = body.string("a function name")?.to_vec();
        if body.dialect.notes_have_flags() {
            body.word(what)?;
        }
        let source = body.string("a source name")?.to_vec();
        Ok(Self::named(id, name, source, body.word(what)?))
    }

    fn read_record(
        &mut self,
        record: u32,
        mut body: Cursor<'_>,
        blocks_left: &mut usize,
    ) -> Result<()> {
        let offset = body.offset();
        let length = body.rest().len();
        match record {
            tag::BLOCKS if self.blocks > 0 => {
                return Err(Cause::Misplaced("a block count").at(offset));
            }
            tag::BLOCKS => {
                let counted = body.dialect.notes_have_flags();
                self.blocks =
                    if counted { body.word("a block count")? } else { (length / 4) as u32 };
                let left = blocks_left.checked_sub(self.blocks as usize);
                *blocks_left = left.ok_or_else(|| Cause::TooManyBlocks(self.blocks).at(offset))?;
            }
            tag::ARCS if length % 8 != 4 => return Err(body.bad_length("an arc record")),
            tag::ARCS => {
                self.arc_records += 1;
                let from = self.read_block(&mut body)?;
                while !body.is_empty() {
                    let (to, flags) = (self.read_block(&mut body)?, body.word("an arc")?);
                    let arc = FlowArc { from, to, on_tree: flags & 1 != 0, fake: flags & 2 != 0 };
                    self.counted_arcs += u32::from(!arc.on_tree);
                    self.arcs.push(arc);
                }
            }
            tag::LINES => self.has_lines = true,
            tag::CONDITIONS => self.conditions = (length / 8) as u32,
            tag::PATHS => self.prime_paths = body.word("a path count")?,
            _ => {}
        }
        Ok(())
    }

    fn read_block(&self, body: &mut Cursor<'_>) -> Result<u32> {
        let offset = body.offset();
        match body.word("an arc")? {
            block if block < self.blocks => Ok(block),
            block => Err(Cause::BlockOutOfRange { block, blocks: self.blocks }.at(offset)),
        }
    }
}

impl Notes {
    pub fn new(dialect: Dialect, stamp: u32, cwd: Vec<u8>, functions: Vec<FunctionNotes>) -> Self {
        Self { dialect, stamp, cwd, functions }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::open(bytes, FileKind::Notes)?;
        let start = cursor;
        Self::read(&mut cursor, bytes.len()).map_err(|error| newer_layout(start).unwrap_or(error))
    }

    fn read(cursor: &mut Cursor<'_>, length: usize) -> Result<Self> {
        let mut notes = Self::read_header(cursor)?;
        // Every block but the exit has an arc, which takes more than four bytes.
        let mut blocks_left = length / 4;
        while !cursor.is_empty() {
            let offset = cursor.offset();
            match cursor.word("a record tag")? {
                tag::END if cursor.rest() == [0; 4] => {
                    notes.dialect.producer = Producer::Clang;
                    break;
                }
                tag::FUNCTION => {
                    notes.check_last_function(offset)?;
                    notes.functions.push(FunctionNotes::read(cursor.body("a function record")?)?);
                }
                record if tag::belongs_to_function(record) => {
                    let orphan = || Cause::Misplaced("a function's record").at(offset);
                    let function = notes.functions.last_mut().ok_or_else(orphan)?;
                    let body = cursor.body("a record");
                    body.and_then(|body| function.read_record(record, body, &mut blocks_left))
                        .map_err(|error| error.inside(Some(function.id.ident)))?;
                }
                other => return Err(Cause::UnknownTag(other).at(offset)),
            }
        }
        notes.check_last_function(length)?;
        Ok(notes)
    }

    /// Why these notes must have lost their end, if they show it. GCC's notes have no terminator,
    /// so a cut between two functions, or among the last one's lines, leaves no trace.
    ///
    /// This is apart from [`Self::parse`] so that notes which were stored cut stay readable.
    pub fn sign_of_cut(&self) -> Option<Cause> {
        let last = self.functions.last().filter(|_| self.dialect.has_balanced_flow())?;
        // Every block but the exit has a record of arcs, and the first has the function's own line.
        if last.arc_records + 1 < last.blocks {
            Some(Cause::LastFunctionCut("the arcs of some blocks"))
        } else if last.line != 0 && !last.has_lines {
            Some(Cause::LastFunctionCut("its lines"))
        } else {
            None
        }
    }

    /// Whether `bytes` are nothing but headers, as the steps of an LTO link write: none, one, or
    /// one for each of the processes that shared the file.
    pub fn are_only_headers(mut bytes: &[u8]) -> bool {
        while !bytes.is_empty() {
            let Ok(mut cursor) = Cursor::open(bytes, FileKind::Notes) else { return false };
            if Self::read_header(&mut cursor).is_err() {
                return false;
            }
            bytes = cursor.rest();
        }
        true
    }

    pub(crate) fn read_header(cursor: &mut Cursor<'_>) -> Result<Self> {
        let (what, dialect) = ("the header", cursor.dialect);
        let stamp = cursor.word(what)?;
        // The checksum is always 0 in notes. In the older layout this word is a string length.
        if dialect.has_header_checksum()
            && cursor.word(what)? != 0
            && !dialect.version.is_newer_than_known()
        {
            return Err(Cause::OlderLayout(dialect.version).at(12));
        }
        let cwd = if dialect.notes_have_cwd() { cursor.string("the directory name")? } else { &[] };
        if dialect.notes_have_flags() {
            cursor.word(what)?;
        }
        Ok(Self { dialect, stamp, cwd: cwd.to_vec(), functions: Vec::new() })
    }

    fn check_last_function(&self, offset: usize) -> Result<()> {
        match self.functions.last() {
            Some(last) if last.arcs.is_empty() => {
                Err(Cause::Incomplete("flow graph").at(offset).inside(Some(last.id.ident)))
            }
            _ => Ok(()),
        }
    }
}

/// A clearer error for unreadable notes that have the header of GCC 12 but claim an older version.
fn newer_layout(mut cursor: Cursor<'_>) -> Option<FormatError> {
    let (dialect, what) = (cursor.dialect, "the header");
    let mut word = || cursor.word(what).ok();
    let (_stamp, checksum, directory_bytes) = (word()?, word()?, word()?);
    cursor.take(directory_bytes.into(), what).ok()?;
    let (_flag, first_tag) = (cursor.word(what).ok()?, cursor.word(what).ok()?);
    (checksum == 0 && first_tag == tag::FUNCTION && !dialect.has_header_checksum())
        .then(|| Cause::NewerLayout(dialect.version).at(12))
}
