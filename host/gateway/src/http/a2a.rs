//! Each agent's card, and its endpoints in the three bindings.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    extract::{FromRequestParts, RawPathParams, Request, State},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use sandgate_a2a::{Binding, Site, Visit};
use sandgate_core::{Agent, Caller, FailureKind};
use tower_http::timeout::TimeoutBody;

use super::{
    App, MAX_BODY, Problem, auth,
    credentials::Credentials,
    extract::Whole,
    guard::{self, Addressed},
};

const BASES: [&str; 3] = ["", "/a2a/{agent}", "/a2a/{agent}/jsonrpc"];

/// The last is the specification's way to name a tenant.
const REST_BASES: [&str; 3] = ["", "/a2a/{agent}", "/{agent}"];

const REST_PATHS: [&str; 7] = [
    "/message:send",
    "/message:stream",
    "/extendedAgentCard",
    "/tasks",
    "/tasks/{id}",
    "/tasks/{id}/pushNotificationConfigs",
    "/tasks/{id}/pushNotificationConfigs/{config}",
];

pub(super) fn routes(app: &App) -> Router<App> {
    let (mut cards, mut json_rpc, mut http_json) = (Router::new(), Router::new(), Router::new());
    for base in BASES {
        let own = if base.is_empty() { "/" } else { base };
        json_rpc = json_rpc.route(own, post(rpc));
        for path in
            [own.into(), format!("{base}/.well-known/agent-card.json"), format!("{base}/.well-known/agent.json")]
        {
            cards = cards.route(&path, get(card));
        }
    }
    for (base, path) in REST_BASES.into_iter().flat_map(|base| REST_PATHS.map(|path| (base, path))) {
        let depth = base.matches('/').count();
        http_json =
            http_json.route(&format!("{base}{path}"), any(move |visiting, request| rest(depth, visiting, request)));
    }
    let protobuf = Router::new().route("/lf.a2a.v1.A2AService/{method}", post(grpc));
    let bindings = [(json_rpc, Binding::JsonRpc), (http_json, Binding::Rest), (protobuf, Binding::Grpc)];
    bindings
        .into_iter()
        .fold(cards, |all, (routes, binding)| all.merge(auth::require_caller(routes, app, Some(binding))))
}

/// A visit to the agent that the path names. Its caller is anonymous where no key is asked for.
struct Visiting(Visit);

impl FromRequestParts<App> for Visiting {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        let runtime = &app.gateway.runtime;
        let in_path = RawPathParams::from_request_parts(parts, app).await;
        let in_path = in_path.map_err(|error| FailureKind::Invalid.because(error.body_text()))?;
        let tenant = in_path.iter().find(|(key, _)| *key == "agent").map(|(_, name)| name.to_owned());
        let agent = match &tenant {
            None => runtime.main_agent(),
            Some(name) => runtime
                .agent(name)
                .ok_or_else(|| FailureKind::NotFound.because(format!("there is no agent {name:?}")))?,
        };
        let mut query = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let in_query =
            query.find(|(key, _)| key.eq_ignore_ascii_case("a2a-version")).map(|(_, version)| version.into_owned());
        let version = guard::header(&parts.headers, "a2a-version").map(Into::into).or(in_query);
        let caller = parts.extensions.remove().unwrap_or_else(|| app.gateway.gate.callers().anonymous());
        let site = Box::new(Here(app.clone(), parts.extensions.get().cloned()));
        Ok(Self(Visit { agent, tenant, caller, path: parts.uri.path().into(), version, site }))
    }
}

struct Here(App, Option<Addressed>);

impl Site for Here {
    fn url(&self) -> String {
        self.1.as_ref().map(|addressed| addressed.base_url(&self.0)).unwrap_or_default()
    }

    fn needs_key(&self) -> bool {
        let callers = self.0.gateway.gate.callers();
        callers.uses_keys && !callers.allow_anonymous
    }

    fn issuer(&self) -> Option<(String, Vec<String>)> {
        let callers = self.0.gateway.gate.callers();
        callers.issuer.as_ref().map(|issuer| (issuer.settings.issuer.clone(), issuer.settings.scopes.clone()))
    }

    fn agent(&self, name: &str) -> Option<Arc<dyn Agent>> {
        self.0.gateway.runtime.agent(name)
    }
}

async fn rpc(Visiting(visit): Visiting, Whole(head, body): Whole) -> Response {
    sandgate_a2a::rpc(visit, &head.headers, &body).await
}

/// `depth` is the number of segments that name the agent.
async fn rest(depth: usize, Visiting(visit): Visiting, request: Result<Whole, Problem>) -> Response {
    match request {
        Ok(Whole(head, body)) => {
            let path = head.uri.path().splitn(depth + 2, '/').last().unwrap_or_default();
            sandgate_a2a::rest(visit, path, &head, &body).await
        }
        Err(problem) => sandgate_a2a::refusal(Binding::Rest, problem.status, problem.failure),
    }
}

async fn grpc(State(app): State<App>, Visiting(visit): Visiting, request: Request) -> Response {
    sandgate_a2a::grpc(visit, request.map(|body| Body::new(TimeoutBody::new(app.idle, body))), MAX_BODY).await
}

async fn card(State(app): State<App>, Visiting(visit): Visiting, head: Parts) -> Response {
    // A card needs no key, but a caller that sends one sees just its own skills.
    let caller: Caller = Credentials::of(&head).identify(&app).await.unwrap_or(visit.caller);
    let card = sandgate_a2a::card(&Visit { caller, ..visit });
    let tag = format!("\"{:016x}\"", card.tag());
    let is_known = guard::header(&head.headers, "if-none-match").is_some_and(|known| known.contains(&tag));
    let headers = [
        (header::VARY, "A2A-Version, Authorization, X-API-Key".into()),
        (header::CACHE_CONTROL, "private, max-age=60".into()),
        // An upstream may have changed it at any time, so only the tag can say that it is still good.
        (header::LAST_MODIFIED, chrono::Utc::now().format("%a, %d %b %Y %H:%M:%S GMT").to_string()),
        (header::ETAG, tag),
    ];
    match is_known {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, Json(card)).into_response(),
    }
}
