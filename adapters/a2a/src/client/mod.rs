//! The client. It finds an agent's card, endpoint and dialect by itself, and remembers what worked.

mod discovery;
mod endpoint;
mod grpc;
mod rest;
mod rpc;
mod tracker;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use sandgate_core::{
    AgentReply, Caller, Failure, FailureKind, Outgoing, RemoteAgent, Result, Template, UpstreamCall, new_id,
};
use sandgate_net::Headers;
use serde_json::{Value, json};
use url::Url;

use self::{
    discovery::Found,
    endpoint::{Endpoint, Mismatch, Results},
    tracker::Tracker,
};
use crate::{
    Binding, quirks,
    wire::{Method, Version},
};

const FIRST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// How often a task is subscribed to again, before it is polled.
const SUBSCRIPTIONS: usize = 3;

/// How many polls in a row may fail before the task is given up.
const FAILED_POLLS: usize = 3;

/// What the operator says of an A2A upstream.
pub struct ClientOptions {
    /// For every request.
    pub headers: Headers,
    /// For every message.
    pub metadata: Vec<(String, Template)>,
    /// Whether to stream from an agent whose card allows it.
    pub streaming: bool,
    /// None takes JSON-RPC if the card has it, and else the first that it has.
    pub binding: Option<Binding>,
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

    fn metadata(&self, caller: &Caller) -> Result<sandgate_core::Object> {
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
        let ClientOptions { headers, binding, .. } = &self.options;
        let found = discovery::discover(&self.address, &headers.fill(headers.lister())?, *binding).await;
        let found = found.map_err(|failure| headers.redactor(headers.lister()).failure(failure))?;
        Ok(self.found.lock().insert(found).clone())
    }

    fn endpoint(&self, found: &Found, caller: &Caller) -> Result<Endpoint> {
        let headers = self.options.headers.fill_traced(caller)?;
        Ok(Endpoint {
            url: found.urls[0].clone(),
            version: found.versions[0],
            tenant: found.tenant.clone(),
            headers,
            binding: found.binding,
            redactor: self.options.headers.redactor(caller),
        })
    }

    /// Sends the message, and tries the next address or dialect for as long as the agent says that it has no such thing.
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
        let mut tracker = Tracker::new(Arc::new(sandgate_core::Unwatched));
        tracker
            .read(&self.endpoint(&self.found().await?, with.caller)?.call_once(method, json!({ "id": id })).await?)?;
        Ok(tracker.into_reply())
    }
}

#[async_trait]
impl RemoteAgent for A2aClient {
    async fn card(&self) -> Result<Value> {
        Ok(Value::clone(&self.discover().await?.card))
    }

    async fn send(&self, with: UpstreamCall<'_>, mut message: Outgoing) -> Result<AgentReply> {
        message.content.metadata.extend(self.metadata(with.caller)?);
        let (mut tracker, mut open) = (Tracker::new(with.watcher.clone()), OpenTask(None));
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

    async fn get_task(&self, with: UpstreamCall<'_>, id: &str) -> Result<AgentReply> {
        self.about_task(with, Method::Get, id).await
    }

    async fn cancel_task(&self, with: UpstreamCall<'_>, id: &str) -> Result<AgentReply> {
        self.about_task(with, Method::Cancel, id).await
    }
}

/// Follows a task whose stream ended before it did, for as long as the agent lets us.
async fn resubscribe(endpoint: &Endpoint, tracker: &mut Tracker) -> Result<()> {
    let Some(id) = tracker.task_id.clone().filter(|_| tracker.has_state()) else { return Ok(()) };
    for _ in 0..SUBSCRIPTIONS {
        let Ok(mut results) = endpoint.call(Method::Subscribe, json!({ "id": id })).await else { break };
        while let Some(Ok(result)) = results.next().await {
            tracker.read(&result)?;
            if tracker.is_at_rest() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Follows a task whose reply or stream ended before it did.
async fn poll(endpoint: &Endpoint, tracker: &mut Tracker, broke: Option<Failure>) -> Result<()> {
    let Some(id) = tracker.task_id.clone() else { return broke.map_or_else(|| tracker.end_unannounced(), Err) };
    let (mut pause, mut failures) = (FIRST_POLL, 0);
    while !tracker.is_at_rest() {
        match endpoint.call_once(Method::Get, json!({ "id": id })).await {
            Ok(task) => tracker.read(&task).map(|()| failures = 0)?,
            // Simple agents stream their answer with no status at all, and keep no task.
            Err(_) if broke.is_none() && !tracker.has_state() => return tracker.end_unannounced(),
            Err(failure) if failures + 1 == FAILED_POLLS || failure.detail("code").is_some() => {
                let cause = broke.unwrap_or(failure);
                return Err(FailureKind::OutcomeUnknown
                    .because(format!("the agent took the task, and then could not be followed: {cause}")));
            }
            Err(_) => failures += 1,
        }
        if !tracker.is_at_rest() {
            tokio::time::sleep(pause).await;
            pause = SLOWEST_POLL.min(pause * 2);
        }
    }
    Ok(())
}

/// Once the agent has taken a message, no error may suggest that sending it again is safe.
fn after_acceptance(failure: Failure) -> Failure {
    Failure { kind: FailureKind::Failed, ..failure }
}

/// Cancels the agent's task if our call is dropped while it runs.
struct OpenTask(Option<(Endpoint, String)>);

impl Drop for OpenTask {
    fn drop(&mut self) {
        let (Some((endpoint, id)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) else {
            return;
        };
        runtime.spawn(async move {
            let canceling =
                tokio::time::timeout(Duration::from_secs(30), endpoint.call_once(Method::Cancel, json!({ "id": id })));
            if let Ok(Err(failure)) = canceling.await {
                tracing::warn!("an upstream task could not be canceled: {failure}");
            }
        });
    }
}
