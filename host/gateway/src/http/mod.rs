//! The listener and its routes.

mod a2a;
mod api;
mod guard;
mod problem;
mod reverse;

use std::time::Duration;

use axum::{
    Json, Router, ServiceExt,
    extract::{DefaultBodyLimit, Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
    serve::ListenerExt,
};
use sandgate_core::{Caller, FailureKind, Result};
use sandgate_mcp::Visitor;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tower::Layer;

use self::problem::Problem;
pub(crate) use self::{api::reply_json, guard::require_safe};
use crate::Gateway;

const MAX_BODY: usize = 16 << 20;
/// How long open connections have to end, once every task has.
const LINGER: Duration = Duration::from_secs(2);

/// What every route shares.
#[derive(Clone)]
struct App {
    gateway: Gateway,
    /// Whether only this machine can connect.
    is_loopback: bool,
}

pub(crate) async fn serve(gateway: &Gateway, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<()> {
    let address = listener.local_addr().map_err(|error| FailureKind::Unavailable.because(error))?;
    require_safe(&gateway.generation().config, address)?;
    let app = App { gateway: gateway.clone(), is_loopback: address.ip().is_loopback() };
    let (closing, streams_end) = (CancellationToken::new(), CancellationToken::new());
    let _reverse = reverse::listen(&app).await?;

    // Around the router, because it may change the path.
    let service = middleware::from_fn_with_state(app.clone(), guard::front).layer(routes(app, streams_end.clone()));
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    let serving =
        axum::serve(listener, service.into_make_service()).with_graceful_shutdown(closing.clone().cancelled_owned());
    let serving = tokio::spawn(serving.into_future());

    tracing::info!(%address, "Serving");
    stop.await;
    tracing::info!("Stopping");
    closing.cancel();
    gateway.shutdown().await;
    streams_end.cancel();
    drop(tokio::time::timeout(LINGER, serving).await);
    Ok(())
}

fn routes(app: App, streams_end: CancellationToken) -> Router {
    let mcp = sandgate_mcp::http_service(MAX_BODY, streams_end)
        .layer(middleware::from_fn_with_state(app.clone(), as_visitor));
    let guarded = Router::new()
        .merge(a2a::endpoints().with_state(app.clone()))
        .route("/mcp", mcp.clone())
        .route("/mcp/sse", mcp)
        .nest("/api/v1", api::routes().with_state(app.clone()))
        .route_layer(middleware::from_fn_with_state(app.clone(), guard::authenticate));
    Router::new()
        .merge(a2a::cards())
        .merge(api::description())
        .route("/ws", get(reverse::dial_in))
        .route("/healthz", get(async || Json(json!({"status": "ok"}))))
        .route("/readyz", get(readiness))
        .with_state(app)
        .merge(guarded)
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, FailureKind::NotFound.because("there is no such route; see /docs")))
        .method_not_allowed_fallback(async || {
            let reason = "this route does not take that method; the card is at /.well-known/agent-card.json, and the API at /docs";
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, FailureKind::Invalid.because(reason))
        })
        .layer(DefaultBodyLimit::max(MAX_BODY))
}

async fn as_visitor(
    State(app): State<App>,
    axum::Extension(caller): axum::Extension<Caller>,
    mut request: Request,
    next: Next,
) -> Response {
    request.extensions_mut().insert(Visitor { agent: app.gateway.runtime.main_agent(), caller });
    let ends_session = request.method() == axum::http::Method::DELETE;
    let mut response = next.run(request).await;
    // The Python SDK reports 202, which is what `rmcp` answers, as a failure.
    if ends_session && response.status() == StatusCode::ACCEPTED {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    response
}

async fn readiness(State(app): State<App>) -> impl IntoResponse {
    match app.gateway.runtime.toolbox().is_settled() {
        true => (StatusCode::OK, Json(json!({"status": "ready"}))),
        false => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "starting"}))),
    }
}
