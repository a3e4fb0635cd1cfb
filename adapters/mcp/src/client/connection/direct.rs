//! A call to a stateless server is one POST, so it needs none of `rmcp`'s service, its worker or their channels.
//!
//! It is made in the call's own future. Dropping that closes the stream, which in this revision cancels the call.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use futures::StreamExt;
use parking_lot::RwLock;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::{
    ServiceError,
    model::{
        ClientJsonRpcMessage, ClientRequest, GetMeta, JsonRpcMessage, ProgressToken, ProtocolVersion, RequestId,
        RequestMetaObject, ServerJsonRpcMessage, ServerResult,
    },
    transport::{
        DynamicTransportError,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
        },
    },
};
use sandgate_net::MAX_REPLY;
use serde_json::{Value, json};
use url::Url;

use crate::{
    client::flights::{Flight, Tap},
    identity, wants_headers,
};

/// How long a stream has to end after its result, so that its connection can be used again.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Direct {
    client: reqwest::Client,
    url: Arc<str>,
    headers: HashMap<HeaderName, HeaderValue>,
    /// The listed tools whose name is all that the headers need. `rmcp` makes the calls to any other.
    plain_tools: RwLock<HashSet<String>>,
    /// These count down, as `rmcp`'s count up.
    ids: AtomicI64,
}

impl Direct {
    pub(crate) fn new(client: reqwest::Client, url: &Url, headers: &HeaderMap) -> Self {
        let mut headers: HashMap<_, _> = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let own = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call")];
        headers.extend(own.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
        Self { client, url: url.as_str().into(), headers, plain_tools: RwLock::default(), ids: AtomicI64::new(-1) }
    }

    /// Takes in a page of `tools/list`.
    pub(super) fn learn(&self, page: &Value, is_first: bool) {
        let tools = page["tools"].as_array().into_iter().flatten().filter(|tool| !wants_headers(&tool["inputSchema"]));
        let is_plain = |name: &&str| name.bytes().all(|byte| byte.is_ascii_graphic()) && !name.starts_with("=?");
        let mut known = self.plain_tools.write();
        known.retain(|_| !is_first);
        known.extend(tools.filter_map(|tool| tool["name"].as_str()).filter(is_plain).map(Into::into));
    }

    /// The tool's name as a header, if the request is a call that can be made here.
    pub(super) fn name_in(&self, request: &ClientRequest) -> Option<HeaderValue> {
        let ClientRequest::CallToolRequest(call) = request else { return None };
        HeaderValue::from_str(self.plain_tools.read().get(&*call.params.name)?).ok()
    }

    pub(super) async fn call(
        &self,
        (name, mut request, mut meta): (HeaderValue, ClientRequest, RequestMetaObject),
        flight: &Flight,
        tap: &Tap,
    ) -> Result<ServerResult, ServiceError> {
        let id = RequestId::Number(self.ids.fetch_sub(1, Ordering::Relaxed));
        meta.set_protocol_version(ProtocolVersion::V_2026_07_28);
        meta.set_client_info(identity());
        meta.set_progress_token(ProgressToken(id.clone()));
        *request.get_meta_mut() = meta;
        let (mut headers, mut limits) = (self.headers.clone(), StreamableHttpResponseLimits::default());
        headers.insert(HeaderName::from_static("mcp-name"), name);
        (limits.max_sse_event_size, limits.max_json_response_size) = (MAX_REPLY, MAX_REPLY);

        let message = ClientJsonRpcMessage::request(request, id);
        let posting =
            self.client.post_message_with_response_limits(self.url.clone(), message, None, None, headers, limits);
        let hear = |message| match message {
            JsonRpcMessage::Response(response) => Some(Ok(response.result)),
            JsonRpcMessage::Error(error) => Some(Err(ServiceError::McpError(error.error))),
            ServerJsonRpcMessage::Notification(said) => {
                tap.hear(json!(said.notification), Some(flight));
                None
            }
            // A server of this revision makes none.
            JsonRpcMessage::Request(_) => None,
        };
        let mut events = match posting.await.map_err(unsent)? {
            StreamableHttpPostResponse::Sse(events, _) => events,
            StreamableHttpPostResponse::Json(message, _) => {
                return hear(message).unwrap_or(Err(ServiceError::UnexpectedResponse));
            }
            _ => return Err(ServiceError::UnexpectedResponse),
        };
        while let Some(Ok(event)) = events.next().await {
            if let Some(ended) = event.data.and_then(|data| serde_json::from_str(&data).ok()).and_then(hear) {
                tokio::spawn(tokio::time::timeout(LINGER, events.into_future()));
                return ended;
            }
        }
        Err(ServiceError::TransportClosed)
    }
}

fn unsent(error: StreamableHttpError<reqwest::Error>) -> ServiceError {
    let transport = std::any::TypeId::of::<Direct>();
    ServiceError::TransportSend(DynamicTransportError::from_parts("direct", transport, Box::new(error)))
}
