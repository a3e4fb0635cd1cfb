//! One JSON-RPC request, and its reply or stream.

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use reqwest::header::{self, HeaderMap};
use sandgate_core::{Failure, FailureKind, Result, abridge, new_id};
use sandgate_net::{
    MAX_REPLY, Redactor, client_for, events, is_event_stream, read_body, refusal_of, shown, unreachable,
};
use serde_json::{Value, json};
use url::Url;

use crate::wire::{Method, Version};

#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) url: Url,
    pub(super) version: Version,
    pub(super) tenant: Option<String>,
    pub(super) headers: HeaderMap,
    pub(super) redactor: Redactor,
}

pub(super) type Results = BoxStream<'static, Result<Value>>;

/// A refusal which shows that the request was not even understood, so that it may be tried in another way.
pub(super) enum Mismatch {
    Address,
    Dialect,
    Streaming,
}

impl Mismatch {
    pub(super) fn of(failure: &Failure) -> Option<Self> {
        match ["code", "status"].map(|key| failure.detail(key).and_then(Value::as_i64)) {
            [Some(-32601 | -32600 | -32009), _] => Some(Self::Dialect),
            [Some(-32004), _] => Some(Self::Streaming),
            [None, Some(404 | 405)] => Some(Self::Address),
            _ => None,
        }
    }
}

impl Endpoint {
    /// The results. An error in place of the first is the call's own, whether or not it came in a stream.
    pub(super) async fn call(&self, method: Method, params: Value) -> Result<Results> {
        let redactor = self.redactor.clone();
        let results = self.post(method, params).await.map_err(|failure| redactor.failure(failure))?;
        Ok(results.map(move |result| result.map_err(|failure| redactor.failure(failure))).boxed())
    }

    async fn post(&self, method: Method, mut params: Value) -> Result<Results> {
        let url = self.url.clone();
        let mut request = client_for(&url)?.post(url.clone());
        if self.version == Version::V1 {
            request = request.header("A2A-Version", "1.0");
            self.tenant.iter().for_each(|tenant| params["tenant"] = json!(tenant));
        }
        let accept = if method == Method::Stream { "text/event-stream, application/json" } else { "application/json" };
        let body = json!({"jsonrpc": "2.0", "id": new_id(), "method": self.version.dialect().method(method), "params": params});
        let request = request.header(header::ACCEPT, accept).json(&body).headers(self.headers.clone());
        let response = request.send().await.map_err(|error| unreachable(&url, &error))?;

        if response.status().is_success() && is_event_stream(&response) {
            let events = events(response)
                .take_while(|event| std::future::ready(!matches!(event, Ok(event) if event.data.trim() == "[DONE]")));
            let mut results = events.map(move |event| result_of(&url, event?.data.as_bytes())).boxed();
            let first = results.next().await.transpose()?;
            return Ok(stream::iter(first.map(Ok)).chain(results).boxed());
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let body = read_body(response, MAX_REPLY).await?;
        match result_of(&url, &body) {
            Ok(result) if status.is_success() => Ok(stream::iter([Ok(result)]).boxed()),
            // Several servers send their JSON-RPC errors with an error status.
            Err(failure) if status.is_success() || failure.detail("code").is_some() => Err(failure),
            _ => Err(refusal_of(&url, status, &headers, &body)),
        }
    }

    pub(super) async fn call_once(&self, method: Method, params: Value) -> Result<Value> {
        self.call(method, params).await?.next().await.unwrap_or_else(|| Err(empty()))
    }
}

pub(super) fn empty() -> Failure {
    FailureKind::Failed.because("the agent's reply was empty")
}

fn result_of(url: &Url, body: &[u8]) -> Result<Value> {
    if body.trim_ascii().is_empty() {
        return Err(empty());
    }
    let not_a2a =
        || FailureKind::Failed.because(format!("{} did not answer in JSON-RPC; is it an A2A agent?", shown(url)));
    let mut envelope = serde_json::from_slice::<Value>(body).ok().filter(Value::is_object).ok_or_else(not_a2a)?;
    let error = envelope["error"].take();
    if error.is_null() {
        return Some(envelope["result"].take())
            .filter(|result| result.as_object().is_some_and(|fields| !fields.is_empty()))
            .ok_or_else(empty);
    }
    let code = error["code"].as_i64();
    let kind = match code {
        Some(-32001) => FailureKind::NotFound,
        Some(-32602 | -32002 | -32004 | -32005) => FailureKind::Invalid,
        _ => FailureKind::Failed,
    };
    // Some servers say only "Internal error", and give the cause in `data`.
    let said: Vec<_> = [&error, &error["message"], &error["data"]].into_iter().filter_map(Value::as_str).collect();
    let number = code.map(|code| format!(" {code}")).unwrap_or_default();
    let failure = kind.because(format!("the agent reported error{number}: {}", abridge(&said.join(": "), 600)));
    Err(code
        .filter(|code| !(100..600).contains(code))
        .into_iter()
        .fold(failure, |failure, code| failure.with("code", code)))
}
