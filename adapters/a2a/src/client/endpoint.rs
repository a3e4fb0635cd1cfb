//! One request to an agent, by whichever binding, and its reply or stream.

use futures::{
    StreamExt, TryFutureExt,
    stream::{self, BoxStream},
};
use reqwest::{
    RequestBuilder,
    header::{self, HeaderMap},
};
use sandgate_core::{Failure, FailureKind, Result, abridge, lenient};
use sandgate_net::{Bearer, MAX_REPLY, Redactor, events, is_event_stream, read_body, refusal_of, unreachable};
use serde_json::{Value, json};
use url::Url;

use super::{grpc, rest, rpc};
use crate::{
    Binding,
    wire::{Method, Version, errors::Code},
};

#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) url: Url,
    pub(super) binding: Binding,
    pub(super) version: Version,
    pub(super) tenant: Option<String>,
    pub(super) headers: HeaderMap,
    pub(super) bearer: Bearer,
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
        let [code, status] = ["code", "status"].map(|key| failure.detail(key).and_then(Value::as_i64));
        match code.and_then(Code::with_number) {
            Some(Code::NoMethod | Code::InvalidRequest | Code::Version) => Some(Self::Dialect),
            Some(Code::Unsupported) => Some(Self::Streaming),
            _ if code.is_none() && matches!(status, Some(404 | 405)) => Some(Self::Address),
            _ => None,
        }
    }
}

impl Endpoint {
    /// The results. An error in place of the first is the call's own, whether or not it came in a stream.
    pub(super) async fn call(&self, method: Method, mut params: Value) -> Result<Results> {
        if let (Version::V1, Some(tenant)) = (self.version, &self.tenant) {
            params["tenant"] = json!(tenant);
        }
        let calling = async {
            let mut results = match self.binding {
                Binding::JsonRpc => self.exchange(rpc::request(self, method, params)?, method, rpc::result_of).await?,
                Binding::Rest => self.exchange(rest::request(self, method, params)?, method, rest::result_of).await?,
                Binding::Grpc => self.bearer.call(|token| grpc::call(self, token, method, params.clone())).await?,
            };
            let first = results.next().await.transpose()?;
            Ok(stream::iter(first.map(Ok)).chain(results))
        };
        let redactor = self.redactor.clone();
        let results = calling.await.map_err(|failure| redactor.failure(failure))?;
        let without_secrets = move |result: Result<Value>| {
            let mut result = result.map_err(|failure| redactor.failure(failure))?;
            redactor.result(&mut result);
            Ok(result)
        };
        Ok(results.map(without_secrets).boxed())
    }

    pub(super) async fn call_once(&self, method: Method, params: Value) -> Result<Value> {
        self.call(method, params).await?.next().await.unwrap_or_else(|| Err(empty()))
    }

    /// Sends a request whose reply, or each of whose events, `result_of` reads.
    async fn exchange(
        &self,
        mut request: RequestBuilder,
        method: Method,
        result_of: fn(&Url, &[u8]) -> Result<Value>,
    ) -> Result<Results> {
        let url = self.url.clone();
        if self.version == Version::V1 {
            request = request.header("A2A-Version", "1.0");
        }
        let accept = if method.streams() { "text/event-stream, application/json" } else { "application/json" };
        let request = request.header(header::ACCEPT, accept).headers(self.headers.clone());
        let response = self
            .bearer
            .send_built(request, |request| request.send().map_err(|error| unreachable(&url, &error)))
            .await?;
        if response.status().is_success() && is_event_stream(&response) {
            let events = events(response)
                .take_while(|event| std::future::ready(!matches!(event, Ok(event) if event.data.trim() == "[DONE]")));
            return Ok(events.map(move |event| result_of(&url, event?.data.as_bytes())).boxed());
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let body = read_body(response, MAX_REPLY).await?;
        match result_of(&url, &body) {
            Ok(result) if status.is_success() => Ok(stream::iter([Ok(result)]).boxed()),
            // Several servers send their JSON-RPC errors with an error status. These statuses say more than any code.
            Err(failure)
                if status.is_success()
                    || (failure.detail("code").is_some() && !matches!(status.as_u16(), 401 | 403 | 429 | 503)) =>
            {
                Err(failure)
            }
            _ => Err(refusal_of(&url, status, &headers, &body)),
        }
    }
}

pub(super) fn empty() -> Failure {
    FailureKind::Failed.because("the agent's reply was empty")
}

/// An error that the agent reported, by its JSON-RPC code in whichever binding.
pub(super) fn reported(code: Option<i64>, said: &str) -> Failure {
    let kind = match code.and_then(Code::with_number) {
        Some(Code::NoTask) => FailureKind::NotFound,
        Some(Code::InvalidParams | Code::NotCancelable | Code::Unsupported | Code::ContentType) => FailureKind::Invalid,
        _ => FailureKind::Failed,
    };
    let number = code.map(|code| format!(" {code}")).unwrap_or_default();
    let failure = kind.because(format!("the agent reported error{number}: {}", abridge(said, 600)));
    code.filter(|code| !(100..600).contains(code)).into_iter().fold(failure, |failure, code| failure.with("code", code))
}

/// The JSON object in a reply or an event.
pub(super) fn object_in(url: &Url, body: &[u8], binding: &str) -> Result<Value> {
    if body.trim_ascii().is_empty() {
        return Err(empty());
    }
    let not_a2a = || {
        FailureKind::Failed
            .because(format!("{} did not answer in {binding}; is it an A2A agent?", sandgate_net::shown(url)))
    };
    lenient::parse::<Value>(&String::from_utf8_lossy(body)).ok().filter(Value::is_object).ok_or_else(not_a2a)
}
