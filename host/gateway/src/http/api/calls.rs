//! Tools, and messages to the agent or to an upstream.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use sandgate_a2a::{content_json, task_events};
use sandgate_agent::Generation;
use sandgate_core::{
    AgentReply, CallOutcome, Caller, Content, FailureKind, Incoming, MAX_ID, Outgoing, PlainCall, Sender, TaskState,
    Tool, ToolCall, Unwatched, new_id, require_label,
};
use sandgate_net::serve_json_events;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    Answer, a2a_schemas, schemas,
    tasks::{answer_of, shown},
};
use crate::http::{
    App, Problem,
    auth::AdminOrLoopback,
    extract::{Body, Named, Parameters},
    guard::Addressed,
};

#[derive(Serialize, ToSchema)]
pub(super) struct ToolList {
    #[schema(value_type = Vec<schemas::Tool>)]
    tools: Vec<Tool>,
}

/// Lists the tools that the caller may call.
#[utoipa::path(
    get, path = "/api/v1/tools", operation_id = "list_tools", tag = "caller",
    responses((status = 200, description = "The tools.", body = ToolList)),
)]
pub(super) async fn list_tools(State(app): State<App>, Extension(caller): Extension<Caller>) -> Json<ToolList> {
    let runtime = &app.gateway.runtime;
    let tools = runtime.operators_agent().tools(&caller);
    Json(if caller.admin { with_sources(&runtime.generation(), tools) } else { ToolList { tools } })
}

/// The catalog as an operator sees it, with where each tool comes from.
fn with_sources(generation: &Generation, mut tools: Vec<Tool>) -> ToolList {
    for tool in &mut tools {
        if let Some((source, protocols)) = generation.whereabouts(&tool.name) {
            tool.extra.extend([("source".into(), source.into()), ("protocols".into(), json!(protocols))]);
        }
    }
    ToolList { tools }
}

/// What [`list_tools`] answers an operator, for the command line.
pub(crate) fn tools_json(generation: &Generation, tools: Vec<Tool>) -> Value {
    json!(with_sources(generation, tools))
}

#[derive(Serialize, ToSchema)]
struct HeldCall {
    #[schema(value_type = a2a_schemas::Task)]
    task: Value,
    url: String,
}

/// Calls a tool through the pipeline. The body is its arguments.
#[utoipa::path(
    post, path = "/api/v1/tools/{name}", operation_id = "call_tool", tag = "caller",
    params(
        ("name" = String, Path, example = "calc__evaluate"),
        ("protocol" = Option<schemas::Protocol>, Query, description = "For an upstream that speaks several."),
        ("questions" = Option<bool>, Query, description = "If the tool asks a question, the call becomes a task that waits for the answer. Otherwise it fails."),
    ),
    request_body(content = Object, example = json!({"expression": "6 * 7"})),
    responses(
        (status = 200, description = "The result.", body = a2a_schemas::Content),
        (status = 202, description = "The call waits for an approver, for consent or for an answer, and has become a task.", body = HeldCall),
    ),
)]
pub(super) async fn call_tool(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Extension(addressed): Extension<Addressed>,
    Named(name): Named,
    mut query: Parameters,
    body: Body,
) -> Result<Response, Problem> {
    let protocol = query.take("protocol").map(|name| name.parse()).transpose()?;
    let defers = query.flag("questions")?;
    let call = PlainCall { defers, ..ToolCall { protocol, ..ToolCall::new(name, body.json()?) }.into() };
    Ok(match app.gateway.runtime.operators_agent().call(caller, call, Arc::new(Unwatched)).await? {
        CallOutcome::Done(content) => Json(content_json(&content)).into_response(),
        CallOutcome::Task(following) | CallOutcome::Joined(following) => {
            let url = format!("{}/api/v1/tasks/{}", addressed.base_path(&app), following.task.id);
            let body = HeldCall { task: shown(&following.task), url: url.clone() };
            (StatusCode::ACCEPTED, [(header::LOCATION, url)], Json(body)).into_response()
        }
    })
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = UpstreamMessage)]
struct Words {
    text: String,
    /// Continues this context.
    context_id: Option<String>,
    /// Answers this task's question.
    task_id: Option<String>,
}

