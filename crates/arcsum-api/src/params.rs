//! Query parameters. The client writes them and the server reads them through the same types.

use std::fmt::{self, Display};
use std::num::NonZeroU32;
use std::str::FromStr;

use crate::{BuildName, FilePath, Label, Labels, Problem, SourceName, Timestamp, UploadId};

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

    fn with_flag(self, key: &str, set: bool) -> Self {
        self.with(key, set.then_some(true))
    }

    fn with_labels(self, labels: &Labels) -> Self {
        self.with("label", labels.iter().map(|(key, value)| format!("{key}={value}")))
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

    fn take_labels(&mut self) -> Result<Labels> {
        Label::collect(self.take_all("label")?).map_err(Problem::bad_request)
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

/// `KEY=VALUE:N`: uploads with that label count N times.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Weight {
    pub label: Label,
    pub times: NonZeroU32,
}

impl FromStr for Weight {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let invalid = || {
            format!("{text:?} is not a weight: use KEY=VALUE:N, with a whole number N from 1 up")
        };
        let (label, times) = text.rsplit_once(':').ok_or_else(invalid)?;
        Ok(Self { label: label.parse()?, times: times.parse().map_err(|_| invalid())? })
    }
}

impl Display for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.label, self.times)
    }
}

/// Which uploads go into a profile, and how many times each. The default is all, once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    pub labels: Vec<Label>,
    pub at: Option<u64>,
    pub consistent: bool,
    pub weights: Vec<Weight>,
    pub balance: Option<String>,
}

impl Selection {
    /// Every key must match, by any one of the values given for it.
    pub fn admits(&self, labels: &Labels) -> bool {
        let matched =
            |key| self.labels.iter().any(|label| label.key() == key && label.is_in(labels));
        self.labels.iter().all(|label| matched(label.key()))
    }

    /// `prefix` goes ahead of each parameter's name.
    pub fn take(query: &mut Query, prefix: &str) -> Result<Self> {
        Ok(Self {
            labels: query.take_all(&format!("{prefix}label"))?,
            at: query.take(&format!("{prefix}at"))?,
            consistent: query.take_flag(&format!("{prefix}consistent"))?,
            weights: query.take_all(&format!("{prefix}weight"))?,
            balance: query.take(&format!("{prefix}balance"))?,
        })
    }

