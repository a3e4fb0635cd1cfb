//! `$resource`, `$prompt` and `$message`: raw protocol requests, dressed as calls so that the policies see them.

use sandgate_core::{
    A2aRequest, AgentReply, Content, FailureKind, Object, Outcome, Outgoing, Part, Result, TaskState, ToolCall,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Questions, Reach, Scope, remote::Conversation};
use crate::sources::Raw;

/// The key in a result's metadata that carries the rest of an agent's reply past the policies.
const REPLY: &str = "sandgate.reply";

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
pub(super) async fn enter(scope: &Scope, upstream: &str, way: Raw, arguments: Value) -> Outcome {
    let item = item(scope, upstream, way).await?;
    super::run(scope, &Reach::Chosen, &item, ToolCall::new(item.entry.tool.name.clone(), arguments)).await
}

/// The catalog's item for a raw way in. A policy may have hidden it.
pub(crate) async fn item(scope: &Scope, upstream: &str, way: Raw) -> Result<std::sync::Arc<crate::catalog::Item>> {
    let protocol = if way == Raw::Message { "A2A" } else { "MCP" };
    let missing = || FailureKind::NotFound.because(format!("there is no {protocol} upstream named {upstream:?}"));
    match scope.toolbox.by_id(way.id(upstream).as_str()).await {
        Ok(item) if item.offer.raw == Some(way) => Ok(item),
        Err(failure) if failure.kind != FailureKind::NotFound => Err(failure),
        _ => Err(missing()),
    }
}

/// Takes a request to an upstream agent through the pipeline, and gives its reply in whatever state.
pub(crate) async fn send_raw(scope: &Scope, upstream: &str, request: A2aRequest) -> Result<AgentReply> {
    let scope = Scope { questions: Questions::Return, ..scope.clone() };
    let mut content = enter(&scope, upstream, Raw::Message, MessageArguments::of(request)).await?;
    let envelope = content.metadata.shift_remove(REPLY).and_then(|reply| serde_json::from_value(reply).ok());
    // A policy that answers in the agent's place leaves no envelope.
    let (state, task_id, context_id) = envelope.unwrap_or((TaskState::Completed, None, None));
    Ok(AgentReply { state, content, task_id, context_id })
}

/// The far end of `$message`.
pub(super) async fn message(conversation: &Conversation<'_>, arguments: Value) -> Outcome {
    let MessageArguments { text, attachments, metadata, task_id, context_id, action } =
        serde_json::from_value(arguments).map_err(|error| FailureKind::Invalid.because(error).about("$message"))?;

    let mut reply = match action {
        Action::GetTask => conversation.about_task(&task_id.unwrap_or_default(), false).await?,
        Action::CancelTask => conversation.about_task(&task_id.unwrap_or_default(), true).await?,
        Action::Send | Action::Start => {
            let text = (!text.is_empty() || attachments.is_empty()).then_some(Part::Text(text));
            let content = Content { parts: text.into_iter().chain(attachments).collect(), metadata };
            conversation
                .send(Outgoing { content, task_id, context_id, wait: action == Action::Send, id: None }, false)
                .await?
        }
    };
    if conversation.scope.questions == Questions::PassOn {
        return conversation.unstreamed(reply);
    }
    reply.content.metadata.insert(REPLY.into(), json!((reply.state, reply.task_id, reply.context_id)));
    Ok(reply.content)
}
