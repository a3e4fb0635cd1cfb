//! HTTP+JSON.

use axum::{
    Json,
    http::{HeaderValue, header, request::Parts},
    response::{IntoResponse, Response},
};
use percent_encoding::percent_decode_str;
use sandgate_core::Object;
use sandgate_net::{Blocks, serve_json_events};
use serde_json::{Value, json};

use super::{MethodResult, Request, RpcError, Visit, is_foreign, methods, parse};
use crate::wire::{Method, Version, errors::Code};

const MEDIA_TYPE: &str = "application/a2a+json";

/// Answers a request to `path`, which is what follows the agent's own.
pub async fn rest(visit: Visit, path: &str, head: &Parts, body: &[u8]) -> Response {
    let reply = match open(path, head, body) {
        Ok((method, params)) => {
            methods::serve(Request { visit, version: Version::V1, method, id: Value::Null, params }).await
        }
        Err(error) => Err(error),
    };
    let mut response = match reply {
        Err(error) => failure(&error),
        Ok(MethodResult::One(result)) => Blocks::json(&result).into_response(),
        Ok(MethodResult::Many(results)) => return serve_json_events(results),
    };
    // Clients of 1.0.0 know only plain JSON.
    let names_it = |value: &HeaderValue| value.to_str().is_ok_and(|value| value.contains(MEDIA_TYPE));
    if [header::ACCEPT, header::CONTENT_TYPE].iter().filter_map(|name| head.headers.get(name)).any(names_it) {
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    }
    response
}

pub(super) fn failure(error: &RpcError) -> Response {
    // `FailedPrecondition` is `FAILED_PRECONDITION`.
    let letters = format!("{:?}", error.names.grpc).into_bytes().into_iter().map(char::from);
    let status: String =
        letters.flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_uppercase())).skip(1).collect();
    let body = json!({
        "code": error.names.http.as_u16(),
        "status": status,
        "message": error.message,
        "details": error.details(),
    });
    (error.names.http, error.retry_after(), Json(json!({ "error": body }))).into_response()
}

/// The method, and its parameters from the path, the query and the body.
fn open(path: &str, head: &Parts, body: &[u8]) -> Result<(Method, Value), RpcError> {
    const HOOKS: &str = "pushNotificationConfigs";
    let (path, action) = path
        .rsplit_once(':')
        .filter(|(_, action)| ["send", "stream", "cancel", "subscribe"].contains(action))
        .unwrap_or((path, ""));
    let segments: Vec<_> = path.trim_start_matches('/').split('/').collect();
    let (method, ids): (_, &[_]) = match (head.method.as_str(), segments.as_slice(), action) {
        ("POST", ["message"], "send") => (Method::Send, &[]),
        ("POST", ["message"], "stream") => (Method::Stream, &[]),
        ("GET", ["extendedAgentCard"], "") => (Method::Card, &[]),
        ("GET", ["tasks"], "") => (Method::List, &[]),
        ("GET", ["tasks", id], "") => (Method::Get, &[("id", id)]),
        ("POST", ["tasks", id], "cancel") => (Method::Cancel, &[("id", id)]),
        ("GET" | "POST", ["tasks", id], "subscribe") => (Method::Subscribe, &[("id", id)]),
        ("POST", ["tasks", task, HOOKS], "") => (Method::SetHook, &[("taskId", task)]),
        ("GET", ["tasks", task, HOOKS], "") => (Method::ListHooks, &[("taskId", task)]),
        ("GET", ["tasks", task, HOOKS, id], "") => (Method::GetHook, &[("taskId", task), ("id", id)]),
        ("DELETE", ["tasks", task, HOOKS, id], "") => (Method::DeleteHook, &[("taskId", task), ("id", id)]),
        _ => return Err(RpcError::new(Code::NoMethod, "A2A has no such operation; try POST /message:send")),
    };
    let mut params = match body.trim_ascii() {
        [] => Object::new(),
        _ if is_foreign(&head.headers) => return Err(RpcError::content_type()),
        body => match parse(body)? {
            Value::Object(fields) => fields,
            _ => return Err(RpcError::invalid_params("the body must be an object")),
        },
    };
    let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    params.extend(query.map(|(key, value)| (key.into(), value.into())));
    params.extend(ids.iter().map(|(key, id)| ((*key).into(), percent_decode_str(id).decode_utf8_lossy().into())));
    Ok((method, params.into()))
}
