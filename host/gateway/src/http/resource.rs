//! The gateway as an OAuth resource: where a client gets a token for it (RFC 9728), and what that token may name.

use axum::{Json, Router, extract::State, http::request::Parts, routing::get};
use sandgate_core::FailureKind;
use serde_json::{Value, json};

use super::{App, Problem, guard::Addressed, mcp};

const METADATA: &str = "/.well-known/oauth-protected-resource";

pub(super) fn metadata() -> Router<App> {
    Router::new().route(METADATA, get(describe)).route(&format!("{METADATA}/{{*resource}}"), get(describe))
}

async fn describe(State(app): State<App>, head: Parts) -> Result<Json<Value>, Problem> {
    let callers = app.gateway.gate.callers();
    let (Some(issuer), Some(addressed)) = (&callers.issuer, head.extensions.get::<Addressed>()) else {
        return Err(FailureKind::NotFound.because("this gateway takes no OAuth tokens").into());
    };
    // Below a `public_url` with a path, a client puts that path here too.
    let asked = head.uri.path();
    let path =
        asked.rfind("/mcp/").map(|start| &asked[start..]).filter(|path| *path == mcp::SSE || is_agents_own(&app, path));
    let path = path.or(asked.ends_with("/mcp").then_some("/mcp")).unwrap_or_default();
    let mut metadata = json!({
        "resource": format!("{}{path}", addressed.base_url(&app).trim_end_matches('/')),
        "authorization_servers": [issuer.settings.issuer],
        "bearer_methods_supported": ["header"],
    });
    if !issuer.settings.scopes.is_empty() {
        metadata["scopes_supported"] = json!(issuer.settings.scopes);
    }
    Ok(Json(metadata))
}

/// The `WWW-Authenticate` for a request that has no valid key or token.
pub(super) fn challenge(app: &App, head: &Parts) -> String {
    let (callers, path) = (app.gateway.gate.callers(), head.uri.path());
    let (Some(issuer), Some(addressed)) = (&callers.issuer, head.extensions.get::<Addressed>()) else {
        return "Bearer".into();
    };
    let resource = match path.starts_with("/mcp") {
        true if is_agents_own(app, path) => path,
        true => "/mcp",
        false => "",
    };
    let base = addressed.base_url(app);
    let mut challenge = format!("Bearer resource_metadata=\"{}{METADATA}{resource}\"", base.trim_end_matches('/'));
    if !issuer.settings.scopes.is_empty() {
        challenge += &format!(", scope=\"{}\"", issuer.settings.scopes.join(" "));
    }
    challenge
}

/// The URLs that a token may be for, on a request to this path.
///
/// They never come from the request's headers. Otherwise any server that was given a token could use it here.
pub(super) fn audiences(app: &App, path: &str, is_direct: bool) -> Vec<String> {
    let bases: Vec<String> = match (&app.gateway.deployment().public_url, app.gateway.foundation.served_at.get()) {
        (Some(public), _) => vec![public.to_string()],
        (None, Some(own)) if app.is_loopback && is_direct => {
            vec![own.to_string(), own.as_str().replacen(own.host_str().unwrap_or_default(), "localhost", 1)]
        }
        (None, _) => Vec::new(),
    };
    let paths = ["", "/", "/mcp", mcp::SSE].into_iter().chain(is_agents_own(app, path).then_some(path));
    paths.flat_map(|path| bases.iter().map(move |base| format!("{}{path}", base.trim_end_matches('/')))).collect()
}

/// Whether the path is one agent's MCP endpoint.
fn is_agents_own(app: &App, path: &str) -> bool {
    path.strip_prefix("/mcp/").is_some_and(|name| app.gateway.runtime.agent(name).is_some())
}