    pub fn add_to(&self, query: Query, prefix: &str) -> Query {
        query
            .with(&format!("{prefix}label"), &self.labels)
            .with(&format!("{prefix}at"), self.at)
            .with_flag(&format!("{prefix}consistent"), self.consistent)
            .with(&format!("{prefix}weight"), &self.weights)
            .with(&format!("{prefix}balance"), &self.balance)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegisterParams {
    pub labels: Labels,
    pub ignore_stamps: bool,
    /// The name of a body that is one bare file.
    pub path: Option<FilePath>,
    /// The registered directory, as an absolute path on the build machine.
    pub prefix_path: Option<String>,
}

impl RegisterParams {
    pub fn take(query: &mut Query) -> Result<Self> {
        Ok(Self {
            labels: query.take_labels()?,
            ignore_stamps: query.take_flag("ignore_stamps")?,
            path: query.take::<String>("path")?.map(FilePath::new),
            prefix_path: query.take("prefix_path")?,
        })
    }

    pub fn to_query(&self) -> Query {
        Query::default()
            .with_labels(&self.labels)
            .with_flag("ignore_stamps", self.ignore_stamps)
            .with("path", &self.path)
            .with("prefix_path", &self.prefix_path)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct UploadParams {
    pub id: Option<UploadId>,
    pub labels: Labels,
    pub partial: bool,
    /// The name of a body that is one bare file.
    pub path: Option<FilePath>,
    pub cumulative: Option<SourceName>,
    /// When a cumulative snapshot's files were read.
    pub read_at: Option<Timestamp>,
    /// Any text that stands for the host and directory, to notice files that are never cleared.
    pub origin: Option<String>,
    pub allow_pulled: bool,
}

impl UploadParams {
    /// Goes ahead of `origin` if the files are deleted once they are sent.
    pub const CLEARED_ORIGIN: &str = "cleared:";

    pub fn take(query: &mut Query) -> Result<Self> {
        Ok(Self {
            id: query.take("id")?,
            labels: query.take_labels()?,
            partial: query.take_flag("partial")?,
            path: query.take::<String>("path")?.map(FilePath::new),
            cumulative: match query.take_all("cumulative")?.as_slice() {
                [] => None,
                [source] => Some(SourceName::clone(source)),
                _ => return Err(Problem::bad_request("an upload has one cumulative source")),
            },
            read_at: query.take("read_at")?,
            origin: query.take("origin")?,
            allow_pulled: query.take_flag("allow_pulled")?,
        })
    }

    pub fn to_query(&self) -> Query {
        Query::default()
            .with("id", &self.id)
            .with_labels(&self.labels)
            .with_flag("partial", self.partial)
            .with("path", &self.path)
            .with("cumulative", &self.cumulative)
            .with("read_at", self.read_at.map(String::from))
            .with("origin", &self.origin)
            .with_flag("allow_pulled", self.allow_pulled)
    }
}

/// How a download names its files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Each file at its object's path.
    #[default]
    Tree,
    /// One directory of `#`-mangled names.
    Flat,
}

impl FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match text {
            "tree" => Ok(Self::Tree),
            "flat" => Ok(Self::Flat),
            _ => Err(format!("a layout is tree or flat, not {text:?}")),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileParams {
    pub selection: Selection,
    pub layout: Layout,
    pub with_notes: bool,
    /// Adds the [`crate::PROFILE_INFO_ENTRY`] to the archive.
    pub with_info: bool,
    /// The build to rewrite the profile for.
    pub target: Option<BuildName>,
    pub same_source: bool,
    /// Where the files will be put. Only the flags of the flat layout depend on it.
    pub into: Option<String>,
    /// Overrides the registered prefix path in the flags of the flat layout.
    pub prefix_path: Option<String>,
}

impl ProfileParams {
    pub fn take(query: &mut Query) -> Result<Self> {
        Ok(Self {
            selection: Selection::take(query, "")?,
            layout: query.take("layout")?.unwrap_or_default(),
            with_notes: query.take_flag("with_notes")?,
            with_info: query.take_flag("with_info")?,
            target: query.take("for")?,
            same_source: query.take_flag("same_source")?,
            into: query.take("into")?,
            prefix_path: query.take("prefix_path")?,
        })
    }

    pub fn to_query(&self) -> Query {
        self.selection
            .add_to(Query::default(), "")
            .with("layout", (self.layout == Layout::Flat).then_some("flat"))
            .with_flag("with_notes", self.with_notes)
            .with_flag("with_info", self.with_info)
            .with("for", &self.target)
            .with_flag("same_source", self.same_source)
            .with("into", &self.into)
            .with("prefix_path", &self.prefix_path)
    }
}

/// A comparison of the route's build, A, with B.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiffParams {
    pub a_selection: Selection,
    pub b: BuildName,
    pub b_selection: Selection,
    /// How many of the functions that moved most to list.
    pub limit: usize,
}

impl DiffParams {
    pub fn take(query: &mut Query) -> Result<Self> {
        let missing = || Problem::bad_request("name the build to compare with: ?b=PROJECT/NAME");
        Ok(Self {
            a_selection: Selection::take(query, "")?,
            b: query.take("b")?.ok_or_else(missing)?,
            b_selection: Selection::take(query, "b_")?,
            limit: query.take("limit")?.unwrap_or(20),
        })
    }

    pub fn to_query(&self) -> Query {
        let query = Query::default().with("b", [&self.b]).with("limit", [self.limit]);
        self.b_selection.add_to(self.a_selection.add_to(query, ""), "b_")
    }
}

/// One page of a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    pub limit: Option<usize>,
    /// Keeps the rows that contain this text, in either letter case.
    pub filter: Option<String>,
}

impl Page {
    pub fn take(query: &mut Query) -> Result<Self> {
        let limit = query.take::<std::num::NonZeroUsize>("limit")?.map(usize::from);
        Ok(Self { cursor: query.take("cursor")?, limit, filter: query.take("filter")? })
    }

    pub fn add_to(&self, query: Query) -> Query {
        query.with("cursor", &self.cursor).with("limit", self.limit).with("filter", &self.filter)
    }

    /// 100 rows unless told, and never above 10,000.
    pub fn rows(&self) -> usize {
        self.limit.unwrap_or(100).clamp(1, 10_000)
    }

    pub fn keeps(&self, text: &str) -> bool {
        self.filter
            .as_ref()
            .is_none_or(|filter| text.to_lowercase().contains(&filter.to_lowercase()))
    }

    /// Up to `limit` of the `rows` that `keep` admits, from the cursor on, and the next cursor.
    pub fn of<T: Clone>(
        &self,
        rows: &[T],
        limit: usize,
        keep: impl Fn(&T) -> bool,
    ) -> Result<(Vec<T>, Option<String>)> {
        let start = usize::try_from(self.number()?.unwrap_or(0)).unwrap_or(usize::MAX);
        let mut kept = rows.iter().enumerate().skip(start).filter(|(_, row)| keep(row));
        let listed = kept.by_ref().take(limit).map(|(_, row)| row.clone()).collect();
        Ok((listed, kept.next().map(|(index, _)| index.to_string())))
    }

    /// The cursor of a list that is paged by number.
    pub fn number(&self) -> Result<Option<u64>> {
        let invalid = |_| Problem::bad_request("the cursor is not one that this list gave out");
        self.cursor.as_deref().map(str::parse).transpose().map_err(invalid)
    }
}
