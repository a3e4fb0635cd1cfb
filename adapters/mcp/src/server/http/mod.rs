//! MCP's two transports over HTTP. The gateway has checked `Host`, `Origin` and the caller.

mod direct;
mod sessions;
mod sse;

use std::sync::Arc;

use axum::{
    body::{Body, Bytes},
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use http_body_util::BodyExt;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use sandgate_core::{Caller, Failure, FailureKind, Pool, new_id, trace};
use sandgate_net::HEARTBEAT;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use self::{direct::DirectCall, sessions::Sessions, sse::Inboxes};
use super::{Front, Session, Visitor};

pub(super) const SESSION: &str = "mcp-session-id";

/// For both transports together.
const MAX_SESSIONS: usize = 10_000;

/// Streamable HTTP, and the HTTP+SSE of the 2024-11-05 revision.
pub struct HttpServer {
    front: Front,
    streamable: StreamableHttpService<Session, Sessions>,
    sessions: Arc<Sessions>,
    /// Seals a session's id to the caller that opened it.
    secret: String,
    inboxes: Arc<Inboxes>,
    places: Arc<Pool>,
    shutdown: CancellationToken,
}

/// The `traceparent` of the HTTP request's span. `rmcp` serves the request in another task.
#[derive(Clone)]
pub(super) struct Trace(pub(super) String);

/// Is cancelled when the response to a request has been sent, or its client has gone.
#[derive(Clone)]
pub(super) struct Disconnected(pub(super) CancellationToken);

impl HttpServer {
    /// Its streams end on `shutdown`.
    pub fn new(front: Front, max_body: usize, shutdown: CancellationToken) -> Self {
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(max_body)
            .with_json_response(true)
            .with_sse_keep_alive(Some(HEARTBEAT))
            .with_cancellation_token(shutdown.clone());
        let (sessions, own_front) = (Arc::new(Sessions::default()), front.clone());
        let streamable =
            StreamableHttpService::new(move || Ok(Session::new(own_front.clone(), None)), sessions.clone(), config);
        Self {
            front,
            streamable,
            sessions,
            secret: new_id(),
            inboxes: Arc::default(),
            places: Pool::new(MAX_SESSIONS, "10,000 MCP sessions"),
            shutdown,
        }
    }

    /// Answers a request by Streamable HTTP.
    pub async fn streamable(&self, caller: Caller, request: Request<Bytes>) -> Response {
        let direct = DirectCall::read(&request, &*(self.front)());
        match direct {
            Some((call, client)) => {
                call.answer(Visitor { front: self.front.clone(), caller, session: None }, client).await
            }
            None => Box::pin(self.by_service(caller, request.map(Body::from))).await,
        }
    }

    async fn by_service(&self, caller: Caller, mut request: Request) -> Response {
        let (owner, ends_session) = (caller.id().to_owned(), request.method() == Method::DELETE);
        let mut place = None;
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
        } else if !is_stateless(request.headers()) {
            match self.places.try_take(&owner, 1) {
                Ok(share) => place = Some(share),
                Err(refusal) => return too_many_sessions(refusal),
            }
        }
        request.extensions_mut().insert(caller);
        trace::current().map(|parent| request.extensions_mut().insert(Trace(parent)));
        let connected = CancellationToken::new().drop_guard();
        request.extensions_mut().insert(Disconnected(connected.token().clone()));
        let guarded = move |frame| {
            let _lives_as_long_as_the_body = &connected;
            frame
        };
        let mut response = self.streamable.handle(request).await.map(|body| Body::new(body.map_frame(guarded)));
        if let Some(id) = response.headers_mut().get_mut(SESSION) {
            if let Some((id, place)) = id.to_str().ok().zip(place) {
                self.sessions.charge(id, place);
            }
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
}

fn no_such_session() -> Response {
    (StatusCode::NOT_FOUND, "There is no such session; start a new one.").into_response()
}

fn too_many_sessions(Failure { kind, message, .. }: Failure) -> Response {
    let status =
        if kind == FailureKind::OverLimit { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, [(header::RETRY_AFTER, "10")], message).into_response()
}

/// Whether a request is of a revision without sessions, and so cannot open one.
fn is_stateless(headers: &http::HeaderMap) -> bool {
    let says = |name: &str, value: &str| headers.get(name).map(|own| own == value);
    says("mcp-method", "initialize") == Some(false)
        && says("mcp-protocol-version", rmcp::model::ProtocolVersion::LATEST.as_str()) == Some(true)
}
