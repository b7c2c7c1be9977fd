//! The parts of the OpenAPI description that routes share.

use arcsum_api::{Problem, ProfileParams, Selection};
use utoipa::openapi::path::{Parameter, ParameterIn};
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
#[expect(dead_code)]
pub(super) struct Binary(Vec<u8>);

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code)]
pub(super) struct BuildPath {
    project: String,
    name: String,
}

/// Those of a download's parameters that a check takes too, but for the selection and `for`.
pub(super) struct CheckOptions;

impl IntoParams for CheckOptions {
    fn into_params(place: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let mut parameters = ProfileParams::into_params(place);
        parameters.retain(|parameter| {
            ["expect", "no_infer", "same_source"].contains(&parameter.name.as_str())
        });
        parameters
    }
}

/// A selection among the uploads of the build that is compared with.
pub(super) struct SelectionOfB;

impl IntoParams for SelectionOfB {
    fn into_params(place: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let mut parameters = Selection::into_params(place);
        parameters.iter_mut().for_each(|parameter| parameter.name.insert_str(0, "b_"));
        parameters
    }
}
