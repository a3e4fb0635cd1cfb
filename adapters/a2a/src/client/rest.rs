//! HTTP+JSON.

use reqwest::RequestBuilder;
use sandgate_core::{FailureKind, Result};
use sandgate_net::client_for;
use serde_json::Value;
use url::Url;

use super::endpoint::{Endpoint, object_in, reported};
use crate::wire::{Method, errors::Code};

pub(super) fn request(endpoint: &Endpoint, method: Method, params: Value) -> Result<RequestBuilder> {
    let id = params["id"].as_str().unwrap_or_default();
    let (verb, path) = match method {
        Method::Send => (reqwest::Method::POST, vec!["message:send".into()]),
        Method::Stream => (reqwest::Method::POST, vec!["message:stream".into()]),
        Method::Get => (reqwest::Method::GET, vec!["tasks".into(), id.into()]),
        Method::Cancel => (reqwest::Method::POST, vec!["tasks".into(), format!("{id}:cancel")]),
        Method::Subscribe => (reqwest::Method::POST, vec!["tasks".into(), format!("{id}:subscribe")]),
        other => return Err(FailureKind::Invalid.because(format!("the client has no use for {other:?}"))),
    };
    let mut url = endpoint.url.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(&endpoint.tenant).extend(path);
    }
    let request = client_for(&url)?.request(verb, url);
    Ok(if method == Method::Get { request } else { request.json(&params) })
}

/// Statuses changed between 1.0.0 and 1.0.1, so an error is known by its reason.
pub(super) fn result_of(url: &Url, body: &[u8]) -> Result<Value> {
    let result = object_in(url, body, "HTTP+JSON")?;
    let Some(error) = result.get("error").filter(|error| !error.is_null()) else { return Ok(result) };
    let mut reasons = error["details"].as_array().into_iter().flatten().filter_map(|detail| detail["reason"].as_str());
    let code = reasons.find_map(Code::with_reason).map(|code| code.names().json_rpc).or(error["code"].as_i64());
    Err(reported(code, error["message"].as_str().or(error.as_str()).unwrap_or_default()))
}
