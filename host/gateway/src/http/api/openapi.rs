//! `/openapi.json`, made from the handlers' attributes and the types that they take and give.

use std::sync::LazyLock;

use serde_json::{Value, json};
use utoipa::{
    Modify, OpenApi,
    openapi::{
        Ref,
        security::{ApiKey, ApiKeyValue, HttpAuthScheme, HttpBuilder, SecurityScheme},
    },
};

use super::{accounts, calls, decisions, issuer, labels, overview, plugins, schemas, sign_in, tasks};

pub(super) static DESCRIPTION: LazyLock<String> = LazyLock::new(|| {
    let mut description = json!(Api::openapi());
    add_body_rules(&mut description);
    description.to_string()
});

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Sandgate",
        version = "1",
        description = "The gateway's REST API. A2A and MCP have routes of their own."
    ),
    servers((url = ".")),
    security((), ("bearer" = []), ("key" = [])),
    tags(
        (name = "caller", description = "For every caller, within its rights."),
        (name = "admin", description = "The operator's routes."),
    ),
    paths(
        overview::me,
        overview::overview,
        overview::sources,
        plugins::list,
        overview::notifications,
        sign_in::sign_in,
        sign_in::new_link,
        issuer::describe,
        issuer::start,
        issuer::finish,
        accounts::list,
        accounts::connect,
        accounts::disconnect,
        decisions::list,
        labels::list,
        labels::clear,
        super::usage::report,
        calls::list_tools,
        calls::call_tool,
        calls::send_message,
        calls::ask_upstream,
        super::changes::list,
        super::changes::accept,
        tasks::list,
        tasks::get,
        tasks::steps,
        tasks::cancel,
        tasks::answer,
        tasks::approve,
        tasks::reject,
    ),
    components(schemas(schemas::Problem), responses(schemas::ProblemResponse)),
    modifiers(&SecuritySchemes, &DefaultResponse),
)]
struct Api;

struct SecuritySchemes;

impl Modify for SecuritySchemes {
    fn modify(&self, api: &mut utoipa::openapi::OpenApi) {
        let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some("A caller's key, or a JWT."));
        let components = api.components.get_or_insert_default();
        components.add_security_scheme("bearer", SecurityScheme::Http(bearer.build()));
        components.add_security_scheme("key", SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new("X-API-Key"))));
    }
}

/// Any route may fail with a [`schemas::Problem`].
struct DefaultResponse;

impl Modify for DefaultResponse {
    fn modify(&self, api: &mut utoipa::openapi::OpenApi) {
        for path in api.paths.paths.values_mut() {
            for operation in
                [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
            {
                operation
                    .responses
                    .responses
                    .insert("default".into(), Ref::from_response_name("ProblemResponse").into());
            }
        }
    }
}

/// The rules for which utoipa has no attribute.
fn add_body_rules(description: &mut Value) {
    // These bodies may be left out. An `Option` would say that they may be `null` too.
    for path in [
        "/api/v1/tools/{name}",
        "/api/v1/tasks/{id}/approve",
        "/api/v1/tasks/{id}/reject",
        "/api/v1/accounts/{name}/connect",
        "/api/v1/accounts/{name}/disconnect",
    ] {
        description["paths"][path]["post"]["requestBody"]["required"] = false.into();
    }
    description["components"]["schemas"]["TaskAnswer"]["anyOf"] = json!([
        {"required": ["text"], "properties": {"text": {"type": "string"}}},
        {"required": ["data"], "properties": {"data": {"not": {"type": "null"}}}},
        {"required": ["decline"], "properties": {"decline": {"const": true}}},
    ]);
    description["components"]["schemas"]["LabelHolder"]["oneOf"] = json!([
        {"required": ["caller"], "properties": {"caller": {"type": "string"}}},
        {"required": ["memory"], "properties": {"memory": {"type": "string"}}},
    ]);
}
