//! JSON-RPC. One endpoint takes every dialect, and tells them apart by the method's name.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use sandgate_core::abridge;
use sandgate_net::{Blocks, Event, serve_events, serve_json_events};
use serde_json::{Value, json};

use super::{MethodResult, Request, RpcError, Visit, is_foreign, methods, parse};
use crate::wire::{Method, Version, errors::Code};

/// Answers a JSON-RPC request.
pub async fn rpc(visit: Visit, headers: &HeaderMap, body: &[u8]) -> Response {
    let envelope = parse(body).map_err(|error| if is_foreign(headers) { RpcError::content_type() } else { error });
    let id = envelope.as_ref().map(|envelope| envelope["id"].clone()).unwrap_or_default();
    let id = if id.is_string() || id.is_number() { id } else { Value::Null };
    let named = envelope.as_ref().ok().and_then(|envelope| Method::named(envelope["method"].as_str()?));
    let version = named.map_or(Version::V1, |(version, _)| version);
    let reply = match envelope.and_then(|envelope| open(visit, envelope, named)) {
        Ok(request) => methods::serve(request).await,
        Err(error) => Err(error),
    };
    match reply {
        // Clients of 0.3 read only events here.
        Err(error) if named == Some((Version::V03, Method::Subscribe)) && !error.is_of_transport => {
            serve_json_events(futures::stream::iter([envelope_of(&id, version, &error)]))
        }
        Err(error) => failure(&id, version, &error),
        Ok(MethodResult::One(result)) => success(&id, &result).into_response(),
        Ok(MethodResult::Many(results)) => serve_events(results.map(move |result| Event::new(success(&id, &result)))),
    }
}

fn success(id: &Value, result: &Value) -> Blocks {
    Blocks::json(result).between(&format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#), "}")
}

pub(super) fn failure(id: &Value, version: Version, error: &RpcError) -> Response {
    let status = if error.is_of_transport { error.names.http } else { StatusCode::OK };
    (status, error.retry_after(), Json(envelope_of(id, version, error))).into_response()
}

fn envelope_of(id: &Value, version: Version, error: &RpcError) -> Value {
    let mut envelope =
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": error.names.json_rpc, "message": error.message}});
    if version == Version::V1 {
        envelope["error"]["data"] = error.details();
    }
    envelope
}

fn open(visit: Visit, mut envelope: Value, named: Option<(Version, Method)>) -> Result<Request, RpcError> {
    let is_request = envelope["jsonrpc"] == "2.0" && !envelope["id"].is_object() && !envelope["id"].is_array();
    let name = envelope["method"].as_str().filter(|_| is_request).ok_or_else(|| {
        RpcError::new(
            Code::InvalidRequest,
            "a request is one object, with \"jsonrpc\": \"2.0\", a `method` and an `id`",
        )
    })?;
    visit.require_spoken()?;
    let unknown = || {
        let is_mcp = ["initialize", "server/discover", "tools/list", "tools/call"].contains(&name);
        let advice = if is_mcp { "this is the A2A endpoint, and MCP is at /mcp" } else { "try SendMessage" };
        RpcError::new(Code::NoMethod, format!("there is no method {:?}; {advice}", abridge(name, 100)))
    };
    let (version, method) = named.ok_or_else(unknown)?;
    let params = envelope["params"].take();
    if !params.is_object() && !params.is_null() {
        return Err(RpcError::invalid_params("`params` must be an object"));
    }
    Ok(Request { visit, version, method, id: envelope["id"].take(), params })
}
