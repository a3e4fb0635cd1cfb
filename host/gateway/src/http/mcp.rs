//! The main agent as an MCP server.

use axum::{
    Extension, Router,
    extract::{Request, State},
    response::Response,
    routing::{any, post},
};
use sandgate_core::Caller;
use sandgate_mcp::HttpServer;

use super::{
    App,
    extract::{Parameters, Whole},
    guard::Addressed,
};

const MESSAGES: &str = "/mcp/messages";

pub(super) fn routes() -> Router<App> {
    Router::new().route("/mcp", any(streamable)).route("/mcp/sse", any(either)).route(MESSAGES, post(message))
}

async fn streamable(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Whole(head, body): Whole,
) -> Response {
    app.mcp.streamable(caller, Request::from_parts(head, body)).await
}

async fn either(State(app): State<App>, Extension(caller): Extension<Caller>, Whole(head, body): Whole) -> Response {
    let request = Request::from_parts(head, body);
    if !HttpServer::opens_events(&request) {
        return app.mcp.streamable(caller, request).await;
    }
    let prefix = request.extensions().get::<Addressed>().map(|addressed| addressed.base_path(&app)).unwrap_or_default();
    app.mcp.events(caller, &format!("{prefix}{MESSAGES}"))
}

async fn message(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut query: Parameters,
    Whole(head, body): Whole,
) -> Response {
    app.mcp.message(caller, &query.take("sessionId").unwrap_or_default(), Request::from_parts(head, body)).await
}
