//! Numbers of seven bits to the byte, lowest first. They compress better than bincode's.

#[derive(Default)]
pub(super) struct NumberWriter(pub(super) Vec<u8>);

impl NumberWriter {
    pub(super) fn put(&mut self, number: impl Into<u128>) {
        let mut number = number.into();
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    pub(super) fn put_signed(&mut self, number: i64) {
        self.put(fold_sign(number));
    }
}

/// 0, -1, 1, -2 and so on become 0, 1, 2, 3.
pub(super) fn fold_sign(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)).cast_unsigned()
}

pub(super) fn unfold_sign(number: u64) -> i64 {
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}

pub(super) struct NumberReader<'a>(pub(super) &'a [u8]);

impl NumberReader<'_> {
    /// `None` at the end, or if the number does not fit a `T`.
    pub(super) fn next<T: TryFrom<u128>>(&mut self) -> Option<T> {
        let mut number = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = *self.0.split_off_first()?;
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number.try_into().ok();
            }
        }
        None
    }

    pub(super) fn next_signed(&mut self) -> Option<i64> {
        self.next().map(unfold_sign)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
