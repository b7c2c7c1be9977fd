//! Small pieces of wording shared by messages, the terminal and the pages.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Text that cannot steer a terminal: control characters and invalid UTF-8 become escapes.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::with_capacity(bytes.as_ref().len());
    for chunk in bytes.as_ref().utf8_chunks() {
        let plain = chunk.valid().bytes().take_while(|byte| (b' '..=b'~').contains(byte)).count();
        let (plain, rest) = chunk.valid().split_at(plain);
        text.push_str(plain);
        for c in rest.chars() {
            let reorders_text = matches!(
                c,
                '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
            );
            if c.is_control() || reorders_text {
                text.extend(c.escape_default());
            } else {
                text.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 file`, `2 files`.
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{} {noun}s", grouped(number)),
    }
}

/// A fraction as a percentage that never rounds to all or nothing unless it is.
pub fn percent(fraction: f64) -> String {
    match 100.0 * fraction {
        ..=0.0 => "0%".into(),
        ..0.05 => "<0.1%".into(),
        100.0.. => "100%".into(),
        value => format!("{:.1}%", value.min(99.9)),
    }
}

/// `word`, quoted if a shell would otherwise change it.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=+/.,:@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

/// The number, from 1, of the line that has the byte at `offset`.
pub fn line_number(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// A moment, written in RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(into = "String", try_from = "String")]
#[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
pub struct Timestamp(u64);

impl Timestamp {
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    pub fn from_nanos(since_epoch: u64) -> Self {
        Self(since_epoch)
    }

    pub fn nanos(self) -> u64 {
        self.0
    }

    /// Zero if the clock has gone back since.
    pub fn elapsed(self) -> Duration {
        Duration::from_nanos(Self::now().0.saturating_sub(self.0))
    }

    fn system_time(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.0)
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(u64::try_from(since_epoch.as_nanos()).unwrap_or(u64::MAX))
    }
}

/// To the second, for people.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_seconds(self.system_time()).fmt(f)
    }
}

impl From<Timestamp> for String {
    fn from(time: Timestamp) -> Self {
        humantime::format_rfc3339(time.system_time()).to_string()
    }
}

impl std::str::FromStr for Timestamp {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // In a query, the + of an offset arrives as a space unless the sender escaped it.
        let restored = match text.rsplit_once(' ') {
            Some((time, offset)) if time.contains('T') => format!("{time}+{offset}"),
            _ => text.to_owned(),
        };
        match restored.parse::<jiff::Timestamp>() {
            Ok(time) => Ok(SystemTime::from(time).into()),
            Err(_) => Err(format!(
                "{text:?} is not a time with its zone, such as 2026-01-31T09:30:00Z or 2026-01-31T10:30:00+01:00"
            )),
        }
    }
}

impl TryFrom<String> for Timestamp {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_outside_cannot_steer_a_terminal() {
        assert_eq!(printable(b"a\x1b[2J\n\xff \xc3\xa9"), "a\\u{1b}[2J\\n\\xff \u{e9}");
    }

    #[test]
    fn numbers_and_words_are_spelled_for_people() {
        assert_eq!(counted(1, "run"), "1 run");
        assert_eq!(
            [0.0, 1e-9, 0.5, 0.99999, 1.0].map(percent),
            ["0%", "<0.1%", "50.0%", "99.9%", "100%"]
        );
        assert_eq!(counted(1_234_567, "run"), "1,234,567 runs");
        assert_eq!(shell_word("-fprofile-use=/a b/it's"), r"'-fprofile-use=/a b/it'\''s'");
    }
}
