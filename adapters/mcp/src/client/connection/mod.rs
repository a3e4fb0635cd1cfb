//! One connection to a server, and the requests on it.

use std::{
    collections::HashMap,
    error::Error,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, Peer, RoleClient, ServiceError,
    model::{ClientRequest, GetExtensions, ProtocolVersion, RequestId, SubscriptionFilter},
    service::{ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, serve_client_with_lifecycle},
    transport::{DynamicTransportError, Transport, streamable_http_client::StreamableHttpError},
};
use sandgate_core::{Failure, FailureKind, Object, Result, abridge};
use sandgate_net::{Redactor, shown, unreachable};
use serde_json::{Value, json};
use tokio::sync::{OnceCell, mpsc};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};
use url::Url;

use super::{
    Offers,
    flights::{Flight, Flights, Inquiry, Tapped},
    frames::Ending,
    input::Asker,
    library,
    listener::{Listener, Notices},
};
use crate::content::RPC_ERROR;

/// The detail that marks a server which is there, and refused the handshake.
pub(super) const REFUSED: &str = "refusedHandshake";

/// The detail with the `WWW-Authenticate` of a request that was turned away, and so did nothing.
pub(super) const CHALLENGE: &str = "challenge";

/// The detail that marks a request to a session that the server has forgotten.
pub(super) const EXPIRED: &str = "sessionExpired";

/// How many requests a server may make during one call.
const MAX_INQUIRIES: usize = 32;

/// How long a server has for a request that only sets the connection up.
const SETUP: Duration = Duration::from_secs(3);

/// Dropping it closes it.
pub(super) struct Connection {
    peer: Peer<RoleClient>,
    far_end: FarEnd,
    flights: Flights,
    redactor: Redactor,
    capabilities: Value,
    is_stateless: bool,
    /// It takes no new calls.
    retired: AtomicBool,
    logging: OnceCell<()>,
    /// A stateless server's open `subscriptions/listen` requests: by URI, and the empty one for its lists.
    listens: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
    closing: DropGuard,
    closed: CancellationToken,
}

/// What there is to say about a transport that fails.
#[derive(Clone)]
pub(super) enum FarEnd {
    Frames(Ending),
    Http(Url),
}

/// What a connection starts with.
#[derive(Clone)]
pub(super) struct Handshake {
    pub(super) version: ProtocolVersion,
    pub(super) notices: Notices,
    pub(super) offers: Offers,
    pub(super) redactor: Redactor,
}

impl Connection {
    pub(super) async fn start(
        far_end: FarEnd,
        transport: impl Transport<RoleClient> + 'static,
        handshake: Handshake,
    ) -> Result<Self> {
        let Handshake { version, notices, offers, redactor } = handshake;
        let (flights, is_stateless) = (Flights::default(), version > ProtocolVersion::LATEST_WITH_INITIALIZE);
        let mode = match is_stateless {
            true => ClientLifecycleMode::Discover { preferred_versions: vec![version.clone()] },
            false => ClientLifecycleMode::Initialize,
        };
        let transport =
            Tapped { transport, flights: flights.clone(), notices: notices.clone(), redactor: redactor.clone() };
        let service =
            match serve_client_with_lifecycle(Listener { flights: flights.clone(), offers, version }, transport, mode)
                .await
            {
                Ok(service) => service,
                Err(error) => return Err(far_end.handshake_failure(error).await),
            };
        let (closing, closed) = (CancellationToken::new(), CancellationToken::new());
        let connection = Self {
            capabilities: json!(service.peer().peer_info().map(|server| server.capabilities.clone())),
            peer: service.peer().clone(),
            far_end,
            flights,
            redactor,
            is_stateless,
            retired: AtomicBool::new(false),
            logging: OnceCell::new(),
            listens: Mutex::default(),
            closing: closing.clone().drop_guard(),
            closed: closed.clone(),
        };
        let lists = notices.clone();
        tokio::spawn(async move {
            let stop = service.cancellation_token();
            let mut running = std::pin::pin!(service.waiting());
            let lost = closing.run_until_cancelled(&mut running).await.is_some();
            if !lost {
                stop.cancel();
                drop(running.await);
            }
            closed.cancel();
            if lost {
                notices.tools_changed();
            }
        });
        let changes = library::list_changes(&connection.capabilities);
        if is_stateless && changes != json!({}) {
            let listening = connection.listen("", changes, move || lists.tools_changed()).await;
            listening.unwrap_or_else(|failure| tracing::debug!("a server does not tell of changes: {failure}"));
        }
        Ok(connection)
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.is_stateless
    }

    pub(super) fn lacks(&self, capability: &str) -> bool {
        self.capabilities[capability].is_null()
    }

    pub(super) fn is_open(&self) -> bool {
        let ended = matches!(&self.far_end, FarEnd::Frames(ending) if ending.initialized());
        !ended
            && !self.retired.load(Ordering::Relaxed)
            && !self.closed.is_cancelled()
            && !self.peer.is_transport_closed()
    }

