//! MCP's two transports over HTTP. The gateway has checked `Host`, `Origin` and the caller.
//!
//! `sessions` are our own, since replicas share them. `rmcp`'s service has the stateless requests that are not `direct`,
//! and words the refusal of any request that is malformed.

mod direct;
mod headers;
mod sessions;
mod sse;

use std::sync::Arc;

use axum::{
    body::{Body, Bytes},
    extract::Request,
    http::{Extensions, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, GetMeta},
    transport::{
        StreamableHttpServerConfig, StreamableHttpService, streamable_http_server::session::never::NeverSessionManager,
    },
};
use sandgate_core::{Allowance, Caller, Failure, FailureKind, Pool, trace};
use sandgate_net::HEARTBEAT;

pub(super) use self::sessions::Exchange;
pub use self::sessions::Sessions;
use self::{
    direct::DirectCall,
    headers::SESSION,
    sessions::{Endpoint, HttpSession},
    sse::Inboxes,
};
use super::{Front, Session, Visitor};

/// For both transports together.
const MAX_SESSIONS: usize = 10_000;

/// Streamable HTTP, and the HTTP+SSE of the 2024-11-05 revision.
pub struct HttpServer {
    endpoint: Endpoint,
    sessions: Arc<Sessions>,
    service: StreamableHttpService<Session, NeverSessionManager>,
    inboxes: Arc<Inboxes>,
}

/// The `traceparent` of the HTTP request's span. `rmcp` serves the request in another task.
#[derive(Clone)]
pub(super) struct Trace(pub(super) String);

/// The session that a stateless request has named all the same.
#[derive(Clone)]
pub(super) struct NamedSession(pub(super) String);

impl HttpServer {
    /// The server at one endpoint, whose name is the same at each replica.
    pub fn new(name: String, front: Front, sessions: Arc<Sessions>, max_body: usize) -> Self {
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(max_body)
            .with_json_response(true)
            .with_sse_keep_alive(Some(HEARTBEAT))
            .with_cancellation_token(sessions.shutdown.clone());
        let own_front = front.clone();
        let service =
            StreamableHttpService::new(move || Ok(Session::new(own_front.clone(), None)), Arc::default(), config);
        let endpoint = Endpoint { name, front, places: Pool::new(MAX_SESSIONS, "10,000 MCP sessions") };
        Self { endpoint, sessions, service, inboxes: Arc::default() }
    }

    /// Answers a request by Streamable HTTP.
    pub async fn streamable(&self, caller: Caller, request: Request<Bytes>) -> Response {
        if let Some(presented) = request.headers().get(SESSION) {
            return match self.sessions.find(&self.endpoint, &caller, presented.as_bytes()).await {
                Ok(session) => self.in_session(session, caller, request).await,
                Err(failure) => refusal(failure),
            };
        }
        let front = &self.endpoint.front;
        let direct = DirectCall::read_stateless(&request, &*front());
        if let Some((call, client)) = direct {
            return call.answer(Visitor { front: front.clone(), caller, session: None }, client).await;
        }
        match read_handshake(&request) {
            Some(hello) => Box::pin(self.sessions.open(&self.endpoint, caller, hello)).await.unwrap_or_else(refusal),
            None => Box::pin(self.by_service(caller, request)).await,
        }
    }

    async fn in_session(&self, session: Arc<HttpSession>, caller: Caller, mut request: Request<Bytes>) -> Response {
        let (headers, allowance) = (request.headers(), request.extensions().get().cloned());
        match *request.method() {
            _ if !headers::suit_a_session(headers) => {}
            Method::POST if headers::suit_a_post(headers) => {
                if let Some(message) = read_in_session(&request) {
                    return match require_allowance(request.extensions(), Some(&message)) {
                        Ok(()) => {
                            self.sessions.receive(session, caller, message, allowance).await.unwrap_or_else(refusal)
                        }
                        Err(failure) => refusal(failure),
                    };
                }
            }
            Method::GET if headers::accept(headers, headers::EVENTS) => {
                let listen = |()| self.sessions.listen(session, caller, headers::only(headers, "last-event-id"));
                return require_allowance(request.extensions(), None).map_or_else(refusal, listen);
            }
            Method::DELETE => {
                return Box::pin(self.sessions.end(&session))
                    .await
                    .map_or_else(refusal, |()| StatusCode::NO_CONTENT.into_response());
            }
            _ => {}
        }
        if let Err(failure) = require_allowance(request.extensions(), None) {
            return refusal(failure);
        }
        request.headers_mut().remove(SESSION);
        request.extensions_mut().insert(NamedSession(session.id.clone()));
        Box::pin(self.by_service(caller, request)).await
    }

    async fn by_service(&self, caller: Caller, mut request: Request<Bytes>) -> Response {
        request.extensions_mut().insert(caller);
        trace::current().map(|parent| request.extensions_mut().insert(Trace(parent)));
        self.service.handle(request.map(Body::from)).await.map(Body::new)
    }
}

/// The request's `initialize`, if it is one and its headers agree with it.
fn read_handshake(request: &Request<Bytes>) -> Option<ClientJsonRpcMessage> {
    let headers = request.headers();
    let version = headers::version(headers).ok()?;
    let is_candidate =
        request.method() == Method::POST && headers::suit_a_post(headers) && !headers::is_stateless_request(headers);
    let message: ClientJsonRpcMessage = is_candidate.then(|| serde_json::from_slice(request.body()).ok())??;
    let ClientJsonRpcMessage::Request(sent) = &message else { return None };
    let ClientRequest::InitializeRequest(hello) = &sent.request else { return None };
    version.is_none_or(|version| *version == hello.params.protocol_version).then_some(message)
}

/// The message, unless it is malformed or of the stateless revision.
fn read_in_session(request: &Request<Bytes>) -> Option<ClientJsonRpcMessage> {
    let message = DirectCall::read_message(request.body()).or_else(|| serde_json::from_slice(request.body()).ok())?;
    let ClientJsonRpcMessage::Request(sent) = &message else { return Some(message) };
    let agrees = |version| headers::version(request.headers()) == Ok(Some(&version));
    let is_discovery = matches!(sent.request, ClientRequest::DiscoverRequest(_));
    (!is_discovery && sent.request.get_meta().protocol_version().is_none_or(agrees)).then_some(message)
}

/// A caller that has its share of open requests may still answer a question, or cancel a request.
fn require_allowance(request: &Extensions, message: Option<&ClientJsonRpcMessage>) -> Result<(), Failure> {
    match (request.get(), message) {
        (Some(Allowance(Err(refusal))), None | Some(ClientJsonRpcMessage::Request(_))) => Err(refusal.clone()),
        _ => Ok(()),
    }
}

fn no_such_session() -> Failure {
    FailureKind::NotFound.because("There is no such session; start a new one.")
}

fn refusal(Failure { kind, message, .. }: Failure) -> Response {
    let status = match kind {
        FailureKind::NotFound => return (StatusCode::NOT_FOUND, message).into_response(),
        FailureKind::Invalid => return (StatusCode::BAD_REQUEST, message).into_response(),
        FailureKind::OverLimit => StatusCode::TOO_MANY_REQUESTS,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    (status, [(header::RETRY_AFTER, "10")], message).into_response()
}
