//! One call, through however many rounds of input, and through the server's task if it makes one.

use std::time::Duration;

use rmcp::model::TASKS_EXTENSION_ID;
use sandgate_core::{FailureKind, Object, Progress, Result, ToolCall, Update, UpstreamCall, trace};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{McpClient, connection::rpc_failure, flights::hold_in, input::Asker, pool::Lease};
use crate::content::take;

const MAX_ROUNDS: usize = 32;
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";

impl McpClient {
    /// Of the call, this takes its client, and the caller's `_meta` from its `extra`.
    pub(super) async fn exchange(
        &self,
        with: UpstreamCall<'_>,
        method: &str,
        params: Value,
        ToolCall { extra, client, .. }: &ToolCall,
    ) -> Result<Value> {
        let asker = Asker { upstream: &self.name, offers: &self.options.offers, with, client: client.as_deref() };
        self.connected(with.caller, |connection| rounds(connection, &asker, method, &params, extra)).await
    }
}

async fn rounds(connection: Lease, asker: &Asker<'_>, method: &str, params: &Value, extra: &Object) -> Result<Value> {
    let mut meta = extra.get("_meta").and_then(Value::as_object).cloned().unwrap_or_default();
    meta.retain(|key, _| {
        key != "progressToken" && key != crate::WAITING && !key.starts_with("io.modelcontextprotocol/")
    });
    meta.extend(trace::current().map(|parent| (trace::HEADER.into(), parent.into())));
    // An MCP client would give up before we do, so it gets the other gateway's word to call again.
    let caller = asker.with.caller;
    let calls_again = connection.is_gateway && asker.client.is_some() && caller.person().is_some();
    if calls_again {
        let who =
            json!([caller.id(), caller.agent_id.as_ref().map(ToString::to_string), meta.get(crate::ON_BEHALF_OF)]);
        meta.insert(crate::ON_BEHALF_OF.into(), hex::encode(Sha256::digest(who.to_string())).into());
    } else if connection.is_gateway {
        meta.insert(crate::WAITING.into(), true.into());
    }
    let level = asker.client.and_then(|client| client.log_level.as_ref());
    if !connection.is_stateless() {
        if level.is_some() {
            Box::pin(connection.ask_for_logs()).await;
        }
        let result = connection.request(method, params.clone(), meta, Some(asker)).await?;
        return if result["resultType"] == "input_required" {
            Err(FailureKind::Failed.because("it asks for input in a way that its revision of MCP does not have"))
        } else {
            Ok(result)
        };
    }
    let mut capabilities = asker.offers.capabilities(asker.client.map(|client| &client.capabilities));
    if !calls_again {
        capabilities["extensions"] = json!({TASKS_EXTENSION_ID: {}});
    }
    meta.insert(CAPABILITIES.into(), capabilities);
    meta.extend(level.map(|level| (LOG_LEVEL.into(), level.clone())));
    let mut round = params.clone();
    if let Some(mut responses) = asker.client.and_then(|client| client.responses.clone()) {
        responses.retain(|_, response| asker.offers.leaves_to_caller(response));
        round["inputResponses"] = responses.into();
    }
    if let Some(state) = asker.client.and_then(|client| client.state.as_deref()) {
        round["requestState"] = state.into();
    }
    for _ in 0..MAX_ROUNDS {
        let mut result = connection.request(method, round, meta.clone(), Some(asker)).await?;
        match result["resultType"].as_str() {
            Some("task") => return Box::pin(follow(connection, asker, result, meta)).await,
            Some("input_required") => {}
            _ => return Ok(result),
        }
        let requests = result["inputRequests"].as_object().cloned().unwrap_or_default();
        if requests.is_empty() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        round = params.clone();
        round["inputResponses"] = Box::pin(asker.gather(requests, Some(&result))).await?.into();
        round["requestState"] = take(&mut result, "requestState");
    }
    Err(FailureKind::OverLimit.because(format!("it still asks for input after {MAX_ROUNDS} rounds")))
}

/// Polls the server's task to its end.
async fn follow(connection: Lease, asker: &Asker<'_>, mut task: Value, meta: Object) -> Result<Value> {
    let id = json!({"taskId": task["taskId"]});
    let mut open = OpenTask(Some((connection.clone(), id.clone(), meta.clone())));
    let (mut answered, mut last_note) = (Vec::new(), Value::Null);
    let lost = |failure| {
        FailureKind::OutcomeUnknown
            .because(format!("it took the call as a task, which then could not be followed: {failure}"))
    };
    asker.with.watcher.update(Update::Detached);
    let outcome = loop {
        let pause = Duration::from_millis(task["pollIntervalMs"].as_u64().unwrap_or(500).clamp(20, 5000));
        task = connection.request("tasks/get", id.clone(), meta.clone(), None).await.map_err(lost)?;
        if let Some(text) = task["statusMessage"].as_str().filter(|_| task["statusMessage"] != last_note) {
            asker.with.watcher.update(Update::Progress(Progress::Note { text: text.into() }));
            last_note = text.into();
        }
        asker.with.watcher.update(hold_in(&task));
        match task["status"].as_str() {
            Some("completed") => break Ok(take(&mut task, "result")),
            Some("failed") => break Err(rpc_failure(&task["error"])),
            Some("cancelled") => break Err(FailureKind::Canceled.because("its task was canceled")),
            _ => {}
        }
        // A server may go on showing a request for a while after it was answered.
        let mut requests = task["inputRequests"].as_object().cloned().unwrap_or_default();
        requests.retain(|name, _| !answered.contains(name));
        if requests.is_empty() {
            tokio::time::sleep(pause).await;
            continue;
        }
        answered.extend(requests.keys().cloned());
        let update = json!({"taskId": id["taskId"], "inputResponses": asker.gather(requests, None).await?});
        connection.request("tasks/update", update, meta.clone(), None).await.map_err(lost)?;
    };
    open.0 = None;
    outcome
}

/// Cancels the server's task if our call ends before it does.
struct OpenTask(Option<(Lease, Value, Object)>);

impl Drop for OpenTask {
    fn drop(&mut self) {
        let (Some((connection, id, meta)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) else {
            return;
        };
        runtime.spawn(async move {
            let canceling =
                tokio::time::timeout(Duration::from_secs(30), connection.request("tasks/cancel", id, meta, None));
            if let Ok(Err(failure)) = canceling.await {
                tracing::warn!("an upstream task could not be canceled: {failure}");
            }
        });
    }
}
