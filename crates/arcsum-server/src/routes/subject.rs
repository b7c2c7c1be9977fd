//! What a download or a check is asked of: one build, or a project.

use std::sync::Arc;

use arcsum_api::{BuildName, File, Problem, ProfileParams, ProjectName, Query, Wanted};
use arcsum_store::{Donors, Store};

use crate::admission::body::Received;
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::auth::access::Caller;
use crate::auth::tokens::Scope;
use crate::extract::Params;
use crate::reply::Reply;

pub(crate) enum Subject {
    Build(BuildName),
    Project(ProjectName),
}

/// A request whose caller may read every build that it names.
pub(crate) struct Question {
    subject: Subject,
    params: ProfileParams,
    notes: Option<Arc<Received>>,
}

/// A question as the store takes it.
pub(crate) struct Asked<'a> {
    pub(crate) donors: Donors<'a>,
    pub(crate) params: &'a ProfileParams,
    pub(crate) notes: Option<&'a [File]>,
}

impl Question {
    pub(crate) fn new(
        subject: Subject,
        caller: Caller,
        params: Params,
        take: impl FnOnce(&mut Query) -> Result<ProfileParams, Problem>,
    ) -> Result<Self, Problem> {
        let params = params.read(take)?;
        for build in params.target.iter().chain(params.pool.from.iter().map(|from| &from.build)) {
            caller.require(Scope::Read, Some(build))?;
        }
        Ok(Self { subject, params, notes: None })
    }

    /// For the notes in `body`.
    pub(crate) fn about(self, body: Arc<Received>) -> Self {
        Self { notes: Some(body), ..self }
    }

    pub(crate) async fn answer<T: Send + 'static>(
        self,
        work: &Work,
        answer: impl Fn(&Store, Asked<'_>) -> Result<T, Problem> + Send + Sync + 'static,
    ) -> Reply<T> {
        let Self { subject, params, notes } = self;
        let ask = move |store: &Store, donors: Donors<'_>, params: &ProfileParams| {
            let Some(body) = &notes else {
                return answer(store, Asked { donors, params, notes: None });
            };
            let (notes, _memory) = body.unpack(Wanted::Notes, None, store.limits())?;
            notes.require_files(Wanted::Notes, "the request")?;
            answer(store, Asked { donors, params, notes: Some(&notes.files) })
        };
        match subject {
            Subject::Build(build) => {
                let done =
                    work.read(build, params.selection.clone(), move |store, build, selection| {
                        let mut params = params.clone();
                        params.selection = selection.clone();
                        ask(store, Donors::Build(build), &params)
                    });
                done.await
            }
            Subject::Project(project) => {
                work.run(Lane::Fold, move |store| ask(store, Donors::Project(&project), &params))
                    .await
            }
        }
    }
}
