use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::Timestamp;

/// A length of time such as `30s` or `1h 30min`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // humantime panics on a sum of 2^64 seconds. Within these bounds none comes to a tenth of that.
    let has_long_number = text
        .split(|c: char| !c.is_ascii_digit() && !c.is_whitespace())
        .any(|number| number.chars().filter(char::is_ascii_digit).count() > 10);
    if text.len() > 64 || has_long_number {
        return Err("that length of time is too large".into());
    }
    humantime::parse_duration(text).map_err(|error| error.to_string())
}

/// A time, a date, which starts at midnight UTC, or an age such as `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Moment {
    At(Timestamp),
    /// Measured on the daemon's clock, as the times of uploads are.
    Ago(Duration),
}

impl Moment {
    pub fn time(self) -> Timestamp {
        match self {
            Self::At(time) => time,
            Self::Ago(age) => {
                let nanos = u64::try_from(age.as_nanos()).unwrap_or(u64::MAX);
                Timestamp::from_nanos(Timestamp::now().nanos().saturating_sub(nanos))
            }
        }
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).map(Self::At);
        time.or_else(|_| parse_duration(text).map(Self::Ago)).map_err(|_| {
            format!(
                "{text:?} is not an age such as 7d, a date such as 2026-01-31, or a time with its zone such as 2026-01-31T09:30:00Z"
            )
        })
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::At(time) => String::from(time).fmt(f),
            Self::Ago(age) => humantime::format_duration(age).fmt(f),
        }
    }
}