/// A message for the gateway's own agent, whose questions have ids.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Message {
    /// Only an answer may do without it.
    #[schema(nullable = false)]
    text: Option<String>,
    /// With `taskId`: the answer to a form.
    data: Option<Value>,
    /// With `taskId`: declines the question.
    #[serde(default)]
    decline: bool,
    /// Continues this context.
    context_id: Option<String>,
    /// Answers this task's question.
    task_id: Option<String>,
    /// That question's `messageId`. If the task now asks another, the answer is refused.
    question: Option<String>,
    /// The id of the agent. By default it is the main one.
    agent: Option<String>,
}

/// Sends a message to an agent, and streams its task.
#[utoipa::path(
    post, path = "/api/v1/messages", operation_id = "chat", tag = "caller",
    request_body(content = Message, example = json!({"text": "What is 6 * 7?"})),
    responses(
        (
            status = 200, body = schemas::Event, content_type = "text/event-stream",
            description = "Each event's data is an A2A 1.0 stream event: a task, statusUpdate or artifactUpdate.",
        ),
    ),
)]
pub(super) async fn send_message(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    body: Body,
) -> Result<impl IntoResponse, Problem> {
    let Message { text, data, decline, context_id, task_id, question: question_id, agent } = body.json()?;
    let runtime = &app.gateway.runtime;
    let unknown = || FailureKind::NotFound.because("there is no such agent; /api/v1/me lists yours");
    let agent = agent.map_or_else(|| Some(runtime.main_agent()), |id| runtime.agent(&id)).ok_or_else(unknown)?;
    context_id.as_deref().map(|id| require_label(Some(id), "`contextId`", MAX_ID)).transpose()?;
    let (context_id, task_id) = (context_id.filter(|id| !id.is_empty()), task_id.filter(|id| !id.is_empty()));
    let content = match text {
        text if task_id.is_some() => answer_of(text, data, decline)?,
        Some(text) if data.is_none() && !decline => Content::text(text),
        _ => {
            return Err(FailureKind::Invalid
                .because("a message has `text`; `data` and `decline` go with a `taskId`")
                .into());
        }
    };
    let message = Incoming { message_id: new_id(), content, context_id, task_id, question_id, ..Incoming::default() };
    Ok(serve_json_events(task_events(agent.send(caller, message).await?)))
}

/// An upstream agent's reply: a result, with where the conversation stands.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct UpstreamReply {
    #[serde(flatten)]
    #[schema(value_type = a2a_schemas::Content)]
    content: Value,
    #[schema(value_type = schemas::TaskState)]
    state: TaskState,
    #[schema(required)]
    context_id: Option<String>,
    #[schema(required)]
    task_id: Option<String>,
}

impl UpstreamReply {
    fn new(reply: &AgentReply) -> Self {
        Self {
            content: content_json(&reply.content),
            state: reply.state,
            context_id: reply.context_id.clone(),
            task_id: reply.task_id.clone(),
        }
    }
}

/// Sends natural language to an A2A upstream. For admins.
///
/// It takes any context and task id of the upstream, whoever they belong to, so it is not for peers.
#[utoipa::path(
    post, path = "/api/v1/upstreams/{name}/messages", operation_id = "send_message", tag = "admin",
    params(("name" = String, Path)),
    request_body = Words,
    responses((status = 200, description = "Its answer, or its question.", body = UpstreamReply)),
)]
pub(super) async fn ask_upstream(
    State(app): State<App>,
    AdminOrLoopback(caller): AdminOrLoopback,
    Named(name): Named,
    body: Body,
) -> Answer<UpstreamReply> {
    let Words { text, context_id, task_id } = body.json()?;
    let message = Outgoing { context_id, task_id, ..Outgoing::new(Content::text(text)) };
    Ok(Json(UpstreamReply::new(
        &app.gateway.runtime.ask(caller, Sender::Client { session: None }, &name, message, Arc::new(Unwatched)).await?,
    )))
}

/// What [`ask_upstream`] answers, for the command line.
pub(crate) fn reply_json(reply: &AgentReply) -> Value {
    json!(UpstreamReply::new(reply))
}
