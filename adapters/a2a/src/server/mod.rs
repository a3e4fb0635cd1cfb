//! The server. One endpoint takes every dialect, and tells them apart by the method's name.

mod card;
mod error;
mod methods;
mod stream;

use std::sync::Arc;

use axum::{
    Json,
    response::{
        IntoResponse, Response,
        sse::{Event, KeepAlive, Sse},
    },
};
use futures::{StreamExt, stream::BoxStream};
use sandgate_core::{Agent, Caller};
use serde_json::{Value, json};

pub use self::card::card;
pub(crate) use self::{
    error::RpcError,
    methods::{Request, claim_agent_id},
};
use crate::wire::{Method, Version};

/// One HTTP request to one agent.
pub struct Visit {
    /// The agent.
    pub agent: Arc<dyn Agent>,
    /// The authenticated caller.
    pub caller: Caller,
    /// The request's path.
    pub path: String,
    /// Its `A2A-Version`, from the header or the query.
    pub version: Option<String>,
}

/// A `result`, or a stream of them.
pub(crate) enum Reply {
    One(Value),
    Many(BoxStream<'static, Value>),
}

/// Answers a JSON-RPC request.
pub async fn rpc(visit: Visit, body: &[u8]) -> Response {
    let envelope = serde_json::from_slice::<Value>(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    let id = envelope.as_ref().map(|envelope| envelope["id"].clone()).unwrap_or_default();
    let id = if id.is_string() || id.is_number() { id } else { Value::Null };
    let named = envelope.as_ref().ok().and_then(|envelope| Method::named(envelope["method"].as_str()?));
    let version = named.map_or(Version::V1, |(version, _)| version);
    let reply =
        match envelope.map_err(|error| RpcError::parse(&error)).and_then(|envelope| open(visit, envelope, named)) {
            Ok(request) => methods::serve(request).await,
            Err(error) => Err(error),
        };
    match reply {
        Err(error) => Json(json!({"jsonrpc": "2.0", "id": id, "error": error.to_json(version)})).into_response(),
        Ok(Reply::One(result)) => Json(success(&id, result)).into_response(),
        Ok(Reply::Many(results)) => {
            let events = results.map(move |result| Event::default().json_data(success(&id, result)));
            ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
        }
    }
}

fn success(id: &Value, result: Value) -> Value {
    let mut envelope = json!({"jsonrpc": "2.0", "id": id});
    envelope["result"] = result;
    envelope
}

fn open(visit: Visit, mut envelope: Value, named: Option<(Version, Method)>) -> Result<Request, RpcError> {
    let is_request = envelope["jsonrpc"] == "2.0" && !envelope["id"].is_object() && !envelope["id"].is_array();
    let name = envelope["method"].as_str().filter(|_| is_request).ok_or_else(RpcError::invalid_request)?;
    if let Some(asked) = visit.version.as_deref().filter(|asked| !is_spoken(asked)) {
        return Err(RpcError::version(asked));
    }
    let (version, method) = named.ok_or_else(|| RpcError::no_method(name))?;
    let params = envelope["params"].take();
    if !params.is_object() && !params.is_null() {
        return Err(RpcError::invalid_params("`params` must be an object"));
    }
    Ok(Request { visit, version, method, id: envelope["id"].take(), params })
}

fn is_spoken(version: &str) -> bool {
    let mut numbers = version.trim().split('.');
    matches!(
        (numbers.next(), numbers.next()),
        (Some(""), None) | (Some("1"), None | Some("0")) | (Some("0"), Some("1" | "2" | "3"))
    )
}
