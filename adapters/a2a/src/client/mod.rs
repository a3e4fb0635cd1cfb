//! The client. It finds an agent's card, endpoint and dialect by itself, and remembers what worked.

mod artifacts;
mod card;
mod discovery;
mod endpoint;
mod follow;
mod grpc;
mod rest;
mod rpc;
mod tracker;

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use sandgate_core::{
    AgentReply, Caller, Object, Outgoing, RemoteAgent, Result, Template, TokenSource, Unwatched, Update, UpstreamCall,
    abridge, new_id,
};
use sandgate_net::{Bearer, Headers, answers_requests};
use serde_json::{Value, json};
use url::Url;

use self::{
    discovery::Found,
    endpoint::{Endpoint, Mismatch, Results},
    follow::{OpenTask, after_acceptance, outlast, poll, resubscribe},
    tracker::Tracker,
};
use crate::{
    Binding, quirks,
    wire::{Method, Version, metadata::HOPS},
};

/// What the operator says of an A2A upstream.
pub struct ClientOptions {
    /// For every request.
    pub headers: Headers,
    /// Where its OAuth tokens come from.
    pub tokens: Option<Arc<dyn TokenSource>>,
    /// For every message.
    pub metadata: Vec<(String, Template)>,
    /// Whether to stream from an agent whose card allows it.
    pub streaming: bool,
    /// None takes JSON-RPC if the card has it, and else the first that it has.
    pub binding: Option<Binding>,
    /// The extensions that the headers name.
    pub extensions: Vec<String>,
}

/// An A2A agent of any version.
pub struct A2aClient {
    address: Url,
    options: ClientOptions,
    found: Mutex<Option<Found>>,
}

impl A2aClient {
    /// `address` is the agent's base URL, its card's URL or its RPC URL. No request leaves that origin.
    pub fn new(address: Url, options: ClientOptions) -> Self {
        Self { address, options, found: Mutex::default() }
    }

    /// Whether the agent answers `/tools`, `/servers`, `/history` and `/bye` itself.
    pub async fn takes_slash_commands(&self) -> bool {
        self.found().await.is_ok_and(|found| found.is_cleverchatty)
    }

    /// What the agent says unasked, a line at a time. None if it is no agent that does.
    pub async fn notifications(&self) -> Result<Option<BoxStream<'static, String>>> {
        let found = self.found().await?;
        if !quirks::has_chat_skill(&found.card) {
            return Ok(None);
        }
        let lister = self.options.headers.lister();
        let endpoint = Endpoint { version: Version::V03, ..self.endpoint(&found, lister)? };
        let results = endpoint.call(Method::Stream, quirks::subscription(self.metadata(lister)?)).await?;
        Ok(Some(results.filter_map(async |result| quirks::notification_line(&result.ok()?)).boxed()))
    }

    fn metadata(&self, caller: &Caller) -> Result<Object> {
        self.options.metadata.iter().map(|(key, value)| Ok((key.clone(), value.fill(caller)?.into()))).collect()
    }

    async fn found(&self) -> Result<Found> {
        let known = self.found.lock().clone();
        match known {
            Some(found) => Ok(found),
            None => self.discover().await,
        }
    }

    async fn discover(&self) -> Result<Found> {
        let discover =
            |headers| async move { discovery::discover(&self.address, &headers, self.options.binding).await };
        let found = self.as_lister(discover).await?;
        Ok(self.found.lock().insert(found).clone())
    }

    /// Makes a request that no caller does, with its headers.
    async fn as_lister<T, F: Future<Output = Result<T>>>(&self, request: impl Fn(HeaderMap) -> F) -> Result<T> {
        let ClientOptions { headers, tokens, .. } = &self.options;
        let (own, mut redactor) = (headers.fill(headers.lister())?, headers.redactor(headers.lister()));
        let bearer = Bearer::new(tokens.as_ref(), headers.lister(), &mut redactor);
        let with_token = |token| {
            let mut headers = own.clone();
            headers.extend::<HeaderMap>(token);
            request(headers)
        };
        bearer.call(with_token).await.map_err(|failure| redactor.failure(failure))
    }

    fn endpoint(&self, found: &Found, caller: &Caller) -> Result<Endpoint> {
        let (headers, mut redactor) =
            (self.options.headers.fill_traced(caller)?, self.options.headers.redactor(caller));
        Ok(Endpoint {
            url: found.urls[0].clone(),
            version: found.versions[0],
            tenant: found.tenant.clone(),
            headers,
            binding: found.binding,
            bearer: Bearer::new(self.options.tokens.as_ref(), caller, &mut redactor),
            redactor,
        })
    }

    /// Sends the message, and tries the next address or dialect while the agent says that it has no such thing.
    async fn deliver(
        &self,
        with: UpstreamCall<'_>,
        message: &Outgoing,
        tracker: &mut Tracker,
        open: &mut OpenTask,
    ) -> Result<(Endpoint, Results)> {
        let mut found = self.found().await?;
        let (mut other_urls, mut other_versions) = (1..found.urls.len(), 1..found.versions.len());
        let (mut first_refusal, id) = (None, message.id.clone().unwrap_or_else(new_id));
        loop {
            let endpoint = self.endpoint(&found, with.caller)?;
            let mut message = message.clone();
            if endpoint.version == Version::V01 {
                message.task_id.get_or_insert_with(new_id);
            }
            if endpoint.version == Version::V01 || found.is_cleverchatty {
                message.context_id.get_or_insert_with(new_id);
            }
            (tracker.task_id, tracker.context_id) = (message.task_id.clone(), message.context_id.clone());
            open.0 = message.task_id.clone().map(|id| (endpoint.clone(), id));

            let streams = self.options.streaming && found.streams && (message.wait || endpoint.version == Version::V01);
            // Only a task whose id we know can be canceled, so a new one is not waited for in the request itself.
            let blocking = streams || (message.wait && message.task_id.is_some());
            let params = endpoint.version.dialect().send_params(&message, &id, blocking);
            let failure = match endpoint.call(if streams { Method::Stream } else { Method::Send }, params).await {
                Ok(results) => {
                    *self.found.lock() = Some(found);
                    return Ok((endpoint, results));
                }
                Err(failure) => failure,
            };
            open.0 = None;
            match Mismatch::of(&failure) {
                Some(Mismatch::Dialect) if found.binding != Binding::JsonRpc => return Err(failure),
                Some(Mismatch::Streaming) if streams => found.streams = false,
                Some(Mismatch::Address) if other_urls.next().is_some() => found.urls.rotate_left(1),
                Some(Mismatch::Dialect) if other_versions.next().is_some() => found.versions.rotate_left(1),
                Some(Mismatch::Dialect) if streams => {
                    (found.streams, other_versions) = (false, 1..found.versions.len())
                }
                Some(Mismatch::Address | Mismatch::Dialect) => return Err(first_refusal.unwrap_or(failure)),
                _ => return Err(failure),
            }
            first_refusal.get_or_insert(failure);
        }
    }

    async fn about_task(&self, with: UpstreamCall<'_>, method: Method, id: &str) -> Result<AgentReply> {
        let endpoint = self.endpoint(&self.found().await?, with.caller)?;
        let mut tracker = Tracker::new(Arc::new(Unwatched));
        tracker.read(&endpoint.call_once(method, json!({ "id": id })).await?)?;
        Ok(tracker.into_reply())
    }
}

