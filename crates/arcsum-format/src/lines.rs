//! The line tables of a notes file: which source lines each block has.

use std::ops::Range;

use crate::cursor::{Cursor, Result};
use crate::{FileKind, Notes, tag};

/// What the notes say of a function's place in the source, beyond [`crate::FunctionNotes`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct FunctionLines<'a> {
    /// The compiler made it up.
    pub is_artificial: bool,
    /// 0 before GCC 8.
    pub last_line: u32,
    pub runs: Vec<LineRun<'a>>,
    /// The lines of all runs, end to end.
    pub lines: Vec<u32>,
    /// For each arc: whether it leads to the code that follows its block.
    pub falls_through: Vec<bool>,
    /// In the order of their counters.
    pub conditions: Vec<Condition>,
}

/// Some lines of one block, all in one file. The block's number has not been checked.
#[derive(Debug)]
#[non_exhaustive]
pub struct LineRun<'a> {
    pub block: u32,
    pub source: &'a [u8],
    /// Its part of [`FunctionLines::lines`].
    pub lines: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Condition {
    pub block: u32,
    pub terms: u32,
}

/// One for each function of notes that [`Notes::parse`] has taken.
pub fn read_function_lines(bytes: &[u8]) -> Result<Vec<FunctionLines<'_>>> {
    let mut cursor = Cursor::open(bytes, FileKind::Notes)?;
    Notes::read_header(&mut cursor)?;
    let mut functions = Vec::new();
    while !cursor.is_empty() {
        match (cursor.word("a record tag")?, cursor.body("a record")?) {
            (tag::FUNCTION, body) => functions.push(FunctionLines::read(body)?),
            (record, body) => functions
                .last_mut()
                .map_or(Ok(()), |function| function.read_record(record, body))?,
        }
    }
    Ok(functions)
}

impl<'a> FunctionLines<'a> {
    fn read(mut body: Cursor<'a>) -> Result<Self> {
        let (what, mut function) = ("a function record", Self::default());
        if body.dialect.notes_have_flags() {
            body.function_id()?;
            body.string(what)?;
            function.is_artificial = body.word(what)? != 0;
            body.string(what)?;
            let (_line, _column) = (body.word(what)?, body.word(what)?);
            function.last_line = body.word(what)?;
        }
        Ok(function)
    }

    fn read_record(&mut self, record: u32, mut body: Cursor<'a>) -> Result<()> {
        let what = "a line record";
        match record {
            tag::ARCS => {
                body.word(what)?;
                while !body.is_empty() {
                    let (_to, flags) = (body.word(what)?, body.word(what)?);
                    self.falls_through.push(flags & 4 != 0);
                }
            }
            tag::CONDITIONS => {
                while !body.is_empty() {
                    self.conditions
                        .push(Condition { block: body.word(what)?, terms: body.word(what)? });
                }
            }
            tag::LINES => {
                let (block, earlier) = (body.word(what)?, self.runs.len());
                while !body.is_empty() {
                    let (line, end) = (body.word(what)?, self.lines.len());
                    if line == 0 {
                        let source = body.string(what)?;
                        self.runs.extend((!source.is_empty()).then_some(LineRun {
                            block,
                            source,
                            lines: end..end,
                        }));
                    } else if let Some(run) = self.runs[earlier..].last_mut() {
                        self.lines.push(line);
                        run.lines.end += 1;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}