    /// Closes it, and waits a little for its process to go.
    pub(super) async fn close(&self) {
        self.closing.token().cancel();
        let gone = async {
            self.closed.cancelled().await;
            self.far_end.ending().await;
        };
        drop(tokio::time::timeout(Duration::from_secs(3), gone).await);
    }

    /// Has a server with sessions send its whole log. Each client's own level is applied on the way out.
    pub(super) async fn ask_for_logs(&self) {
        let asking = async || {
            let request = self.request("logging/setLevel", json!({"level": "debug"}), Object::new(), None);
            if !self.lacks("logging") && !matches!(tokio::time::timeout(SETUP, request).await, Ok(Ok(_))) {
                tracing::debug!("a server did not take a log level");
            }
        };
        self.logging.get_or_init(asking).await;
    }

    pub(super) async fn subscribe(&self, uri: &str) -> Result<()> {
        match self.is_stateless {
            true => self.listen(uri, json!({"resourceSubscriptions": [uri]}), || ()).await,
            false => self.request("resources/subscribe", json!({ "uri": uri }), Object::new(), None).await.map(drop),
        }
    }

    pub(super) async fn unsubscribe(&self, uri: &str) -> Result<()> {
        self.listens.lock().remove(uri);
        if self.is_stateless {
            Ok(())
        } else {
            self.request("resources/unsubscribe", json!({ "uri": uri }), Object::new(), None).await.map(drop)
        }
    }

    /// Keeps a `subscriptions/listen` open. The tap hears what comes on it; `after_gap` makes up for what did not.
    async fn listen(&self, key: &str, filter: Value, after_gap: impl Fn() + Send + 'static) -> Result<()> {
        let filter: SubscriptionFilter =
            serde_json::from_value(filter).map_err(|error| FailureKind::Invalid.because(error))?;
        let late = |_| FailureKind::Timeout.because("it did not acknowledge the subscription");
        let mut subscription =
            match tokio::time::timeout(SETUP, self.peer.listen(filter.clone())).await.map_err(late)? {
                Ok(subscription) => subscription,
                Err(error) => return Err(self.failure(error).await),
            };
        let peer = self.peer.clone();
        let listening = async move {
            let mut pause = Duration::from_millis(500);
            loop {
                while let Ok(Some(_)) = subscription.next().await {}
                tokio::time::sleep(pause).await;
                pause = Duration::from_secs(30).min(pause * 2);
                if let Ok(again) = peer.listen(filter.clone()).await {
                    subscription = again;
                    after_gap();
                }
            }
        };
        self.listens.lock().insert(key.into(), AbortOnDropHandle::new(tokio::spawn(listening)));
        Ok(())
    }

    /// With an asker, the request is a call: it hears of progress, and the server may ask things of it.
    pub(super) async fn request(
        &self,
        method: &str,
        mut params: Value,
        meta: Object,
        asker: Option<&Asker<'_>>,
    ) -> Result<Value> {
        let invalid = |error| FailureKind::Invalid.because(format!("that is no valid {method} request: {error}"));
        // Servers refuse a null where a parameter may only be left out.
        params.as_object_mut().into_iter().for_each(|params| params.retain(|_, value| !value.is_null()));
        let mut request = json!({ "method": method });
        request["params"] = params;
        let mut request: ClientRequest = serde_json::from_value(request).map_err(invalid)?;
        let (inquiries, mut inbox) = mpsc::channel(MAX_INQUIRIES);
        if let Some(Asker { with, client, .. }) = asker {
            let wants_logs =
                client.is_some_and(|client| client["stateless"] != true || client.get("logLevel").is_some());
            request.extensions_mut().insert(Flight {
                watcher: with.watcher.clone(),
                owner: Flight::owner_of(with.caller),
                wants_logs,
                inquiries,
            });
        }
        let mut options = PeerRequestOptions::no_options();
        options.meta = Some(serde_json::from_value(meta.into()).map_err(invalid)?);
        let handle = match self.peer.send_cancellable_request(request, options).await {
            Ok(handle) => handle,
            Err(error) => return Err(self.failure(error).await),
        };
        let mut pending = Pending { connection: self, id: handle.id.clone(), is_answered: false };
        let (mut response, mut answering, mut asked) =
            (std::pin::pin!(handle.await_response()), FuturesUnordered::new(), 0);
        let response = loop {
            tokio::select! {
                biased;
                response = &mut response => break response,
                Some(answered) = answering.next() => answered?,
                Some(inquiry) = inbox.recv() => {
                    asked += 1;
                    if asked > MAX_INQUIRIES {
                        return Err(FailureKind::OverLimit.because(format!("it made over {MAX_INQUIRIES} requests during one call")));
                    }
                    answering.extend(asker.map(|asker| answer(asker, inquiry)));
                }
            }
        };
        pending.is_answered = true;
        match response {
            Ok(result) => {
                let mut result = crate::content::exactly(&result);
                if result["isError"] == true {
                    self.redactor.json(&mut result);
                }
                Ok(result)
            }
            Err(error) => Err(self.failure(error).await),
        }
    }

