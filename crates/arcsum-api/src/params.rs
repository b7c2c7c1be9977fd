//! Query parameters. The client writes them and the server reads them through the same types.

use std::num::NonZeroUsize;

use arcsum_model::{
    BuildAt, BuildName, FilePath, Label, Labels, Layout, Problem, Query, Selection, SenderName,
    Timestamp, UploadId, WarningCode,
};

use crate::Attempt;

type Result<T> = std::result::Result<T, Problem>;

fn take_labels(query: &mut Query) -> Result<Labels> {
    Label::collect(query.take_all("label")?).map_err(Problem::bad_request)
}

fn label_texts(labels: &Labels) -> impl Iterator<Item = String> {
    labels.iter().map(|(key, value)| format!("{key}={value}"))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RegisterParams {
    /// `KEY=VALUE`.
    #[param(rename = "label", value_type = Option<Vec<String>>)]
    pub labels: Labels,
    /// Accept data from a rebuild of the same code.
    #[param(required = false)]
    pub ignore_stamps: bool,
    /// The name of a body that is one bare file.
    #[param(value_type = Option<String>)]
    pub path: Option<FilePath>,
    /// The registered directory, as an absolute path on the build machine.
    pub prefix_path: Option<String>,
}

impl RegisterParams {
    pub fn take(query: &mut Query) -> Result<Self> {
        Ok(Self {
            labels: take_labels(query)?,
            ignore_stamps: query.take_flag("ignore_stamps")?,
            path: query.take::<String>("path")?.map(FilePath::new),
            prefix_path: query.take("prefix_path")?,
        })
    }

    pub fn to_query(&self) -> Query {
        Query::default()
            .with("label", label_texts(&self.labels))
            .with_flag("ignore_stamps", self.ignore_stamps)
            .with("path", &self.path)
            .with("prefix_path", &self.prefix_path)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UploadParams {
    /// The key under which the upload counts once. The header `Idempotency-Key` does the same.
    #[param(value_type = Option<String>)]
    pub id: Option<UploadId>,
    /// `KEY=VALUE`.
    #[param(rename = "label", value_type = Option<Vec<String>>)]
    pub labels: Labels,
    /// Takes the good files even if some are bad.
    #[param(required = false)]
    pub partial: bool,
    /// The name of a body that is one bare file.
    #[param(value_type = Option<String>)]
    pub path: Option<FilePath>,
    /// Replaces this source's previous snapshot.
    #[param(value_type = Option<String>)]
    pub cumulative: Option<SenderName>,
    /// When a snapshot's files were read, in RFC 3339.
    #[param(value_type = Option<String>)]
    pub read_at: Option<Timestamp>,
    /// Any text that stands for the host and directory, to notice files that are never cleared.
    /// `cleared:` goes in front if they are deleted now, and `cleared:fresh` is a directory of their own.
    pub origin: Option<String>,
    /// Takes files that came from a pull.
    #[param(required = false)]
    pub allow_pulled: bool,
    #[param(ignore, value_type = String)]
    pub attempt: Option<Attempt>,
    /// The id of a refused or partial upload that this one makes good. The label `completes` does the same.
    #[param(value_type = Option<String>)]
    pub completes: Option<UploadId>,
    /// The sender knows that counts are missing. The upload gets the label `inexact=true`.
    #[param(required = false)]
    pub lost: bool,
    /// The sender knows that counts may come twice. The upload gets that label too.
    #[param(required = false)]
    pub doubled: bool,
}

impl UploadParams {
    /// Goes ahead of `origin` if the files are deleted once they are sent.
    pub const CLEARED_ORIGIN: &str = "cleared:";

    /// The `origin` of files from a directory that was made for this one upload.
    pub const FRESH_ORIGIN: &str = "cleared:fresh";

    pub fn take(query: &mut Query) -> Result<Self> {
        let id = query.take("id")?;
        Ok(Self {
            attempt: Attempt::take(query, id.as_ref())?,
            id,
            completes: query.take("completes")?,
            lost: query.take_flag("lost")?,
            doubled: query.take_flag("doubled")?,
            labels: take_labels(query)?,
            partial: query.take_flag("partial")?,
            path: query.take::<String>("path")?.map(FilePath::new),
            cumulative: match query.take_all("cumulative")?.as_slice() {
                [] => None,
                [sender] => Some(SenderName::clone(sender)),
                _ => return Err(Problem::bad_request("an upload has one cumulative sender")),
            },
            read_at: query.take("read_at")?,
            origin: query.take("origin")?,
            allow_pulled: query.take_flag("allow_pulled")?,
        })
    }

    pub fn to_query(&self) -> Query {
        let query = Query::default()
            .with("id", &self.id)
            .with("label", label_texts(&self.labels))
            .with_flag("partial", self.partial)
            .with("path", &self.path)
            .with("cumulative", &self.cumulative)
            .with("read_at", self.read_at.map(String::from))
            .with("origin", &self.origin)
            .with_flag("allow_pulled", self.allow_pulled)
            .with("completes", &self.completes)
            .with_flag("lost", self.lost)
            .with_flag("doubled", self.doubled);
        self.attempt.iter().fold(query, |query, attempt| attempt.add_to(query))
    }

    /// With the labels that say what `completes`, `lost` and `doubled` do, so that they can be selected by.
    pub fn labelled(mut self) -> Self {
        if let Some(id) = &self.completes {
            self.labels.insert(Label::COMPLETES.into(), id.to_string());
        }
        if self.lost || self.doubled {
            self.labels.insert(Label::INEXACT.into(), "true".into());
        }
        self
    }

    /// The upload that this one completes, by the field or the label.
    pub fn completed(&self) -> Option<UploadId> {
        self.completes.clone().or_else(|| self.labels.get(Label::COMPLETES)?.parse().ok())
    }

    /// Whether it is worth sending without any file: it ends an attempt, tells of inexact counts, or
    /// says that a refused upload has gone to another build.
    pub fn needs_no_files(&self) -> bool {
        self.attempt.is_some() || self.lost || self.doubled || self.completes.is_some()
    }
}

/// Which of a project's builds are pooled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PoolParams {
    /// Only these builds, each `PROJECT/NAME` or `PROJECT/NAME@POSITION`.
    #[param(value_type = Option<Vec<String>>)]
    pub from: Vec<BuildAt>,
    /// `KEY=VALUE`. Only builds that were registered with every key, and any one of its values.
    #[param(rename = "build_label", value_type = Option<Vec<String>>)]
    pub build_labels: Vec<Label>,
    /// How many of the newest to take. The default is 16, or all of `from`.
    #[param(value_type = Option<usize>)]
    pub last: Option<NonZeroUsize>,
}

impl PoolParams {
    pub fn take(query: &mut Query) -> Result<Self> {
        Ok(Self {
            from: query.take_all("from")?,
            build_labels: query.take_all("build_label")?,
            last: query.take("last")?,
        })
    }

    pub fn add_to(&self, query: Query) -> Query {
        query
            .with("from", &self.from)
            .with("build_label", &self.build_labels)
            .with("last", self.last)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ProfileParams {
    #[param(ignore, value_type = String)]
    pub selection: Selection,
    /// `tree` or `flat`.
    #[param(value_type = Option<String>)]
    pub layout: Layout,
    /// Adds the notes files.
    #[param(required = false)]
    pub with_notes: bool,
    /// Adds what `profile.json` gives to the archive, as `.arcsum-profile.json`.
    #[param(required = false)]
    pub with_info: bool,
    /// The build to rewrite the profile for. `@POSITION` after it takes that build as it was then.
    #[param(rename = "for", value_type = Option<String>)]
    pub target: Option<BuildName>,
    #[param(ignore)]
    pub target_position: Option<u64>,
    #[param(ignore, value_type = String)]
    pub pool: PoolParams,
    /// `KEY=VALUE`. Fails unless a selected upload has each of these labels.
    #[param(value_type = Option<Vec<String>>)]
    pub expect: Vec<Label>,
    /// Leaves out the functions that have changed, instead of inferring their counts.
    #[param(required = false)]
    pub no_infer: bool,
    /// Keeps value profiles although the new build's value sites are not known.
    #[param(required = false)]
    pub same_source: bool,
    /// Where the files will be put. Only the flags of the flat layout depend on it.
    pub into: Option<String>,
    /// Overrides the registered prefix path in the flags of the flat layout.
    pub prefix_path: Option<String>,
}

impl ProfileParams {
    pub fn take(query: &mut Query) -> Result<Self> {
        Ok(Self {
            layout: query.take("layout")?.unwrap_or_default(),
            with_notes: query.take_flag("with_notes")?,
            with_info: query.take_flag("with_info")?,
            into: query.take("into")?,
            prefix_path: query.take("prefix_path")?,
            ..Self::take_for_check(query)?
        })
    }

    /// Only those that decide the counts.
    pub fn take_for_check(query: &mut Query) -> Result<Self> {
        let target: Option<BuildAt> = query.take("for")?;
        Ok(Self {
            selection: Selection::take(query, "")?,
            target_position: target.as_ref().and_then(|target| target.position),
            target: target.map(|target| target.build),
            pool: PoolParams::take(query)?,
            expect: query.take_all("expect")?,
            no_infer: query.take_flag("no_infer")?,
            same_source: query.take_flag("same_source")?,
            ..Self::default()
        })
    }

    pub fn to_query(&self) -> Query {
        self.pool
            .add_to(self.selection.add_to(Query::default(), ""))
            .with("layout", (self.layout == Layout::Flat).then_some("flat"))
            .with_flag("with_notes", self.with_notes)
            .with_flag("with_info", self.with_info)
            .with("for", self.target.clone().map(|build| BuildAt::new(build, self.target_position)))
            .with("expect", &self.expect)
            .with_flag("no_infer", self.no_infer)
            .with_flag("same_source", self.same_source)
            .with("into", &self.into)
            .with("prefix_path", &self.prefix_path)
    }
}

/// A comparison of the route's build, A, with B.
#[derive(Clone, Debug, PartialEq, Eq, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DiffParams {
    #[param(ignore, value_type = String)]
    pub a_selection: Selection,
    /// The build to compare with.
    #[param(value_type = String)]
    pub b: BuildName,
    #[param(ignore, value_type = String)]
    pub b_selection: Selection,
    /// How many of the functions that moved most to list.
    #[param(required = false)]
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

/// Which of a build's uploads to list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UploadListParams {
    /// Dropped uploads are listed too, and weights change nothing.
    #[param(ignore, value_type = String)]
    pub selection: Selection,
    /// Only those that have a warning with this code now.
    #[param(value_type = Option<String>)]
    pub flag: Option<WarningCode>,
    #[param(required = false)]
    pub newest_first: bool,
}

impl UploadListParams {
    pub fn take(query: &mut Query) -> Result<Self> {
        Ok(Self {
            selection: Selection::take(query, "")?,
            flag: query.take("flag")?,
            newest_first: query.take_flag("newest_first")?,
        })
    }

    pub fn to_query(&self) -> Query {
        self.selection
            .add_to(Query::default(), "")
            .with("flag", self.flag)
            .with_flag("newest_first", self.newest_first)
    }
}

/// One page of a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// Rows in a page.
    pub limit: Option<usize>,
    /// Keeps the rows that contain this text, in either letter case.
    pub filter: Option<String>,
}

impl Page {
    pub fn take(query: &mut Query) -> Result<Self> {
        let limit = query.take::<NonZeroUsize>("limit")?.map(usize::from);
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
