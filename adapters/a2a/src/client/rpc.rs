//! JSON-RPC.

use reqwest::RequestBuilder;
use sandgate_core::{Result, new_id};
use sandgate_net::client_for;
use serde_json::{Value, json};
use url::Url;

use super::endpoint::{Endpoint, empty, object_in, reported};
use crate::wire::Method;

pub(super) fn request(
    Endpoint { url, version, .. }: &Endpoint,
    method: Method,
    params: Value,
) -> Result<RequestBuilder> {
    let body = json!({"jsonrpc": "2.0", "id": new_id(), "method": version.dialect().method(method), "params": params});
    Ok(client_for(url)?.post(url.clone()).json(&body))
}

pub(super) fn result_of(url: &Url, body: &[u8]) -> Result<Value> {
    let mut envelope = object_in(url, body, "JSON-RPC")?;
    let error = envelope["error"].take();
    if error.is_null() {
        let has_fields = |result: &Value| result.as_object().is_some_and(|fields| !fields.is_empty());
        return Some(envelope["result"].take()).filter(has_fields).ok_or_else(empty);
    }
    // Some servers say only "Internal error", and give the cause in `data`.
    let said: Vec<_> = [&error, &error["message"], &error["data"]].into_iter().filter_map(Value::as_str).collect();
    Err(reported(error["code"].as_i64(), &said.join(": ")))
}
