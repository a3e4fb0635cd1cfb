//! One connection to a server: making it, and sending requests on it.

use std::{error::Error, sync::Arc, time::Duration};

use reqwest::header::HeaderMap;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ClientRequest, ProgressToken, ProtocolVersion, RequestId},
    service::{ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, serve_client_with_lifecycle},
    transport::{
        DynamicTransportError, StreamableHttpClientTransport, Transport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use sandgate_core::{Failure, FailureKind, Result, TOOLS_GONE, Watcher, abridge};
use sandgate_net::{MAX_REPLY, client_for, shown, unreachable};
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::{
    Address, HttpTransport, McpClient,
    frames::{Ending, Frames},
    listener::{Listener, Notices, Watchers},
    sse, stdio,
};

/// Dropping it closes it.
pub(super) struct Connection {
    peer: Peer<RoleClient>,
    far_end: FarEnd,
    watchers: Watchers,
    closing: DropGuard,
    closed: CancellationToken,
}

/// What there is to say about a transport that fails.
#[derive(Clone)]
enum FarEnd {
    Frames(Ending),
    Http(Url),
}

/// The detail that marks a server which is there, and refused the handshake.
const REFUSED: &str = "refusedHandshake";

impl Connection {
    pub(super) async fn open(client: &McpClient, label: &str, notices: Notices) -> Result<Self> {
        let McpClient { name: upstream, address, redactor, .. } = client;
        let (url, headers, transport) = match address {
            Address::Reverse(_) => {
                return Err(FailureKind::Unavailable
                    .because("its tool server has not dialed in")
                    .with(TOOLS_GONE, true));
            }
            Address::Stdio(command) => {
                let start = || {
                    stdio::start(upstream, command, label, redactor)
                        .map(|frames| (FarEnd::Frames(frames.ending.clone()), frames))
                };
                return Self::in_either_era(start, &notices).await;
            }
            Address::Http { url, headers, transport } => (url, headers.fill(label)?, *transport),
        };
        let over_sse = async || {
            Self::over_frames(sse::connect(upstream, url, headers.clone(), redactor).await?, notices.clone()).await
        };
        if transport == HttpTransport::Sse {
            return over_sse().await;
        }
        match Self::in_either_era(|| Ok((FarEnd::Http(url.clone()), streamable(url, &headers)?)), &notices).await {
            Err(failure) if transport == HttpTransport::Auto && failure.detail(REFUSED).is_some() => {
                over_sse().await.map_err(|_| failure)
            }
            connected => connected,
        }
    }

    pub(super) async fn over_frames(frames: Frames, notices: Notices) -> Result<Self> {
        Self::start(FarEnd::Frames(frames.ending.clone()), frames, ClientLifecycleMode::Initialize, notices).await
    }

    /// `initialize` comes first: some older servers ignore or die of `server/discover`, and a newer one just says no.
    async fn in_either_era<T>(transport: impl Fn() -> Result<(FarEnd, T)>, notices: &Notices) -> Result<Self>
    where
        T: Transport<RoleClient> + 'static,
    {
        let (far_end, first) = transport()?;
        match Self::start(far_end, first, ClientLifecycleMode::Initialize, notices.clone()).await {
            Err(failure) if failure.detail(REFUSED).is_some() => {
                let (far_end, second) = transport()?;
                let stateless = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                Self::start(far_end, second, stateless, notices.clone()).await.map_err(|_| failure)
            }
            connected => connected,
        }
    }

    async fn start(
        far_end: FarEnd,
        transport: impl Transport<RoleClient> + 'static,
        mode: ClientLifecycleMode,
        notices: Notices,
    ) -> Result<Self> {
        let watchers = Watchers::default();
        let listener = Listener { notices: notices.clone(), watchers: watchers.clone() };
        let service = match serve_client_with_lifecycle(listener, transport, mode).await {
            Ok(service) => service,
            Err(error) => return Err(far_end.handshake_failure(error).await),
        };
        let (closing, closed) = (CancellationToken::new(), CancellationToken::new());
        let connection = Self {
            peer: service.peer().clone(),
            far_end,
            watchers,
            closing: closing.clone().drop_guard(),
            closed: closed.clone(),
        };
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
        Ok(connection)
    }

    pub(super) fn is_open(&self) -> bool {
        let ended = matches!(&self.far_end, FarEnd::Frames(ending) if ending.initialized());
        !ended && !self.closed.is_cancelled() && !self.peer.is_transport_closed()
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

    pub(super) async fn request(
        &self,
        method: &str,
        params: Value,
        watcher: Option<&Arc<dyn Watcher>>,
    ) -> Result<Value> {
        let request: ClientRequest = serde_json::from_value(json!({"method": method, "params": params}))
            .map_err(|error| FailureKind::Invalid.because(format!("that is no valid {method} request: {error}")))?;
        let answered = async {
            let handle = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
            let mut pending =
                Pending { connection: self, id: Some(handle.id.clone()), token: handle.progress_token.clone() };
            self.watchers.lock().extend(watcher.map(|watcher| (pending.token.clone(), watcher.clone())));
            let response = handle.await_response().await;
            pending.id = None;
            response
        };
        match answered.await {
            Ok(result) => Ok(json!(result)),
            Err(ServiceError::McpError(error)) => {
                let kind = match error.code.0 {
                    -32602 => FailureKind::Invalid,
                    -32601 | -32002 => FailureKind::NotFound,
                    _ => FailureKind::Failed,
                };
                Err(kind.because(abridge(&error.message, 1000)).with("code", error.code.0))
            }
            Err(ServiceError::TransportSend(error)) => Err(self.far_end.transport_failure(&error).await),
            Err(error) => Err(FailureKind::OutcomeUnknown
                .because(self.far_end.ending().await.unwrap_or_else(|| format!("the connection broke: {error}")))),
        }
    }
}

/// A request in flight. If it is dropped unanswered, the server is told to stop.
struct Pending<'a> {
    connection: &'a Connection,
    id: Option<RequestId>,
    token: ProgressToken,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.connection.watchers.lock().remove(&self.token);
        let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current()) else { return };
        let Ok(cancellation) = serde_json::from_value(json!({"requestId": id, "reason": "the caller stopped waiting"}))
        else {
            return;
        };
        let peer = self.connection.peer.clone();
        // It fails only on a closed connection, where nothing is left to cancel.
        runtime.spawn(async move { peer.notify_cancelled(cancellation).await.ok() });
    }
}

fn streamable(url: &Url, headers: &HeaderMap) -> Result<StreamableHttpClientTransport<reqwest::Client>> {
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        .max_concurrent_requests(1024)
        .max_sse_event_size(MAX_REPLY)
        .max_json_response_size(MAX_REPLY);
    Ok(StreamableHttpClientTransport::with_client(client_for(url)?, config))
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
        let denied =
            || FailureKind::Denied.because(format!("{} refused our credentials; check its `headers`", shown(url)));
        match cause.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(error)) if error.status().is_none() => unreachable(url, error),
            Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => denied(),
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
