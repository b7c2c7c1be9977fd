//! Magic words and record tags.

pub(crate) const DATA_MAGIC: u32 = 0x6763_6461;
pub(crate) const NOTES_MAGIC: u32 = 0x6763_6e6f;
pub(crate) const STREAM_MAGIC: u32 = 0x6763_666e;

pub(crate) const END: u32 = 0;
pub(crate) const FUNCTION: u32 = 0x0100_0000;
pub(crate) const BLOCKS: u32 = 0x0141_0000;
pub(crate) const ARCS: u32 = 0x0143_0000;
pub(crate) const LINES: u32 = 0x0145_0000;
pub(crate) const CONDITIONS: u32 = 0x0147_0000;
pub(crate) const PATHS: u32 = 0x0149_0000;
pub(crate) const OBJECT_SUMMARY: u32 = 0xa100_0000;
pub(crate) const PROGRAM_SUMMARY: u32 = 0xa300_0000;

const FIRST_COUNTER: u32 = 0x01a1_0000;
const COUNTER_STEP: u32 = 0x2_0000;

pub(crate) fn of_counter(number: u32) -> u32 {
    FIRST_COUNTER + number * COUNTER_STEP
}

/// The kind number, if `tag` lies in the range that counter records use.
pub(crate) fn counter_number(tag: u32) -> Option<u32> {
    let distance = tag.checked_sub(FIRST_COUNTER)?;
    (belongs_to_function(tag) && distance % COUNTER_STEP == 0).then_some(distance / COUNTER_STEP)
}

pub(crate) fn belongs_to_function(tag: u32) -> bool {
    tag & 0xff00_ffff == FUNCTION
}