    async fn failure(&self, error: ServiceError) -> Failure {
        let failure = match error {
            ServiceError::McpError(error) => rpc_failure(&json!(error)),
            ServiceError::TransportSend(error) => self.far_end.transport_failure(&error).await,
            error => FailureKind::OutcomeUnknown
                .because(self.far_end.ending().await.unwrap_or_else(|| format!("the connection broke: {error}"))),
        };
        if failure.detail(CHALLENGE).or(failure.detail(EXPIRED)).is_some() {
            self.retired.store(true, Ordering::Relaxed);
        }
        self.redactor.failure(failure)
    }
}

/// Answers a server's request, unless it takes that back. The call fails if it needs a person whom nobody can ask.
async fn answer(asker: &Asker<'_>, (request, mut reply): Inquiry) -> Result<()> {
    let responses = tokio::select! {
        responses = asker.gather(Object::from_iter([("request".into(), request)]), None) => responses,
        () = reply.closed() => return Ok(()),
    };
    let response = match responses {
        Ok(responses) => Ok(responses.into_values().next().unwrap_or_default()),
        Err(failure) if failure.kind == FailureKind::InputRequired => return Err(failure),
        Err(failure) => Err(ErrorData::invalid_request(failure.message, None)),
    };
    drop(reply.send(response));
    Ok(())
}

/// A JSON-RPC error, of which an MCP client gets the code and the data.
pub(super) fn rpc_failure(error: &Value) -> Failure {
    let kind = match error["code"].as_i64() {
        Some(-32602) => FailureKind::Invalid,
        Some(-32601 | -32002) => FailureKind::NotFound,
        Some(-32021 | -32042) => FailureKind::InputRequired,
        _ => FailureKind::Failed,
    };
    let kept: Object = error
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "message")
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    kind.because(abridge(error["message"].as_str().unwrap_or("it reported an error"), 1000)).with(RPC_ERROR, kept)
}

/// A request in flight. If it is dropped unanswered, the server is told to stop.
struct Pending<'a> {
    connection: &'a Connection,
    id: RequestId,
    is_answered: bool,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.is_answered {
            self.connection.flights.abandon(&self.id);
        }
        self.connection.flights.land(&self.id);
        let (false, Ok(runtime)) = (self.is_answered, tokio::runtime::Handle::try_current()) else { return };
        let Ok(cancellation) =
            serde_json::from_value(json!({"requestId": self.id, "reason": "the caller stopped waiting"}))
        else {
            return;
        };
        let peer = self.connection.peer.clone();
        // It fails only on a closed connection, where nothing is left to cancel.
        runtime.spawn(async move { peer.notify_cancelled(cancellation).await.ok() });
    }
}

impl FarEnd {
    async fn ending(&self) -> Option<String> {
        let Self::Frames(ending) = self else { return None };
        tokio::time::timeout(Duration::from_secs(3), ending.wait()).await.ok().cloned()
    }

    async fn handshake_failure(&self, error: ClientInitializeError) -> Failure {
        let refused = |reason: String| FailureKind::Unavailable.because(abridge(&reason, 400)).with(REFUSED, true);
        match (error, self) {
            (ClientInitializeError::JsonRpcError(error), _) => {
                refused(format!("it refused to connect: {}", error.message))
            }
            (ClientInitializeError::TransportError { error, .. }, Self::Http(_)) => {
                match self.transport_failure(&error).await {
                    failure if failure.kind == FailureKind::Failed => refused(failure.message),
                    failure => failure,
                }
            }
            (error, Self::Http(url)) => refused(format!("{} is no MCP server: {error}", shown(url))),
            (error, Self::Frames(_)) => FailureKind::Unavailable
                .because(self.ending().await.unwrap_or_else(|| abridge(&error.to_string(), 400))),
        }
    }

    async fn transport_failure(&self, error: &DynamicTransportError) -> Failure {
        let Self::Http(url) = self else {
            return FailureKind::Unavailable
                .because(self.ending().await.unwrap_or_else(|| "its connection is closed".into()));
        };
        let cause: &(dyn Error + 'static) = &*error.error;
        let denied = |challenge: &str| {
            FailureKind::Denied
                .because(format!("{} refused our credentials; check its `headers` or `oauth`", shown(url)))
                .with(CHALLENGE, challenge)
        };
        match cause.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(error)) if error.status().is_none() => unreachable(url, error),
            Some(StreamableHttpError::AuthRequired(error)) => denied(&error.www_authenticate_header),
            Some(StreamableHttpError::InsufficientScope(error)) => denied(&error.www_authenticate_header),
            Some(StreamableHttpError::SessionExpired) => FailureKind::Unavailable
                .because(format!("{} has forgotten its session", shown(url)))
                .with(EXPIRED, true),
            Some(StreamableHttpError::Auth(error)) => {
                FailureKind::Unavailable.because(format!("no OAuth token: {}", abridge(&error.to_string(), 300)))
            }
            _ => {
                let said = cause.to_string().replace(url.as_str(), &shown(url));
                FailureKind::Failed.because(format!(
                    "{} did not answer as an MCP server does: {}",
                    shown(url),
                    abridge(&said, 300)
                ))
            }
        }
    }
}
