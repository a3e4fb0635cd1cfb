//! The main agent as an MCP server.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{Request, State},
    http::request::Parts,
    response::Response,
    routing::{any, post},
};
use sandgate_core::Caller;
use sandgate_mcp::HttpServer;
use tokio_util::sync::CancellationToken;

use super::{
    App, MAX_BODY,
    extract::{Body, Parameters},
    guard::Addressed,
};

const MESSAGES: &str = "/mcp/messages";

type Server = Extension<Arc<HttpServer>>;

pub(super) fn routes(app: &App, streams_end: CancellationToken) -> Router<App> {
    let runtime = app.gateway.runtime.clone();
    let server = HttpServer::new(Arc::new(move || runtime.main_agent()), MAX_BODY, streams_end);
    let routes =
        Router::new().route("/mcp", any(streamable)).route("/mcp/sse", any(either)).route(MESSAGES, post(message));
    routes.route_layer(Extension(Arc::new(server)))
}

async fn streamable(server: Server, Extension(caller): Extension<Caller>, head: Parts, Body(body): Body) -> Response {
    server.streamable(caller, Request::from_parts(head, body)).await
}

async fn either(
    State(app): State<App>,
    server: Server,
    Extension(caller): Extension<Caller>,
    head: Parts,
    Body(body): Body,
) -> Response {
    let request = Request::from_parts(head, body);
    if !HttpServer::opens_events(&request) {
        return server.streamable(caller, request).await;
    }
    let prefix = request.extensions().get::<Addressed>().map(|addressed| addressed.base_path(&app)).unwrap_or_default();
    server.events(caller, &format!("{prefix}{MESSAGES}"))
}

async fn message(
    server: Server,
    Extension(caller): Extension<Caller>,
    mut query: Parameters,
    head: Parts,
    Body(body): Body,
) -> Response {
    server.message(caller, &query.take("sessionId").unwrap_or_default(), Request::from_parts(head, body)).await
}
