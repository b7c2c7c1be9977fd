//! Extractors. A handler gets a build's name only through one that has checked the caller's scope.

use arcsum_api::{BuildName, FilePath, Problem, ProjectName, Query, UploadId};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use percent_encoding::percent_decode_str;

use crate::auth::access::Caller;
use crate::auth::tokens::Scope;
use crate::reply::Failure;

/// The path from `PROJECT` on. It is read raw, because a file's name need not be UTF-8.
fn within_builds(path: &str) -> &str {
    path.split_once("/builds/").map_or("", |(_, rest)| rest)
}

/// For sharing out turns and memory. It says nothing of what the caller may do.
pub(crate) fn build_in(path: &str) -> Result<BuildName, Problem> {
    decoded(&within_builds(path).split('/').take(2).collect::<Vec<_>>().join("/"))
}

/// The `{project}` of `/v1/projects/{project}`, of `/v1/builds/{project}`, or of a page.
pub(crate) fn project_in(path: &str) -> Result<ProjectName, Problem> {
    decoded(path.trim_start_matches("/v1").split('/').nth(2).unwrap_or_default())
}

fn decoded<T: std::str::FromStr<Err = String>>(text: &str) -> Result<T, Problem> {
    percent_decode_str(text).decode_utf8_lossy().parse().map_err(Problem::bad_request)
}

/// Every request has a caller; without the gate, nobody is let in.
fn caller(parts: &Parts) -> Caller {
    parts.extensions.get().cloned().unwrap_or(Caller::Stranger { sent_token: false })
}

fn authorize(parts: &Parts, scope: Scope) -> Result<BuildName, Problem> {
    let caller = caller(parts);
    caller.require(scope, None)?;
    let build = build_in(parts.uri.path())?;
    caller.require(scope, Some(&build)).map(|()| build)
}

macro_rules! extractor {
    ($name:ty, $extract:expr) => {
        impl<S: Sync> FromRequestParts<S> for $name {
            type Rejection = Failure;

            async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
                let extract: fn(&Parts) -> Result<Self, Problem> = $extract;
                Ok(extract(parts)?)
            }
        }
    };
}

pub(crate) struct ToRead(pub(crate) BuildName);
pub(crate) struct ToUpload(pub(crate) BuildName);
pub(crate) struct ToRegister(pub(crate) BuildName);
pub(crate) struct ToAdminister(pub(crate) BuildName);
extractor!(ToRead, |parts| authorize(parts, Scope::Read).map(ToRead));
extractor!(ToUpload, |parts| authorize(parts, Scope::Upload).map(ToUpload));
extractor!(ToRegister, |parts| authorize(parts, Scope::Register).map(ToRegister));
extractor!(ToAdminister, |parts| authorize(parts, Scope::Admin).map(ToAdminister));
extractor!(Caller, |parts| Ok(caller(parts)));

pub(crate) struct ProjectToRead(pub(crate) ProjectName);
extractor!(ProjectToRead, |parts| {
    let caller = caller(parts);
    caller.require(Scope::Read, None)?;
    let project = project_in(parts.uri.path())?;
    caller.require_in(Scope::Read, Some(project.as_str())).map(|()| ProjectToRead(project))
});

/// The `{id}` of `…/uploads/{id}`.
pub(crate) struct Id(pub(crate) UploadId);
extractor!(Id, |parts| decoded(
    within_builds(parts.uri.path()).split('/').nth(3).unwrap_or_default()
)
.map(Id));

/// The `{path}` of `…/profile/{path}`.
pub(crate) struct ProfilePath(pub(crate) FilePath);
extractor!(ProfilePath, |parts| {
    let path = within_builds(parts.uri.path()).splitn(4, '/').nth(3).unwrap_or_default();
    Ok(ProfilePath(FilePath::new(percent_decode_str(path).collect::<Vec<_>>())))
});

pub(crate) struct Params(Query);
extractor!(Params, |parts| Ok(Params(Query::parse(parts.uri.query().unwrap_or_default()))));

impl Params {
    /// Fails on a parameter that `take` leaves.
    pub(crate) fn read<T>(
        mut self,
        take: impl FnOnce(&mut Query) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let value = take(&mut self.0)?;
        self.0.finish().map(|()| value)
    }

    pub(crate) fn none(self) -> Result<(), Problem> {
        self.0.finish()
    }
}
