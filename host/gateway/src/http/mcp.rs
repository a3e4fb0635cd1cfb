//! Each agent as an MCP server.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension, Router,
    extract::{MatchedPath, Request, State},
    http::request::Parts,
    response::Response,
    routing::{any, post},
};
use parking_lot::Mutex;
use sandgate_agent::Runtime;
use sandgate_core::{Caller, FailureKind, Result, abridge};
use sandgate_mcp::{HttpServer, Sessions};

use super::{
    App, MAX_BODY, Problem,
    extract::{Named, Parameters, Whole},
    guard::Addressed,
};

pub(super) const SSE: &str = "/mcp/sse";
const MESSAGES: &str = "/mcp/messages";

/// A server for each endpoint, so that a session stays with its agent.
pub(super) struct Servers {
    runtime: Arc<Runtime>,
    main: HttpServer,
    named: Mutex<HashMap<String, Arc<HttpServer>>>,
    sessions: Arc<Sessions>,
}

impl Servers {
    pub(super) fn new(runtime: Arc<Runtime>, sessions: Arc<Sessions>) -> Self {
        let own = runtime.clone();
        let main = HttpServer::new("/mcp".into(), Arc::new(move || own.main_agent()), sessions.clone(), MAX_BODY);
        Self { runtime, main, named: Mutex::default(), sessions }
    }

    fn main_for(&self, caller: &Caller) -> Result<&HttpServer> {
        caller.require_agent(&self.runtime.main_agent().profile().id).map(|()| &self.main)
    }

    fn named_for(&self, caller: &Caller, name: String) -> Result<Arc<HttpServer>> {
        let missing = || FailureKind::NotFound.because(format!("there is no agent {:?}", abridge(&name, 100)));
        caller.require_agent(&self.runtime.agent(&name).ok_or_else(missing)?.profile().id)?;
        let new = |name: &String| {
            let (runtime, path, name) = (self.runtime.clone(), format!("/mcp/{name}"), name.clone());
            let front = Arc::new(move || runtime.agent_or_remains(&name));
            Arc::new(HttpServer::new(path, front, self.sessions.clone(), MAX_BODY))
        };
        Ok(self.named.lock().entry(name).or_insert_with_key(new).clone())
    }
}

pub(super) fn is_in_session(head: &Parts) -> bool {
    let route = head.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
    route == MESSAGES || (route.starts_with("/mcp") && head.headers.contains_key("mcp-session-id"))
}

type Reply = Result<Response, Problem>;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/mcp", any(streamable))
        .route(SSE, any(either))
        .route(MESSAGES, post(message))
        .route("/mcp/{agent}", any(named))
}

async fn streamable(State(app): State<App>, Extension(caller): Extension<Caller>, Whole(head, body): Whole) -> Reply {
    Ok(app.mcp.main_for(&caller)?.streamable(caller, Request::from_parts(head, body)).await)
}

async fn named(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(name): Named,
    Whole(head, body): Whole,
) -> Reply {
    Ok(app.mcp.named_for(&caller, name)?.streamable(caller, Request::from_parts(head, body)).await)
}

async fn either(State(app): State<App>, Extension(caller): Extension<Caller>, Whole(head, body): Whole) -> Reply {
    let (server, request) = (app.mcp.main_for(&caller)?, Request::from_parts(head, body));
    if !HttpServer::opens_events(&request) {
        return Ok(server.streamable(caller, request).await);
    }
    let prefix = request.extensions().get::<Addressed>().map(|addressed| addressed.base_path(&app)).unwrap_or_default();
    Ok(server.events(caller, &format!("{prefix}{MESSAGES}")))
}

async fn message(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut query: Parameters,
    Whole(head, body): Whole,
) -> Reply {
    let session = query.take("sessionId").unwrap_or_default();
    Ok(app.mcp.main_for(&caller)?.message(caller, &session, Request::from_parts(head, body)).await)
}
