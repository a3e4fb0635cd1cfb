//! MCP's two transports over HTTP. The gateway has checked `Host`, `Origin` and the caller.

use std::{collections::HashMap, sync::Arc};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    response::{
        IntoResponse, Response,
        sse::{Event, KeepAlive, Sse},
    },
};
use futures::{SinkExt, StreamExt, channel::mpsc, stream};
use parking_lot::Mutex;
use rmcp::{
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{
        StreamableHttpServerConfig, StreamableHttpService, streamable_http_server::session::local::LocalSessionManager,
    },
};
use sandgate_core::{Caller, new_id, trace};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use super::{Front, Session};

const SESSION: &str = "mcp-session-id";

/// For each transport.
const MAX_SESSIONS: usize = 10_000;

/// Each HTTP+SSE session's owner and inbox, by its id.
type Inboxes = Mutex<HashMap<String, (Option<String>, mpsc::Sender<ClientJsonRpcMessage>)>>;

/// Streamable HTTP, and the HTTP+SSE of the 2024-11-05 revision.
pub struct HttpServer {
    front: Front,
    streamable: StreamableHttpService<Session, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    /// Seals a session's id to the caller that opened it.
    secret: String,
    inboxes: Arc<Inboxes>,
    shutdown: CancellationToken,
}

/// The `traceparent` of the HTTP request's span. `rmcp` serves the request in another task.
#[derive(Clone)]
pub(super) struct Trace(pub(super) String);

impl HttpServer {
    /// Its streams end on `shutdown`.
    pub fn new(front: Front, max_body: usize, shutdown: CancellationToken) -> Self {
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(max_body)
            .with_cancellation_token(shutdown.clone());
        let (sessions, own_front) = (Arc::new(LocalSessionManager::default()), front.clone());
        let streamable =
            StreamableHttpService::new(move || Ok(Session::new(own_front.clone(), None)), sessions.clone(), config);
        Self { front, streamable, sessions, secret: new_id(), inboxes: Arc::default(), shutdown }
    }

    /// Answers a request by Streamable HTTP.
    pub async fn streamable(&self, caller: Caller, mut request: Request) -> Response {
        let (owner, ends_session) = (caller.id().to_owned(), request.method() == Method::DELETE);
        if let Some(sealed) = request.headers_mut().get_mut(SESSION) {
            let id = sealed
                .as_bytes()
                .rsplitn(2, |byte| *byte == b'.')
                .last()
                .and_then(|id| HeaderValue::from_bytes(id).ok());
            match id.filter(|id| self.seal(id, &owner).as_bytes().ct_eq(sealed.as_bytes()).into()) {
                Some(id) => *sealed = id,
                None => return no_such_session(),
            }
        } else if !is_stateless(request.headers()) && self.sessions.sessions.read().await.len() >= MAX_SESSIONS {
            return too_many_sessions();
        }
        request.extensions_mut().insert(caller);
        trace::current().map(|parent| request.extensions_mut().insert(Trace(parent)));
        let mut response = self.streamable.handle(request).await.map(Body::new);
        if let Some(id) = response.headers_mut().get_mut(SESSION) {
            *id = self.seal(id, &owner);
        }
        // The Python SDK reports 202, which is what `rmcp` answers, as a failure.
        if ends_session && response.status() == StatusCode::ACCEPTED {
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        response
    }

    fn seal(&self, id: &HeaderValue, owner: &str) -> HeaderValue {
        let seal =
            Sha256::new_with_prefix(Sha256::digest(owner)).chain_update(id).chain_update(&self.secret).finalize();
        HeaderValue::from_bytes(&[id.as_bytes(), b".", hex::encode(&seal[..16]).as_bytes()].concat())
            .unwrap_or_else(|_| id.clone())
    }

    /// Whether a request opens a session by HTTP+SSE.
    pub fn opens_events(request: &Request) -> bool {
        request.method() == Method::GET && !request.headers().contains_key(SESSION)
    }

    /// Opens a session by HTTP+SSE. Its client is told to post to `endpoint`.
    pub fn events(&self, caller: Caller, endpoint: &str) -> Response {
        struct Registered(Arc<Inboxes>, String);
        impl Drop for Registered {
            fn drop(&mut self) {
                self.0.lock().remove(&self.1);
            }
        }
        let ((inbox, incoming), (outgoing, outbox)) = (mpsc::channel(64), mpsc::channel::<ServerJsonRpcMessage>(64));
        let registered = Registered(self.inboxes.clone(), new_id());
        match &mut *self.inboxes.lock() {
            inboxes if inboxes.len() >= MAX_SESSIONS => return too_many_sessions(),
            inboxes => inboxes.insert(registered.1.clone(), (caller.name.clone(), inbox)),
        };
        let session = Session::new(self.front.clone(), Some((caller, registered.1.clone())));
        tokio::spawn(async move { rmcp::serve_server(session, (outgoing, incoming)).await.ok()?.waiting().await.ok() });
        let opening = Event::default().event("endpoint").data(format!("{endpoint}?sessionId={}", registered.1));
        let messages = outbox.map(move |message| (&registered, Event::default().event("message").json_data(message)).1);
        let events = stream::iter([Ok(opening)]).chain(messages).take_until(self.shutdown.clone().cancelled_owned());
        ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
    }

    /// Takes a message that is posted to such a session.
    pub async fn message(&self, caller: Caller, session: &str, request: Request<axum::body::Bytes>) -> Response {
        let inbox =
            self.inboxes.lock().get(session).filter(|(owner, _)| *owner == caller.name).map(|(_, inbox)| inbox.clone());
        let (Some(mut inbox), (mut head, body)) = (inbox, request.into_parts()) else { return no_such_session() };
        let mut message: ClientJsonRpcMessage = match serde_json::from_slice(&body) {
            Ok(message) => message,
            Err(error) => {
                return (StatusCode::BAD_REQUEST, format!("The body is no MCP message: {error}.")).into_response();
            }
        };
        head.extensions.insert(caller);
        trace::current().map(|parent| head.extensions.insert(Trace(parent)));
        message.insert_extension(head);
        inbox.send(message).await.map_or_else(|_| no_such_session(), |()| StatusCode::ACCEPTED.into_response())
    }
}

fn no_such_session() -> Response {
    (StatusCode::NOT_FOUND, "There is no such session; start a new one.").into_response()
}

fn too_many_sessions() -> Response {
    let reason = format!("{MAX_SESSIONS} sessions are open; try again later.");
    (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "10")], reason).into_response()
}

/// Whether a request is of a revision without sessions, and so cannot open one.
fn is_stateless(headers: &http::HeaderMap) -> bool {
    let says = |name: &str, value: &str| headers.get(name).map(|own| own == value);
    says("mcp-method", "initialize") == Some(false)
        && says("mcp-protocol-version", rmcp::model::ProtocolVersion::LATEST.as_str()) == Some(true)
}
