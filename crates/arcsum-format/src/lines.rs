//! The line tables of a notes file: which source lines each block has.

use crate::cursor::{Cursor, Result};
use crate::{FileKind, Notes, tag};

/// One line of one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockLine<'a> {
    /// The function's place in [`Notes::functions`].
    pub function: usize,
    /// It has not been checked against the function's number of blocks.
    pub block: u32,
    pub source: &'a [u8],
    pub line: u32,
}

/// Visits the lines of notes that [`Notes::parse`] has taken, in file order, up to any damage.
pub fn read_lines<'a>(bytes: &'a [u8], mut visit: impl FnMut(BlockLine<'a>)) -> Result<()> {
    let mut cursor = Cursor::open(bytes, FileKind::Notes)?;
    Notes::read_header(&mut cursor)?;
    let mut functions = 0_usize;
    while !cursor.is_empty() {
        let (record, mut body) = (cursor.word("a record tag")?, cursor.body("a record")?);
        functions += usize::from(record == tag::FUNCTION);
        let Some(function) = functions.checked_sub(1).filter(|_| record == tag::LINES) else {
            continue;
        };
        let what = "a line record";
        let (block, mut source) = (body.word(what)?, &[][..]);
        while !body.is_empty() {
            match body.word(what)? {
                0 => source = body.string(what)?,
                line => visit(BlockLine { function, block, source, line }),
            }
        }
    }
    Ok(())
}
