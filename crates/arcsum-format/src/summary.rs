//! The summary records of a data file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cursor::{Cursor, Result};
use crate::{Cause, tag};

/// Pairing summaries takes quadratic time, and no object is linked into more programs than this.
const MOST_PROGRAMS: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Summary {
    /// Kernel and `-fprofile-info-section` files have none.
    Absent,
    /// From GCC 9.
    Object { runs: u32, sum_max: u32 },
    /// Up to GCC 8: one for each program that links the object.
    Programs(Vec<ProgramSummary>),
    /// clang writes its summary after the functions.
    Clang { runs: u32, form: ClangForm },
}

/// The records in which clang has written its run count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClangForm {
    /// A nine-word object summary, then an empty program summary.
    ObjectAndProgram,
    /// A three-word program summary.
    Program,
    /// A two-word object summary.
    Object,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramSummary {
    pub checksum: u32,
    /// Arc counters in the whole program.
    pub counters: u32,
    pub runs: u32,
    pub sum_all: i64,
    pub run_max: i64,
    pub sum_max: i64,
    pub histogram: Histogram,
}

/// The buckets in use, by number.
pub type Histogram = BTreeMap<u8, Bucket>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bucket {
    pub population: u32,
    pub minimum: i64,
    pub total: i64,
}

impl Summary {
    /// Executions counted, or `None` without a summary.
    pub fn runs(&self) -> Option<u64> {
        match self {
            Self::Absent => None,
            Self::Object { runs, .. } | Self::Clang { runs, .. } => Some(u64::from(*runs)),
            Self::Programs(all) => Some(all.iter().map(|program| u64::from(program.runs)).sum()),
        }
    }

    /// Takes in a summary record that comes ahead of the functions, as GCC writes it.
    pub(crate) fn read_leading(&mut self, record: u32, mut body: Cursor<'_>) -> Result<()> {
        let what = "a summary";
        match (record, body.dialect.has_object_summary(), &mut *self) {
            (tag::OBJECT_SUMMARY, true, Self::Absent) if body.rest().len() == 8 => {
                *self = Self::Object { runs: body.word(what)?, sum_max: body.word(what)? };
            }
            (tag::OBJECT_SUMMARY, true, Self::Absent) => return Err(body.bad_length(what)),
            (tag::PROGRAM_SUMMARY, false, Self::Absent) => {
                *self = Self::Programs(vec![read_program(body)?]);
            }
            (tag::PROGRAM_SUMMARY, false, Self::Programs(all)) if all.len() == MOST_PROGRAMS => {
                return Err(Cause::TooMany("program summaries").at(body.offset() - 8));
            }
            (tag::PROGRAM_SUMMARY, false, Self::Programs(all)) => all.push(read_program(body)?),
            _ => return Err(Cause::Misplaced(what).at(body.offset() - 8)),
        }
        Ok(())
    }

    /// Takes in a summary record that follows the functions, as clang writes it.
    pub(crate) fn read_trailing(&mut self, record: u32, mut body: Cursor<'_>) -> Result<()> {
        let what = "a summary";
        let (form, words_before_runs) = match (record, body.rest().len() / 4, &*self) {
            (tag::OBJECT_SUMMARY, 9, Self::Absent) => (ClangForm::ObjectAndProgram, 2),
            (tag::OBJECT_SUMMARY, 2, Self::Absent) => (ClangForm::Object, 0),
            (tag::PROGRAM_SUMMARY, 3, Self::Absent) => (ClangForm::Program, 2),
            (tag::PROGRAM_SUMMARY, 0, Self::Clang { form: ClangForm::ObjectAndProgram, .. }) => {
                return Ok(());
            }
            _ => return Err(Cause::Misplaced(what).at(body.offset() - 8)),
        };
        body.take(4 * words_before_runs, what)?;
        *self = Self::Clang { runs: body.word(what)?, form };
        Ok(())
    }
}

fn read_program(whole: Cursor<'_>) -> Result<ProgramSummary> {
    let (what, mut body) = ("a program summary", whole);
    let mut summary = ProgramSummary {
        checksum: body.word(what)?,
        counters: body.word(what)?,
        runs: body.word(what)?,
        sum_all: body.counter(what)?,
        run_max: body.counter(what)?,
        sum_max: body.counter(what)?,
        histogram: Histogram::new(),
    };
    let mut bitmap = [0; 8];
    for word in &mut bitmap {
        *word = body.word(what)?;
    }
    for number in (0..=u8::MAX).filter(|n| bitmap[usize::from(n / 32)] >> (n % 32) & 1 == 1) {
        let bucket = Bucket {
            population: body.word(what)?,
            minimum: body.counter(what)?,
            total: body.counter(what)?,
        };
        summary.histogram.insert(number, bucket);
    }
    if body.is_empty() { Ok(summary) } else { Err(whole.bad_length(what)) }
}
