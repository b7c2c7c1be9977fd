//! The parts of the OpenAPI description that routes share. The structs only describe parameters;
//! `arcsum_api` reads them, and a test holds the two together.
#![expect(dead_code)]

use arcsum_api::Problem;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};
use utoipa::{IntoParams, ToSchema};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "arcsum",
        description = "Adds up GCC profiles across a fleet. A route's security entry names the scope that it needs."
    ),
    components(schemas(Problem))
)]
struct Base;

pub(super) fn base() -> OpenApi {
    <Base as utoipa::OpenApi>::openapi()
}

/// Adds the token scheme, and the error that any route can give.
pub(super) fn finish(mut api: OpenApi) -> OpenApi {
    let components = api.components.get_or_insert_default();
    components
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let error = ResponseBuilder::new()
        .description("Refused or failed")
        .content("application/problem+json", problem)
        .build();
    for item in api.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), error.clone().into());
        }
    }
    api
}

/// Bytes, whose type is told from the bytes themselves.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub(super) struct Binary(Vec<u8>);

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct BuildPath {
    project: String,
    name: String,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    /// Rows in a page.
    limit: Option<u32>,
    /// Keeps the rows that contain this text.
    filter: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Selecting {
    /// `KEY=VALUE`. Every key must match, by any one of its values.
    label: Option<Vec<String>>,
    /// The profile as it was at this position.
    at: Option<u64>,
    /// Leaves out uploads whose flow is inconsistent.
    consistent: Option<bool>,
    /// `KEY=VALUE:N` counts those uploads N times.
    weight: Option<Vec<String>>,
    /// Gives each value of this label about the same share.
    balance: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Comparing {
    /// The build to compare with. The parameters below select among its uploads.
    b: String,
    b_label: Option<Vec<String>>,
    b_at: Option<u64>,
    b_consistent: Option<bool>,
    b_weight: Option<Vec<String>>,
    b_balance: Option<String>,
    /// How many functions to list.
    limit: Option<u32>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Downloading {
    /// `tree` or `flat`.
    layout: Option<String>,
    with_notes: Option<bool>,
    /// Adds what `profile.json` gives to the archive, as `.arcsum-profile.json`.
    with_info: Option<bool>,
    /// Rewrites the profile for this build.
    r#for: Option<String>,
    /// Keeps value profiles when rewriting.
    same_source: Option<bool>,
    /// The directory to name in the flags of a flat layout.
    into: Option<String>,
    /// The prefix path to name in the flags of a flat layout.
    prefix_path: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Registering {
    /// `KEY=VALUE`.
    label: Option<Vec<String>>,
    /// Accept data from a rebuild of the same code.
    ignore_stamps: Option<bool>,
    /// The name of a body that is one bare file.
    path: Option<String>,
    /// The registered directory on the build machine.
    prefix_path: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Uploading {
    /// The key under which the upload counts once. The header `Idempotency-Key` does the same.
    id: Option<String>,
    /// `KEY=VALUE`.
    label: Option<Vec<String>>,
    /// Takes the good files even if some are bad.
    partial: Option<bool>,
    /// The name of a body that is one bare file.
    path: Option<String>,
    /// Replaces this source's previous snapshot.
    cumulative: Option<String>,
    /// When a snapshot's files were read, in RFC 3339.
    read_at: Option<String>,
    /// Stands for the host and directory, to notice files that are never cleared.
    origin: Option<String>,
    /// Takes files that came from a pull.
    allow_pulled: Option<bool>,
}