#[async_trait]
impl RemoteAgent for A2aClient {
    async fn card(&self) -> Result<Value> {
        let (mut card, headers) = (Value::clone(&self.discover().await?.card), &self.options.headers);
        headers.redactor(headers.lister()).result(&mut card);
        Ok(card)
    }

    fn notes(&self) -> Vec<String> {
        let Some(card) = self.found.lock().as_ref().map(|found| found.card.clone()) else { return Vec::new() };
        let extensions = card["capabilities"]["extensions"].as_array().into_iter().flatten();
        let required = extensions
            .filter(|extension| extension["required"] == true)
            .filter_map(|extension| extension["uri"].as_str());
        let unnamed = required.filter(|uri| self.options.extensions.iter().all(|named| named != uri));
        unnamed
            .map(|uri| {
                format!(
                    "its card requires the extension {:?}; if calls comply with it, name it in `extensions`",
                    abridge(uri, 200)
                )
            })
            .collect()
    }

    async fn probe(&self) -> Result<()> {
        if self.options.tokens.as_ref().is_some_and(|tokens| tokens.is_personal()) {
            return answers_requests(&self.address).await;
        }
        let Some(card_url) = &self.found().await?.card_url else { return answers_requests(&self.address).await };
        self.as_lister(|headers| async move { discovery::probe(card_url, &headers).await }).await
    }

    async fn send(&self, with: UpstreamCall<'_>, mut message: Outgoing) -> Result<AgentReply> {
        message.content.metadata.insert(HOPS.into(), message.hops.into());
        message.content.metadata.extend(self.metadata(with.caller)?);
        let (mut tracker, mut open) = (Tracker::new(with.watcher.clone()), OpenTask(None));
        tracker.rests_when_held = message.until_held;
        let (endpoint, mut results) = self.deliver(with, &message, &mut tracker, &mut open).await?;

        let mut broke = None;
        while let Some(result) = results.next().await {
            match result {
                Ok(result) => tracker.read(&result)?,
                Err(failure) => {
                    broke = Some(failure);
                    break;
                }
            }
            open.0 = tracker.task_id.clone().map(|id| (endpoint.clone(), id));
            if tracker.is_settled() || !message.wait {
                break;
            }
        }
        drop(results);
        let followed = match broke {
            // The agent itself reported an error, so there is nothing to wait for.
            Some(failure) if failure.detail("code").is_some() => Err(after_acceptance(failure)),
            _ if !message.wait || tracker.is_at_rest() => Ok(()),
            _ => {
                if self.options.streaming && self.found.lock().as_ref().is_some_and(|found| found.streams) {
                    resubscribe(&endpoint, &mut tracker).await?;
                }
                poll(&endpoint, &mut tracker, broke).await
            }
        };
        open.0 = None;
        followed.map(|()| tracker.into_reply())
    }

    async fn follow(&self, with: UpstreamCall<'_>, id: &str) -> Result<AgentReply> {
        let found = self.found().await?;
        let mut tracker = Tracker::new(with.watcher.clone());
        // The task's artifacts come again from their start.
        with.watcher.update(Update::Retract);
        outlast(&self.endpoint(&found, with.caller)?, &mut tracker, id, self.options.streaming && found.streams)
            .await?;
        Ok(tracker.into_reply())
    }

    async fn get_task(&self, with: UpstreamCall<'_>, id: &str) -> Result<AgentReply> {
        self.about_task(with, Method::Get, id).await
    }

    async fn cancel_task(&self, with: UpstreamCall<'_>, id: &str) -> Result<AgentReply> {
        self.about_task(with, Method::Cancel, id).await
    }
}
