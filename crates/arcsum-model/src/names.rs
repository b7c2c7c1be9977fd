//! Names that are checked when they are made, so that the rest of the code can rely on them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

macro_rules! checked_name {
    ($(#[$doc:meta])* $name:ident, $rule:expr, $is_valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                if $is_valid(text.as_str()) {
                    return Ok(Self(text));
                }
                Err(format!("{:?} is not {}", text.chars().take(250).collect::<String>(), $rule))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

checked_name!(
    /// One instrumented compilation: `PROJECT/NAME`.
    BuildName,
    "a build name: use PROJECT/NAME, such as lua/4f2a9c1, each part being up to 100 letters, \
     digits and . _ + -, and starting with a letter, a digit or _",
    |text: &str| text.split_once('/').is_some_and(|(a, b)| is_name_part(a) && is_name_part(b))
);

checked_name!(
    /// The first part of a [`BuildName`].
    ProjectName,
    "a project name: use up to 100 letters, digits and . _ + -, starting with a letter, a digit or _",
    is_name_part
);

checked_name!(
    /// The key under which an upload counts once.
    UploadId,
    "an upload id: use 1 to 200 bytes of text without control characters",
    is_short_text
);

checked_name!(
    /// A runner that never clears its files. The code calls it a sender, since a source is a file of
    /// code. This is its released name, which the OpenAPI document has too.
    SourceName,
    "a sender's name: use 1 to 200 bytes of text without control characters",
    is_short_text
);

fn is_name_part(part: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte);
    part.len() <= 100
        && part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && part.bytes().all(allowed)
}

/// `.` and `..` are out because clients remove them from a URL's path.
fn is_short_text(text: &str) -> bool {
    (1..=200).contains(&text.len())
        && !text.chars().any(char::is_control)
        && !matches!(text, "." | "..")
}

impl BuildName {
    pub fn project(&self) -> &str {
        self.0.split_once('/').map_or("", |(project, _)| project)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }
}

/// `PROJECT/NAME`, or `PROJECT/NAME@POSITION` for the build as it was then.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildAt {
    pub build: BuildName,
    pub position: Option<u64>,
}

impl BuildAt {
    pub fn new(build: BuildName, position: Option<u64>) -> Self {
        Self { build, position }
    }
}

impl FromStr for BuildAt {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (build, position) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        let position = position.map(str::parse).transpose();
        Ok(Self {
            build: build.parse()?,
            position: position.map_err(|_| "a position must follow the @")?,
        })
    }
}

impl fmt::Display for BuildAt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.build.fmt(f)?;
        self.position.map_or(Ok(()), |position| write!(f, "@{position}"))
    }
}

impl UploadId {
    /// An id made from a hash or from random bytes.
    pub fn from_bits(bits: u128) -> Self {
        Self(format!("{bits:032x}"))
    }

    /// The id of a further upload that belongs with this one: `ID+SUFFIX`, or its hash if that is too long.
    pub fn with_suffix(&self, suffix: impl fmt::Display) -> Self {
        let text = format!("{self}+{suffix}");
        text.parse().unwrap_or_else(|_| {
            let mut bits = [0; 16];
            blake3::Hasher::new().update(text.as_bytes()).finalize_xof().fill(&mut bits);
            Self::from_bits(u128::from_le_bytes(bits))
        })
    }

    /// The id of a run's upload with this number, from 1.
    pub fn of_part(&self, number: u32) -> Self {
        if number == 1 { self.clone() } else { self.with_suffix(number) }
    }
}

/// An upload's or a build's labels, by key.
pub type Labels = BTreeMap<String, String>;

/// `KEY=VALUE`. The value is any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    key: String,
    value: String,
}

impl Label {
    /// Marks an upload that is known to lack counts, or to have some twice.
    pub const INEXACT: &str = "inexact";

    /// Its value is the id of a refused or partial upload that this one makes good.
    pub const COMPLETES: &str = "completes";

    /// How the command of `arcsum run` ended: its exit status, `running` or `unknown`.
    pub const EXIT: &str = "exit";

    /// Of some keys, the one that most likely names tests. It is none that arcsum adds by itself.
    pub fn key_of_tests<'a>(keys: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        let own = keys.filter(|key| !["host", "exit", "completes", "inexact"].contains(key));
        own.min_by_key(|&key| (key != "test", key != "suite"))
    }

    pub fn completing(id: &UploadId) -> Self {
        Self { key: Self::COMPLETES.into(), value: id.to_string() }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    pub fn is_in(&self, labels: &Labels) -> bool {
        labels.get(&self.key) == Some(&self.value)
    }

    /// Fails if one key has two values.
    pub fn collect(all: impl IntoIterator<Item = Self>) -> Result<Labels, String> {
        let mut labels = Labels::new();
        for Self { key, value } in all {
            if labels.insert(key.clone(), value.clone()).is_some_and(|first| first != value) {
                return Err(format!("the label {key} is given two values; a key takes one"));
            }
        }
        Ok(labels)
    }
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-/".contains(c);
        match text.split_once('=') {
            Some((key, value)) if !key.is_empty() && key.chars().all(allowed) => {
                Ok(Self { key: key.into(), value: value.into() })
            }
            _ => Err(format!(
                "{text:?} is not a label: use KEY=VALUE, with a key of letters, digits and . _ - /"
            )),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_name_is_safe_as_a_file_name_and_in_a_url() {
        let build: BuildName = "g++/v1.2-rc_1".parse().unwrap();
        assert_eq!((build.project(), build.name()), ("g++", "v1.2-rc_1"));
        for bad in ["lua", "lua/", "/x", "a/b/c", "../x", "a/..", "a/.x", "a@b/c", "a/-x", "a/b c"]
        {
            assert!(bad.parse::<BuildName>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_label_value_is_any_text() {
        let label: Label = "cmd=a=b <c>\n".parse().unwrap();
        assert_eq!((label.key(), label.value()), ("cmd", "a=b <c>\n"));
        assert!("=x".parse::<Label>().is_err());
        assert!(Label::collect(["a=1", "a=2"].map(|text| text.parse().unwrap())).is_err());
    }
}
