//! Where MCP servers dial in.

use std::collections::HashMap;

use axum::{
    Router,
    extract::{Query, State, WebSocketUpgrade},
    http::HeaderMap,
    response::Response,
    routing::get,
};
use axum_server::tls_rustls::RustlsConfig;
use sandgate_core::Result;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::App;

pub(super) async fn dial_in(
    State(app): State<App>,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let generation = app.gateway.generation();
    let find = |name: &str| generation.parts.iter().filter(|part| part.name == name).find_map(|part| part.mcp.clone());
    sandgate_mcp::dial_in(find, &headers, &query, upgrade)
}

/// Starts the listener of `[reverse_mcp]`, if there is one. It stops when the handle is dropped.
pub(super) async fn listen(app: &App) -> Result<Option<AbortOnDropHandle<()>>> {
    let config = &app.gateway.generation().config;
    let Some(settings) = &config.settings.reverse_mcp else { return Ok(None) };
    let unusable =
        |error| config.fault("reverse_mcp.listen", format_args!("cannot listen on {}: {error}", settings.listen));
    let listener = TcpListener::bind(&settings.listen).await.and_then(TcpListener::into_std).map_err(unusable)?;
    let address = listener.local_addr().map_err(unusable)?;
    let routes = Router::new().route("/ws", get(dial_in)).route("/", get(dial_in)).route("/health", get("OK"));
    let service = routes.with_state(app.clone()).into_make_service();
    let server = axum_server::from_tcp(listener).map_err(unusable)?;

    let serving: futures::future::BoxFuture<'_, _> = match &settings.tls {
        None => Box::pin(server.serve(service)),
        Some(tls) => {
            sandgate_net::install_tls();
            let keys =
                RustlsConfig::from_pem_file(config.path(&tls.cert), config.path(&tls.key)).await.map_err(|error| {
                    config.fault(
                        "reverse_mcp.tls",
                        format_args!(
                            "{} and {} are no usable certificate and key: {error}",
                            tls.cert.display(),
                            tls.key.display()
                        ),
                    )
                })?;
            Box::pin(server.acceptor(axum_server::tls_rustls::RustlsAcceptor::new(keys)).serve(service))
        }
    };
    tracing::info!("Tool servers can dial {}://{address}/ws", if settings.tls.is_some() { "wss" } else { "ws" });
    let serving = async move {
        serving.await.unwrap_or_else(|error| tracing::error!("the listener for tool servers stopped: {error}"))
    };
    Ok(Some(AbortOnDropHandle::new(tokio::spawn(serving))))
}
