//! Who is calling. Every route that does anything passes the one check here.

use axum::{
    Json, Router,
    extract::{FromRequestParts, MatchedPath, Request, State},
    http::{StatusCode, header::WWW_AUTHENTICATE, request::Parts},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use sandgate_a2a::Binding;
use sandgate_core::{Caller, FailureKind, trace};
use sandgate_net::is_loopback;
use serde_json::{Value, json};
use tracing::{Instrument, field::Empty};

use super::{
    App, Problem,
    guard::{Addressed, header},
};

const METADATA: &str = "/.well-known/oauth-protected-resource";

/// Puts the check before each of the routes. Those of an A2A binding are refused in that binding's form.
pub(super) fn require_caller(routes: Router<App>, app: &App, binding: Option<Binding>) -> Router<App> {
    routes.route_layer(middleware::from_fn_with_state((app.clone(), binding), authenticate))
}

/// Adds the request's [`Caller`] to it.
async fn authenticate(State((app, binding)): State<(App, Option<Binding>)>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    match admit(&app, &head).await {
        Ok(caller) => head.extensions.insert(caller),
        Err(problem) => return refuse(&app, &head, binding, problem),
    };
    let route = head.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let span = tracing::info_span!(
        target: trace::TARGET,
        "request",
        otel.name = format!("{} {route}", head.method),
        otel.kind = "server",
        http.request.method = head.method.as_str(),
        http.route = route,
        http.response.status_code = Empty,
    );
    let span = trace::continued(span, header(&head.headers, trace::HEADER));
    let response = next.run(Request::from_parts(head, body)).instrument(span.clone()).await;
    span.record("http.response.status_code", i64::from(response.status().as_u16()));
    response
}

async fn admit(app: &App, head: &Parts) -> Result<Caller, Problem> {
    let count =
        |reason: &'static str| metrics::counter!("sandgate_requests_refused_total", "reason" => reason).increment(1);
    let mut caller = identify(app, head).await.inspect_err(|_| count("unauthenticated"))?;
    app.rates.admit(&caller).inspect_err(|_| count("requests_per_minute"))?;
    caller.agent_id = header(&head.headers, "x-agent-id").map(str::parse).transpose()?;
    Ok(caller)
}

fn refuse(app: &App, head: &Parts, binding: Option<Binding>, problem: Problem) -> Response {
    let is_challenge = problem.status == StatusCode::UNAUTHORIZED;
    // JSON-RPC has no error for who the caller is, so there the status is all that a client goes by.
    let mut response = match binding
        .filter(|binding| *binding != Binding::JsonRpc || problem.status == StatusCode::TOO_MANY_REQUESTS)
    {
        Some(binding) => sandgate_a2a::refusal(binding, problem.status, problem.failure),
        None => problem.into_response(),
    };
    if is_challenge {
        let generation = app.gateway.generation();
        let resource = if head.uri.path().starts_with("/mcp") { "/mcp" } else { "" };
        let base = |addressed: &Addressed| addressed.base_url(app).trim_end_matches('/').to_owned();
        let base = head.extensions.get().filter(|_| generation.callers.issuer.is_some()).map(base);
        let challenge =
            base.map_or("Bearer".into(), |base| format!("Bearer resource_metadata=\"{base}{METADATA}{resource}\""));
        response.headers_mut().extend(challenge.parse().ok().map(|challenge| (WWW_AUTHENTICATE, challenge)));
    }
    response
}

pub(super) async fn identify(app: &App, Parts { headers, extensions, .. }: &Parts) -> Result<Caller, Problem> {
    let generation = app.gateway.generation();
    let callers = &generation.callers;
    let bearer = header(headers, "authorization").map(|value| match value.split_once(' ') {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key.trim(),
        _ => value,
    });
    let in_header = header(headers, "x-api-key");
    if let Some(first) = bearer.or(in_header).filter(|_| !callers.is_empty()) {
        return match callers.with_key(first).or_else(|| callers.with_key(in_header?)) {
            Some(caller) => Ok(caller),
            None => Box::pin(callers.with_token(first)).await.map_err(|failure| match failure.kind {
                FailureKind::Denied => Problem::new(StatusCode::UNAUTHORIZED, failure),
                _ => failure.into(),
            }),
        };
    }
    let is_private = app.is_loopback && callers.is_empty();
    if !is_private && !generation.config.settings.allow_anonymous {
        let reason = "this gateway needs a key; send it as `Authorization: Bearer KEY` or `X-API-Key`";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, FailureKind::Denied.because(reason)));
    }
    // A proxy on this machine must not make operators of those behind it.
    let is_direct = extensions.get::<Addressed>().is_some_and(|addressed| is_loopback(&addressed.direct))
        && ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"]
            .iter()
            .all(|name| !headers.contains_key(*name));
    Ok(callers.anonymous(is_private && is_direct))
}

/// The caller of an operator's route.
pub(super) struct Admin(pub(super) Caller);

impl<S: Sync> FromRequestParts<S> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Problem> {
        let refusal = || {
            FailureKind::Denied.because("this route is the operator's; it needs a caller with `admin = true`").into()
        };
        head.extensions.get::<Caller>().filter(|caller| caller.admin).cloned().map(Self).ok_or_else(refusal)
    }
}

/// RFC 9728, by which an MCP client finds where to get a token.
pub(super) fn metadata() -> Router<App> {
    Router::new().route(METADATA, get(describe)).route(&format!("{METADATA}/{{*resource}}"), get(describe))
}

async fn describe(State(app): State<App>, head: Parts) -> Result<Json<Value>, Problem> {
    let generation = app.gateway.generation();
    let (Some(issuer), Some(addressed)) = (&generation.callers.issuer, head.extensions.get::<Addressed>()) else {
        return Err(FailureKind::NotFound.because("this gateway takes no OAuth tokens").into());
    };
    let base = addressed.base_url(&app);
    let path = ["/mcp/sse", "/mcp"].into_iter().find(|path| head.uri.path().ends_with(path)).unwrap_or_default();
    Ok(Json(json!({
        "resource": format!("{}{path}", base.trim_end_matches('/')),
        "authorization_servers": [issuer.settings.issuer],
        "bearer_methods_supported": ["header"],
    })))
}
