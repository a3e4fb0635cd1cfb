//! The commonest request, answered without the service, the channels and the stream that `rmcp` sets up for each.
//!
//! It is a stateless `tools/call` that asks for no progress and no logs, so nothing can come before its result. Only
//! one that is plainly valid is taken. Any other is left to `rmcp`, which also words the refusals.

use std::{panic::AssertUnwindSafe, task::Poll};

use axum::{
    Json,
    body::Bytes,
    http::{Method, Request, StatusCode},
    response::{IntoResponse, Response},
};
use futures::{FutureExt, stream};
use rmcp::{
    ErrorData,
    model::{
        CallToolRequest, CallToolRequestMethod, CallToolRequestParams, CallToolResponse, ClientJsonRpcMessage,
        ClientRequest, ErrorCode, GetMeta, JsonRpcVersion2_0, ProtocolVersion, RequestId, ServerJsonRpcMessage,
        ServerResult,
    },
};
use sandgate_core::{Agent, Caller};
use sandgate_net::{HEARTBEAT, serve_json_events};
use serde::Deserialize;
use tracing::Instrument;

use super::headers::{METHOD, only, suit_a_post, version};
use crate::{
    server::{Client, Visitor, calls},
    wants_headers,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DirectCall {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: CallToolRequestParams,
}

impl DirectCall {
    /// The body as a message, if it is such a call. `rmcp` would read it by trying each kind of message in turn.
    pub(super) fn read_message(body: &[u8]) -> Option<ClientJsonRpcMessage> {
        let Self { id, mut params, .. } = serde_json::from_slice(body).ok()?;
        let meta = params.meta.take();
        let mut request = ClientRequest::from(CallToolRequest::new(params));
        if let Some(meta) = meta {
            *request.get_meta_mut() = meta;
        }
        Some(ClientJsonRpcMessage::request(request, id))
    }

    /// The request and its client, if it is such a call and a stateless one.
    pub(super) fn read_stateless(request: &Request<Bytes>, agent: &dyn Agent) -> Option<(Self, Client)> {
        let headers = request.headers();
        let is_candidate = request.method() == Method::POST
            && only(headers, METHOD)? == "tools/call"
            && version(headers) == Ok(Some(&ProtocolVersion::V_2026_07_28))
            && suit_a_post(headers);
        // A name that starts so is in Base64.
        let name = only(headers, "mcp-name").filter(|name| is_candidate && !name.starts_with("=?"))?;
        if wants_headers(&agent.tool(&Caller::anonymous(), name)?.tool.input_schema) {
            return None;
        }
        let mut call = serde_json::from_slice::<Self>(request.body()).ok().filter(|call| call.params.name == name)?;
        let client = Client::without_stream(call.params.meta.take()?, ProtocolVersion::V_2026_07_28)?;
        Some((call, client))
    }

    /// A quick result is plain JSON. A slow one comes on a stream, whose heartbeat keeps clients and proxies waiting.
    pub(super) async fn answer(self, visitor: Visitor, client: Client) -> Response {
        let Self { id, params, .. } = self;
        let canceled = client.canceled.clone();
        let calling = async move { calls::call_tool(&visitor, &client.into(), params, None).await };
        let mut calling = AssertUnwindSafe(Box::pin(calling)).catch_unwind().map(|ended| ended.unwrap_or_else(bug));
        let json = |(status, message): (StatusCode, _)| (status, Json(message)).into_response();
        if let Poll::Ready(ended) = futures::poll!(&mut calling) {
            return json(reply(ended, id));
        }
        // One that waits gets a task of its own, so that it is canceled in good order if the client goes.
        let gone = canceled.drop_guard();
        let mut answering = tokio::spawn(calling.in_current_span()).map(move |ended| {
            drop(gone);
            reply(ended.unwrap_or_else(bug), id)
        });
        match tokio::time::timeout(HEARTBEAT, &mut answering).await {
            Ok(answer) => json(answer),
            Err(_) => serve_json_events(stream::once(answering.map(|(_, message)| message))),
        }
    }
}

pub(super) fn bug<T, R>(_panic: T) -> Result<R, ErrorData> {
    Err(ErrorData::internal_error("the gateway hit a bug; its log has the details", None))
}

/// The message and the status that this revision has for how a call ended.
fn reply(ended: Result<CallToolResponse, ErrorData>, id: RequestId) -> (StatusCode, ServerJsonRpcMessage) {
    let error = match ended.map(ServerResult::from) {
        Ok(mut result) => {
            result.fill_missing_result_type();
            return (StatusCode::OK, ServerJsonRpcMessage::response(result, id));
        }
        Err(error) => error,
    };
    let status = match error.code {
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION
        | ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY
        | ErrorCode::HEADER_MISMATCH => StatusCode::BAD_REQUEST,
        ErrorCode::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    };
    (status, ServerJsonRpcMessage::error(error, Some(id)))
}
