//! Each agent's card and JSON-RPC endpoint.

use axum::{
    Extension, Json, Router,
    extract::{FromRequestParts, Path, Request, State},
    http::{HeaderMap, header, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use sandgate_a2a::Visit;
use sandgate_core::{Caller, FailureKind};

use super::{
    App, Problem,
    guard::{self, Addressed},
    problem::Body,
};

const BASES: [&str; 3] = ["", "/a2a/{agent}", "/a2a/{agent}/jsonrpc"];

pub(super) fn endpoints() -> Router<App> {
    BASES
        .into_iter()
        .fold(Router::new(), |router, base| router.route(if base.is_empty() { "/" } else { base }, post(rpc)))
}

pub(super) fn cards() -> Router<App> {
    let paths = BASES
        .into_iter()
        .flat_map(|base| ["agent-card", "agent"].map(|name| format!("{base}/.well-known/{name}.json")));
    paths.fold(Router::new(), |router, path| router.route(&path, get(card)))
}

/// A visit by an anonymous caller, and the agent's name in the path.
struct Visiting(Visit, Option<String>);

impl FromRequestParts<App> for Visiting {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        let runtime = &app.gateway.runtime;
        let name = Option::<Path<String>>::from_request_parts(parts, app).await;
        let name = name.map_err(|error| FailureKind::Invalid.because(error.body_text()))?.map(|name| name.0);
        let agent = match &name {
            None => runtime.main_agent(),
            Some(name) => runtime
                .agent(name)
                .ok_or_else(|| FailureKind::NotFound.because(format!("there is no agent {name:?}")))?,
        };
        let mut query = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let in_query =
            query.find(|(key, _)| key.eq_ignore_ascii_case("a2a-version")).map(|(_, version)| version.into_owned());
        let version = guard::header(&parts.headers, "a2a-version").map(Into::into).or(in_query);
        Ok(Self(Visit { agent, caller: Caller::anonymous(), path: parts.uri.path().into(), version }, name))
    }
}

async fn rpc(Visiting(visit, _): Visiting, Extension(caller): Extension<Caller>, Body(body): Body) -> Response {
    sandgate_a2a::rpc(Visit { caller, ..visit }, &body).await
}

async fn card(
    State(app): State<App>,
    Visiting(visit, name): Visiting,
    Extension(addressed): Extension<Addressed>,
    request: Request,
) -> impl IntoResponse {
    let generation = app.gateway.generation();
    let base =
        generation.public_url.as_ref().map_or_else(|| as_addressed(&addressed, request.headers()), ToString::to_string);
    let url = name.map_or_else(|| base.clone(), |name| format!("{}/a2a/{name}", base.trim_end_matches('/')));
    let needs_key = !generation.callers.is_empty() && !generation.config.settings.allow_anonymous;
    // A card needs no key, but a caller that sends one sees just its own skills.
    let caller = guard::identify(&app, &request).unwrap_or(visit.caller);
    let headers = [(header::VARY, "A2A-Version, Authorization"), (header::CACHE_CONTROL, "private, max-age=60")];
    (headers, Json(sandgate_a2a::card(&Visit { caller, ..visit }, &url, needs_key)))
}

/// The URL that the peer used, which is the one that it can reach.
fn as_addressed(Addressed(direct): &Addressed, headers: &HeaderMap) -> String {
    let forwarded = |name| guard::header(headers, name).and_then(|values| values.split(',').next()).map(str::trim);
    let scheme = forwarded("x-forwarded-proto").filter(|scheme| *scheme == "https").unwrap_or("http");
    let host = forwarded("x-forwarded-host").unwrap_or(direct.authority());
    let prefix = forwarded("x-forwarded-prefix")
        .filter(|prefix| prefix.starts_with('/'))
        .unwrap_or_default()
        .trim_end_matches('/');
    url::Url::parse(&format!("{scheme}://{host}{prefix}/")).unwrap_or_else(|_| direct.clone()).into()
}
