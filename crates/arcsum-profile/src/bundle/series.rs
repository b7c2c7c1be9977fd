//! Packs the numbers of one function in one build.
//!
//! Each becomes a code. 0 is zero. Flow repeats counts, so up to [`RECENT`] a code repeats the
//! number so many back, among those that were written out. Any other writes a number out.

use super::numbers::{NumberReader, NumberWriter};

const RECENT: u128 = 16;

pub(super) fn pack_series(numbers: &[i64]) -> Vec<u8> {
    let (mut codes, mut written) = (NumberWriter::default(), Vec::new());
    for &number in numbers {
        let mut recent = (1..=RECENT).zip(written.iter().rev());
        if number == 0 {
            codes.put(0_u8);
        } else if let Some((back, _)) = recent.find(|(_, other)| **other == number) {
            codes.put(back);
        } else {
            codes.put(RECENT + u128::from(number.cast_unsigned()));
            written.push(number);
        }
    }
    codes.0
}

/// `None` if the codes are damaged.
pub(super) fn unpack_series(codes: &[u8]) -> Option<Vec<i64>> {
    let (mut numbers, mut written) = (Vec::with_capacity(codes.len()), Vec::new());
    let mut codes = NumberReader(codes);
    while !codes.is_empty() {
        numbers.push(match codes.next::<u128>()? {
            0 => 0,
            back @ 1..=RECENT => *written.iter().nth_back(back as usize - 1)?,
            code => {
                let number = u64::try_from(code - RECENT).ok()?.cast_signed();
                written.push(number);
                number
            }
        });
    }
    Some(numbers)
}

#[cfg(test)]
#[test]
fn every_number_comes_back() {
    let numbers = [0, 1, 16, 17, 1, -1, -16, i64::MAX, i64::MIN, 17, 0, -1];
    assert_eq!(unpack_series(&pack_series(&numbers)).unwrap(), numbers);
}
