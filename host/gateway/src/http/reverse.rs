//! Where MCP servers dial in.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Router,
    extract::{Query, State, WebSocketUpgrade},
    http::request::Parts,
    response::Response,
    routing::get,
};
use futures::FutureExt;
use sandgate_core::Result;
use sandgate_mcp::Dialer;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

use super::{
    App, Problem,
    credentials::unauthorized,
    listener::{Peer, Server, acceptor},
};

pub(super) async fn dial_in(
    State(app): State<App>,
    Query(query): Query<HashMap<String, String>>,
    Parts { headers, extensions, .. }: Parts,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Problem> {
    let deployment = app.gateway.deployment();
    let find = |name: &str| deployment.parts.iter().filter(|part| part.name == name).find_map(|part| part.mcp.clone());
    let dialer = Dialer::of(&headers, &query)?;
    let shown = format!("{}\n{}", dialer.name, dialer.token);
    let admitted = app.guesses.try_key(Peer::of(&extensions), &[shown], || dialer.admit(find(dialer.name)?)).await?;
    Ok(sandgate_mcp::dial_in(admitted.ok_or_else(|| unauthorized("the server's name or token is wrong"))?, upgrade))
}

/// Starts the listener of `[reverse_mcp]`, if there is one. It stops when the handle is dropped.
pub(super) async fn listen(app: &App) -> Result<Option<AbortOnDropHandle<()>>> {
    let config = &app.gateway.deployment().config;
    let Some(settings) = &config.settings.reverse_mcp else { return Ok(None) };
    let unusable =
        |error| config.fault("reverse_mcp.listen", format_args!("cannot listen on {}: {error}", settings.listen));
    let tls = acceptor(config, "reverse_mcp.tls", settings.tls.as_ref()).await?;
    let listener = TcpListener::bind(&settings.listen).await.map_err(unusable)?;
    let (address, scheme) = (listener.local_addr().map_err(unusable)?, if tls.is_some() { "wss" } else { "ws" });
    let routes = Router::new().route("/ws", get(dial_in)).route("/", get(dial_in)).route("/health", get("OK"));
    let (routes, limits): (Router, _) = (routes.with_state(app.clone()), config.settings.connections.clone());
    let service = Arc::new(move |request: axum::extract::Request| routes.clone().oneshot(request).boxed());
    tracing::info!("Tool servers can dial {scheme}://{address}/ws");
    Ok(Some(AbortOnDropHandle::new(tokio::spawn(
        Server { service, tls, limits, closing: Default::default() }.serve(listener),
    ))))
}
