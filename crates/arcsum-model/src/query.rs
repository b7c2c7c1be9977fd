use std::fmt::{self, Display};
use std::str::FromStr;

use crate::Problem;

type Result<T> = std::result::Result<T, Problem>;

/// A query string. Reading takes parameters out, so that a misspelt one is noticed at the end
/// instead of silently selecting everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn parse(text: &str) -> Self {
        Self(form_urlencoded::parse(text.as_bytes()).into_owned().collect())
    }

    /// Adds the parameter once for each value.
    #[must_use]
    pub fn with(mut self, key: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        self.0.extend(values.into_iter().map(|value| (key.to_owned(), value.to_string())));
        self
    }

    /// Adds the parameter as `true` if it is set.
    #[must_use]
    pub fn with_flag(self, key: &str, set: bool) -> Self {
        self.with(key, set.then_some(true))
    }

    /// Each parameter's name and value.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The options with which the command line says the same.
    pub fn to_options(&self) -> Vec<String> {
        let mut words = Vec::new();
        for (key, value) in self.pairs() {
            let option = format!("--{}", key.replace('_', "-"));
            match key {
                "consistent" | "a_consistent" | "b_consistent" | "no_infer" | "same_source" => {
                    words.push(option)
                }
                _ if value.starts_with('-') => words.push(format!("{option}={value}")),
                _ => words.extend([option, value.into()]),
            }
        }
        words
    }

    pub fn take_all<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<Vec<T>> {
        let invalid = |error| Problem::bad_request(format!("the parameter {key}: {error}"));
        let taken = self.0.extract_if(.., |(name, _)| name == key);
        taken.map(|(_, value)| value.parse().map_err(invalid)).collect()
    }

    /// An empty value counts as none, as in an unfilled form or `id=$UNSET`.
    pub fn take<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<Option<T>> {
        self.0.retain(|(name, value)| name != key || !value.is_empty());
        let mut values = self.take_all(key)?;
        match (values.pop(), values.is_empty()) {
            (value, true) => Ok(value),
            _ => Err(Problem::bad_request(format!("the parameter {key} is given more than once"))),
        }
    }

    pub fn take_flag(&mut self, key: &str) -> Result<bool> {
        match self.take_all::<String>(key)?.last().map(String::as_str) {
            None | Some("false" | "0") => Ok(false),
            Some("" | "true" | "1") => Ok(true),
            Some(other) => {
                Err(Problem::bad_request(format!("{key} is true or false, not {other:?}")))
            }
        }
    }

    /// Fails if a parameter was not taken.
    pub fn finish(self) -> Result<()> {
        match self.0.first() {
            Some((key, _)) => {
                Err(Problem::bad_request(format!("this route has no parameter {key:?}")))
            }
            None => Ok(()),
        }
    }
}

/// With the leading `?`, or empty.
impl Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return Ok(());
        }
        write!(
            f,
            "?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
        )
    }
}
