//! `$resource`, `$prompt`, `$message` and `$http`: raw protocol requests, dressed as calls so that the policies see them.

use std::sync::Arc;

use sandgate_core::{
    A2aRequest, AgentReply, Blob, Content, Envelope, FailureKind, HttpRequest, Object, Outgoing, Part, Result,
    TaskState, ToolCall,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Access, Questions, Scope, remote::AgentCall};
use crate::{catalog::CatalogTool, journal::Flow, sources::Raw};

/// The arguments of `$message`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MessageArguments {
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Part>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    metadata: Object,
    task_id: Option<String>,
    context_id: Option<String>,
    action: Action,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    #[default]
    Send,
    Start,
    GetTask,
    CancelTask,
}

impl MessageArguments {
    pub(crate) fn of(request: A2aRequest) -> Value {
        json!(match request {
            A2aRequest::Send(Outgoing { content, task_id, context_id, wait, .. }) => Self {
                text: content.only_text(),
                attachments: content.parts.into_iter().filter(|part| part.as_text().is_none()).collect(),
                metadata: content.metadata,
                task_id,
                context_id,
                action: if wait { Action::Send } else { Action::Start },
            },
            A2aRequest::GetTask { id } => Self { task_id: Some(id), action: Action::GetTask, ..Self::default() },
            A2aRequest::CancelTask { id } => Self { task_id: Some(id), action: Action::CancelTask, ..Self::default() },
            A2aRequest::Card => Self::default(),
        })
    }
}

/// Takes a raw request through the pipeline.
pub(super) async fn enter(scope: &Scope, upstream: &str, way: Raw, arguments: Value) -> Flow<Content> {
    let item = item(scope, upstream, way).await?;
    super::run(scope, &Access::Chosen, &item, ToolCall::new(item.entry.tool.name.clone(), arguments)).await
}

/// The catalog's item for a raw way in. A policy may have hidden it.
pub(crate) async fn item(scope: &Scope, upstream: &str, way: Raw) -> Result<Arc<CatalogTool>> {
    let protocol = if way == Raw::Message { "A2A" } else { "MCP" };
    let missing = || FailureKind::NotFound.because(format!("there is no {protocol} upstream named {upstream:?}"));
    let id = way.id(upstream);
    match scope.unless_down(id.as_str(), scope.generation().by_id(id.as_str()).await).await {
        Ok(item) if item.source_tool.raw == Some(way) => Ok(item),
        Err(failure) if failure.kind != FailureKind::NotFound => Err(failure),
        _ => Err(missing()),
    }
}

/// Takes a request to an upstream agent through the pipeline, and gives its reply in whatever state.
pub(crate) async fn send_raw(scope: &Scope, upstream: &str, request: A2aRequest) -> Flow<AgentReply> {
    let mut scope = scope.clone();
    scope.frame.questions = Questions::Return;
    let mut content = enter(&scope, upstream, Raw::Message, MessageArguments::of(request)).await?;
    Ok(match content.envelope.take().map(|envelope| *envelope) {
        Some(Envelope::Reply { state, task_id, context_id }) => AgentReply { state, content, task_id, context_id },
        // A policy has answered in the agent's place.
        _ => AgentReply { state: TaskState::Completed, content, task_id: None, context_id: None },
    })
}

/// Has the policies judge a program's request. A model wrote the program, and what it reads may steer it.
pub(super) async fn admit_request(scope: &Scope, plugin: &str, request: &HttpRequest) -> Flow<()> {
    let item = scope.generation().by_id(Raw::Http.id(plugin).as_str()).await?;
    let HttpRequest { method, url, headers, body, .. } = request;
    let body = str::from_utf8(body).map_or_else(|_| json!({"base64": Blob(body.clone())}), Value::from);
    let arguments = json!({"method": method, "url": url, "headers": headers, "body": body});
    let passed =
        super::run(scope, &Access::Chosen, &item, ToolCall::new(item.entry.tool.name.clone(), arguments.clone()))
            .await?;
    if passed.first_data() != Some(&arguments) {
        let reason = format!("a policy has changed or answered {}, which it may only hold or deny", item.entry.id);
        return Err(FailureKind::Denied.because(reason).into());
    }
    Ok(())
}

/// The far end of `$message`.
pub(super) async fn message(call: &AgentCall<'_>, arguments: Value) -> Flow<Content> {
    let MessageArguments { text, attachments, metadata, task_id, context_id, action } =
        serde_json::from_value(arguments).map_err(|error| FailureKind::Invalid.because(error).about("$message"))?;

    let reply = match action {
        Action::GetTask => call.about_task(&task_id.unwrap_or_default(), false).await?,
        Action::CancelTask => call.about_task(&task_id.unwrap_or_default(), true).await?,
        Action::Send | Action::Start => {
            let text = (!text.is_empty() || attachments.is_empty()).then_some(Part::Text(text));
            let content = Content::new(text.into_iter().chain(attachments).collect(), metadata);
            let message = Outgoing { task_id, context_id, wait: action == Action::Send, ..Outgoing::new(content) };
            call.send(message, false).await?
        }
    };
    if call.scope.frame.questions == Questions::PassOn {
        return Ok(call.unstreamed(reply)?);
    }
    let AgentReply { state, content, task_id, context_id } = reply;
    Ok(content.enveloped(Envelope::Reply { state, task_id, context_id }))
}
