//! The arguments that say which builds' counts to take, and for which compilation.

use std::fmt::{self, Display};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use arcsum_api::{
    BuildAt, BuildName, Code, Label, PoolParams, PooledBuild, Problem, ProfileInfo, ProfileParams,
    ProjectName, grouped, percent,
};
use arcsum_runner::client::build_route;
use bytes::Bytes;
use clap::Args;

use crate::Result;
use crate::args::min_match::{falls_short, percentage};
use crate::input::build_tree::{NotesTree, pack_notes};
use crate::input::named::neither_path_nor_build;
use crate::ui::console::{Console, table};

#[derive(Clone)]
pub(crate) enum BuildOrProject {
    Build(BuildName),
    Project(ProjectName),
}

impl FromStr for BuildOrProject {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        if text.contains('/') {
            text.parse().map(Self::Build)
        } else {
            text.parse().map(Self::Project)
        }
    }
}

impl Display for BuildOrProject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Build(build) => build.fmt(f),
            Self::Project(project) => project.fmt(f),
        }
    }
}

impl BuildOrProject {
    pub(crate) fn route(&self, rest: impl Display) -> String {
        match self {
            Self::Build(build) => build_route(build, rest),
            Self::Project(project) => format!("/v1/projects/{project}{rest}"),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Builds of a project")]
pub(crate) struct Pooling {
    /// Only these builds; BUILD@POSITION is one as it was then
    #[arg(long, value_name = "BUILD", num_args = 1..)]
    from: Vec<BuildAt>,
    /// Only builds that were registered with this label
    #[arg(long = "build-label", value_name = "K=V")]
    build_labels: Vec<Label>,
    /// The newest N that have data and a compatible compiler [default: 16, or all of --from]
    #[arg(long, value_name = "N")]
    last: Option<NonZeroUsize>,
}

impl From<&Pooling> for PoolParams {
    fn from(arguments: &Pooling) -> Self {
        let mut pool = Self::default();
        (pool.from, pool.build_labels, pool.last) =
            (arguments.from.clone(), arguments.build_labels.clone(), arguments.last);
        pool
    }
}

// The command must have an argument `target`. A doc comment here would become its help.
#[derive(Args)]
pub(crate) struct Carrying {
    /// Leave out the functions that have changed, instead of inferring their counts
    #[arg(long, requires = "target")]
    pub(crate) no_infer: bool,
    /// Promise that the source is unchanged, which keeps value profiles without the object files
    #[arg(long, requires = "target")]
    pub(crate) same_source: bool,
    /// Exit with 1 if less than this share of the counts still applies as it was measured
    #[arg(long, value_name = "PERCENT", value_parser = percentage, requires = "target")]
    min_match: Option<f64>,
}

impl Carrying {
    pub(crate) fn check_match(&self, share: f64) -> Result<()> {
        let hint = "train the new build, or one nearer to it";
        falls_short(share, self.min_match, "of the counts still apply", hint).map_or(Ok(()), Err)
    }

    /// Fails if the profile is not to be written. Its warnings then give the cause.
    pub(crate) fn check_usable(&self, info: &ProfileInfo, console: Console) -> Result<()> {
        let verdict = if info.files == 0 {
            let detail = "the profile is empty, so nothing was written: no function of it fits the new build";
            Err(Problem::new(
                Code::NoData,
                detail,
                "`arcsum check` compares the two, function by function",
            ))
        } else {
            self.check_match(info.matched_share.unwrap_or(0.0))
        };
        verdict.inspect_err(|_| console.warnings(&info.warnings))
    }
}

/// What `--for` names. The disk wins.
#[derive(Default)]
pub(crate) struct Target {
    /// The request's body, unless it is a build.
    pub(crate) notes: Option<Bytes>,
    pub(crate) directory: Option<PathBuf>,
}

impl Target {
    /// Puts a build's name, and `carrying`, into `params`.
    pub(crate) fn read(
        argument: &Path,
        carrying: &Carrying,
        params: &mut ProfileParams,
        console: Console,
    ) -> Result<Self> {
        (params.no_infer, params.same_source) = (carrying.no_infer, carrying.same_source);
        if argument.exists() {
            let tree = NotesTree::read(argument, console)?;
            return Ok(Self {
                notes: Some(pack_notes(&tree.all_files(console)?)?),
                directory: tree.directory,
            });
        }
        let target = argument
            .to_str()
            .and_then(|text| text.parse::<BuildAt>().ok())
            .ok_or_else(|| neither_path_nor_build(argument))?;
        (params.target, params.target_position) = (Some(target.build), target.position);
        Ok(Self::default())
    }
}

/// Newest first.
pub(crate) fn builds_table(builds: &[PooledBuild]) -> Vec<String> {
    let row = |build: &PooledBuild| {
        let position = if build.position == 0 { String::new() } else { build.position.to_string() };
        [build.build.clone(), position, grouped(build.runs), percent(build.share)]
    };
    table(["BUILD", ">POSITION", ">RUNS", ">SHARE"], builds.iter().rev().map(row))
}
