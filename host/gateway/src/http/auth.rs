//! Who is calling. Every route that does anything passes the one check here.

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, HttpBody},
    extract::{FromRequestParts, MatchedPath, Request, State},
    http::{StatusCode, header::WWW_AUTHENTICATE, request::Parts},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use http_body_util::BodyExt;
use sandgate_a2a::Binding;
use sandgate_core::{Allowance, Caller, Failure, FailureKind, Share, trace};
use tracing::{Instrument, field::Empty};

use super::{
    App, Problem, api, budget::Charge, completions, credentials::Credentials, guard::header, mcp, resource,
    revocation::Admission,
};

/// Puts the check before each of the routes. Those of an A2A binding are refused in that binding's form.
pub(super) fn require_caller(routes: Router<App>, app: &App, binding: Option<Binding>) -> Router<App> {
    routes.route_layer(middleware::from_fn_with_state((app.clone(), binding), authenticate))
}

/// Adds the request's [`Caller`] to it.
async fn authenticate(State((app, binding)): State<(App, Option<Binding>)>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let credentials = Credentials::of(&head);
    let (caller, place) = match admit(&app, &credentials, &head).await {
        Ok(admitted) => admitted,
        Err(problem) => return refuse(&app, &head, binding, problem),
    };
    let admission = Admission::new(credentials, &caller, &head);
    let (charge, body) = Charge::for_request(&app.budget, caller.id(), body);
    charge.clone().map(|charge| head.extensions.insert(charge));
    let allowance = Allowance(place.map(|place| Arc::new((place, charge)) as _));
    head.extensions.insert(allowance.clone());
    head.extensions.insert(caller);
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
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    response.map(|stream| {
        let stream = stream.map_frame(move |frame| {
            let _kept_until_the_work_is_done = &allowance;
            frame
        });
        admission.bound(app, Body::new(stream))
    })
}

async fn admit(
    app: &App,
    credentials: &Credentials,
    head: &Parts,
) -> Result<(Caller, Result<Share, Failure>), Problem> {
    let count =
        |reason: &'static str| metrics::counter!("sandgate_requests_refused_total", "reason" => reason).increment(1);
    let mut caller = credentials.identify(app).await.inspect_err(|_| count("unauthenticated"))?;
    app.rates
        .admit(&caller, api::is_poll(head), app.replicas.as_deref())
        .await
        .inspect_err(|_| count("requests_per_minute"))?;
    if let Some(id) = header(&head.headers, "x-agent-id") {
        caller.claim(id)?;
    }
    match app.budget.open_request(caller.id()) {
        Err(refusal) if !mcp::is_in_session(head) => Err(refusal.into()),
        // It may be the answer or the cancel that frees a place. The session refuses anything else.
        place => Ok((caller, place)),
    }
}

fn refuse(app: &App, head: &Parts, binding: Option<Binding>, problem: Problem) -> Response {
    let is_challenge = problem.status == StatusCode::UNAUTHORIZED;
    // JSON-RPC has no error for who the caller is, so there the status is all that a client goes by.
    let mut response = match binding
        .filter(|binding| *binding != Binding::JsonRpc || problem.status == StatusCode::TOO_MANY_REQUESTS)
    {
        Some(binding) => sandgate_a2a::refusal(binding, problem.status, problem.failure),
        None if head.uri.path().starts_with("/v1/") => completions::Refusal(problem).into_response(),
        None => problem.into_response(),
    };
    if is_challenge {
        let challenge = resource::challenge(app, head);
        response.headers_mut().extend(challenge.parse().ok().map(|challenge| (WWW_AUTHENTICATE, challenge)));
    }
    response
}

/// The caller of an operator's route.
pub(super) struct Admin(pub(super) Caller);

/// The caller of a route that is the operator's, and on loopback needs no key.
pub(super) struct AdminOrLoopback(pub(super) Caller);

impl FromRequestParts<App> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, app: &App) -> Result<Self, Problem> {
        head.extensions.get::<Caller>().filter(|caller| caller.admin).cloned().map(Self).ok_or_else(|| not_admin(app))
    }
}

impl FromRequestParts<App> for AdminOrLoopback {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, app: &App) -> Result<Self, Problem> {
        let caller = head.extensions.get::<Caller>().filter(|caller| caller.admin || caller.on_loopback);
        caller.cloned().map(Self).ok_or_else(|| not_admin(app))
    }
}

fn not_admin(app: &App) -> Problem {
    let needs = match app.gateway.gate.operator() {
        Some(_) => {
            "the operator's key, which `sandgate tasks` and `sandgate console` find when they have the gateway's config"
        }
        None => "a caller with `admin = true`",
    };
    FailureKind::Denied.because(format!("this route is the operator's; it needs {needs}")).into()
}
