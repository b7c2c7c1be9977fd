//! Registering builds and asking about them.

use arcsum_api::{
    BuildStatus, CheckReport, DiffParams, DiffReport, FunctionList, JudgedList, ObjectList, Page,
    ProfileParams, RegisterParams, Registration, Selection, Wanted,
};
use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;

use super::described::{Binary, BuildPath, CheckOptions, SelectionOfB};
use crate::admission::body::receive;
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::auth::access::Caller;
use crate::auth::tokens::Scope;
use crate::extract::{Params, ToRead, ToRegister};
use crate::reply::{Reply, stored};
use crate::routes::subject::{Asked, Question, Subject};

/// Lists the builds that the token may read.
#[utoipa::path(get, path = "/v1/builds", operation_id = "list_builds", params(Page), security(("token" = ["read"])),
    responses((status = 200, description = "A page of builds", body = JudgedList)))]
pub(super) async fn list(work: Work, caller: Caller, params: Params) -> Reply<Json<JudgedList>> {
    caller.require(Scope::Read, None)?;
    let page = params.read(Page::take)?;
    work.run(Lane::Read, move |store| {
        store.judge_list(store.builds(&page, |build| caller.may_read(build))?)
    })
    .await
    .map(Json)
}

/// Says how a build stands.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}", params(BuildPath, Selection, ("expect" = Option<Vec<String>>, Query, description = "KEY=VALUE. Fails unless an upload that counts has each"),
    ("all_refusals" = Option<bool>, Query, description = "Lists all the refusals that are kept, and not only the latest")),
    security(("token" = ["read"])),
    responses((status = 200, description = "The build", body = BuildStatus)))]
pub(super) async fn status(
    work: Work,
    ToRead(build): ToRead,
    params: Params,
) -> Reply<Json<BuildStatus>> {
    let (selection, expected, all_refusals) = params.read(|query| {
        Ok((
            Selection::take(query, "")?,
            query.take_all("expect")?,
            query.take_flag("all_refusals")?,
        ))
    })?;
    work.read(build, selection, move |store, build, selection| {
        let mut status = store.selected_status(build, selection, &expected)?;
        if all_refusals {
            status.refusals = store.refusals(build, selection)?;
        }
        Ok(status)
    })
    .await
    .map(Json)
}

/// Registers notes, creating the build if need be.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/notes", params(BuildPath, RegisterParams), security(("token" = ["register"])),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 201, description = "Registered", body = Registration), (status = 200, description = "Nothing was new", body = Registration)))]
pub(super) async fn register(
    work: Work,
    ToRegister(build): ToRegister,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let params = params.read(RegisterParams::take)?;
    let body = receive(&work, &headers, body).await?;
    let registered = work.run(Lane::Change, move |store| {
        let (files, _memory) = body.unpack(Wanted::Notes, params.path.as_ref(), store.limits())?;
        store.register(&build, &files, &params)
    });
    registered.await.map(stored)
}

/// Lists the objects: all of them, unless a limit is given.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/objects", security(("token" = ["read"])),
    params(BuildPath, Page, Selection, ("has_data" = Option<bool>, Query, description = "Only objects with data, or only those that lack it")),
    responses((status = 200, description = "The objects", body = ObjectList)))]
pub(super) async fn objects(
    work: Work,
    ToRead(build): ToRead,
    params: Params,
) -> Reply<Json<ObjectList>> {
    let (page, selection, has_data) = params.read(|query| {
        Ok((Page::take(query)?, Selection::take(query, "")?, query.take("has_data")?))
    })?;
    work.read(build, selection, move |store, build, selection| {
        store.selected_objects(build, selection, &page, has_data)
    })
    .await
    .map(Json)
}

/// Lists the functions, hottest first.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/functions", params(BuildPath, Page, Selection), security(("token" = ["read"])),
    responses((status = 200, description = "A page of functions", body = FunctionList)))]
pub(super) async fn functions(
    work: Work,
    ToRead(build): ToRead,
    params: Params,
) -> Reply<Json<FunctionList>> {
    let (page, selection) =
        params.read(|query| Ok((Page::take(query)?, Selection::take(query, "")?)))?;
    work.read(build, selection, move |store, build, selection| {
        store.functions(build, selection, &page)
    })
    .await
    .map(Json)
}

/// Says what becomes of each function's profile in another build.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/check", security(("token" = ["read"])),
    params(BuildPath, Selection, CheckOptions, ("for" = String, Query, description = "The other build")),
    responses((status = 200, description = "The report", body = CheckReport)))]
pub(super) async fn check(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
) -> Reply<Json<CheckReport>> {
    send_check(
        &work,
        Question::new(Subject::Build(build), caller, params, ProfileParams::take_for_check)?,
    )
    .await
}

/// The same for an archive of notes, which is not stored.
#[utoipa::path(post, path = "/v1/builds/{project}/{name}/check", params(BuildPath, Selection, CheckOptions), security(("token" = ["read"])),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 200, description = "The report", body = CheckReport)))]
pub(super) async fn check_notes(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
    headers: HeaderMap,
    body: Body,
) -> Reply<Json<CheckReport>> {
    let question =
        Question::new(Subject::Build(build), caller, params, ProfileParams::take_for_check)?;
    send_check(&work, question.about(receive(&work, &headers, body).await?)).await
}

pub(super) async fn send_check(work: &Work, question: Question) -> Reply<Json<CheckReport>> {
    question
        .answer(work, |store, Asked { donors, params, notes }| {
            store.pooled_check(donors, params, notes)
        })
        .await
        .map(Json)
}

/// Compares two profiles.
#[utoipa::path(get, path = "/v1/builds/{project}/{name}/diff", params(BuildPath, Selection, DiffParams, SelectionOfB), security(("token" = ["read"])),
    responses((status = 200, description = "The overlap, and what moved", body = DiffReport)))]
pub(super) async fn diff(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
) -> Reply<Json<DiffReport>> {
    let params = params.read(DiffParams::take)?;
    caller.require(Scope::Read, Some(&params.b))?;
    work.run(Lane::Fold, move |store| store.diff(&build, &params)).await.map(Json)
}
