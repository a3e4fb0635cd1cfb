//! The listener and its routes.

mod a2a;
mod api;
mod auth;
mod budget;
mod completions;
mod consent;
mod console;
mod cors;
mod credentials;
mod extract;
mod guard;
mod listener;
mod mcp;
mod problem;
mod resource;
mod reverse;
mod revocation;

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use futures::FutureExt;
use sandgate_core::{FailureKind, ReplicaStore, Result};
use sandgate_mcp::Sessions;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tower::{Layer, ServiceExt};

pub(crate) use self::{
    api::{reply_json, tools_json},
    cors::check_origins,
    guard::{require_long_keys, require_no_loop, require_safe},
};
use self::{auth::AdminOrLoopback, budget::Budget, guard::LastHost, listener::Server, problem::Problem};
use crate::{
    Config, Gateway,
    callers::{
        Guesses, Operator, Rates,
        key_file::{self, Presence},
    },
    telemetry::metrics,
};

const MAX_BODY: usize = 16 << 20;

/// How long open connections have to end, once every task has.
const LINGER: Duration = Duration::from_secs(2);

/// What every route shares.
#[derive(Clone)]
struct App(Arc<Shared>);

struct Shared {
    gateway: Gateway,
    /// Whether only this machine can connect.
    is_loopback: bool,
    has_tls: bool,
    /// How long a body may pause.
    idle: Duration,
    replicas: Option<Arc<dyn ReplicaStore>>,
    rates: Rates,
    budget: Budget,
    guesses: Guesses,
    last_host: LastHost,
    mcp: mcp::Servers,
    /// In seconds since 1970.
    started: i64,
}

impl std::ops::Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

pub(crate) async fn serve(gateway: &Gateway, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<()> {
    let address = listener.local_addr().map_err(|error| FailureKind::Unavailable.because(error))?;
    let config = gateway.deployment().config.clone();
    require_safe(&config, address)?;
    let tls = listener::acceptor(&config, "tls", config.settings.tls.as_ref()).await?;
    let (closing, streams_end) = (CancellationToken::new(), CancellationToken::new());
    let served_at = format!("{}://{}/", if tls.is_some() { "https" } else { "http" }, reachable(address));
    if let Ok(url) = served_at.parse() {
        gateway.foundation.served_at.get_or_init(|| url);
    }
    let makes_links = config.settings.jwt.is_some() || gateway.deployment().personal_accounts().next().is_some();
    if makes_links && !address.ip().is_loopback() && config.settings.public_url.is_none() {
        tracing::warn!("set `public_url`: without it, sign-ins and consents lead to {served_at}");
    }
    let replicas = gateway.runtime.store().replicas();
    let app = App(Arc::new(Shared {
        gateway: gateway.clone(),
        is_loopback: address.ip().is_loopback(),
        has_tls: tls.is_some(),
        idle: config.settings.connections.idle.0,
        replicas: replicas.clone(),
        rates: Rates::default(),
        budget: Budget::new(config.settings.connections.max.get() as usize),
        guesses: Guesses::default(),
        last_host: LastHost::default(),
        mcp: mcp::Servers::new(gateway.runtime.clone(), Sessions::start(replicas.clone(), streams_end.clone())),
        started: chrono::Utc::now().timestamp(),
    }));
    let presence = appoint_operator(gateway, &config, address);
    let _reverse = reverse::listen(&app).await?;
    let _metrics = AbortOnDropHandle::new(metrics::record());
    gateway.runtime.attend();
    // Around the router, because it may change the path.
    let routes = routes(app.clone());
    let for_pages = cors::layer().layer(routes.clone());
    let service = move |request| match guard::front(&app, request) {
        Ok(request) if is_from_named_page(&app, request.headers()) => for_pages.clone().oneshot(request).boxed(),
        Ok(request) => routes.clone().oneshot(request).boxed(),
        Err(problem) => std::future::ready(Ok(problem.into_response())).boxed(),
    };
    let server =
        Server { service: Arc::new(service), tls, limits: config.settings.connections, closing: closing.clone() };
    let serving = tokio::spawn(server.serve(listener));
    tracing::info!(%address, "Serving");
    stop.await;
    tracing::info!("Stopping");
    drop(presence);
    closing.cancel();
    gateway.shutdown().await;
    streams_end.cancel();
    drop(tokio::time::timeout(LINGER, serving).await);
    Ok(())
}

fn is_from_named_page(app: &App, headers: &HeaderMap) -> bool {
    guard::header(headers, "origin").is_some_and(|origin| cors::admits(&app.gateway.deployment().config, origin))
}

/// Gives a gateway that has no callers its operator's key. If that cannot be kept, the printed link still signs in.
fn appoint_operator(gateway: &Gateway, config: &Config, address: SocketAddr) -> Option<Presence> {
    if gateway.gate.callers().uses_keys {
        return None;
    }
    let kept = key_file::claim(config, reachable(address)).inspect_err(|error| {
        tracing::warn!(
            "the operator's key cannot be kept: {error}; for `sandgate tasks`, set XDG_STATE_HOME to a folder of yours"
        );
    });
    let (key, presence) = kept.ok().unzip();
    gateway.gate.operator.get_or_init(|| Operator::new(&key.unwrap_or_else(Operator::new_secret)));
    presence
}

/// Where a client on this machine finds a listener.
pub(crate) fn reachable(listener: SocketAddr) -> SocketAddr {
    match listener {
        _ if !listener.ip().is_unspecified() => listener,
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, listener.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, listener.port()).into(),
    }
}

fn routes(app: App) -> Router {
    let guarded = Router::new()
        .merge(mcp::routes())
        .merge(api::routes())
        .merge(completions::routes())
        .route("/metrics", get(counts));
    Router::new()
        .merge(auth::require_caller(guarded, &app, None))
        .merge(a2a::routes(&app))
        .merge(resource::metadata())
        .merge(consent::routes())
        .merge(api::open_routes())
        .merge(console::routes())
        .route("/ws", get(reverse::dial_in))
        .route("/healthz", get(async || Json(json!({"status": "ok"}))))
        .route("/readyz", get(readiness))
        .with_state(app)
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
}

async fn no_route() -> Problem {
    FailureKind::NotFound.because("there is no such route; see /docs").into()
}

async fn wrong_method() -> Problem {
    let reason =
        "this route does not take that method; the card is at /.well-known/agent-card.json, and the API at /docs";
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, FailureKind::Invalid.because(reason))
}

async fn counts(State(app): State<App>, _: AdminOrLoopback) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics::render(&app.gateway).await)
}

async fn readiness(State(app): State<App>) -> impl IntoResponse {
    match (app.gateway.runtime.generation().is_settled(), app.gateway.runtime.trouble()) {
        (true, None) => (StatusCode::OK, Json(json!({"status": "ready"}))),
        (false, _) => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "starting"}))),
        (_, Some(_)) => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "the store is unavailable"}))),
    }
}
