//! Tools, and messages to the agent or to an upstream.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use sandgate_a2a::{content_json, task_events};
use sandgate_agent::Toolbox;
use sandgate_core::{
    AgentReply, CallOutcome, Caller, Content, Incoming, MAX_ID, Outgoing, Tool, ToolCall, Unwatched, new_id,
    require_label,
};
use sandgate_net::serve_json_events;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, tasks::shown};
use crate::http::{
    App, Problem,
    auth::AdminOrLoopback,
    extract::{Body, Named, Parameters},
    guard::Addressed,
};

pub(super) async fn list_tools(State(app): State<App>, Extension(caller): Extension<Caller>) -> Json<Value> {
    let runtime = &app.gateway.runtime;
    let tools = runtime.operators_agent().tools(&caller);
    Json(if caller.admin { tools_json(&runtime.toolbox(), tools) } else { json!({ "tools": tools }) })
}

/// The catalog as an operator sees it, with where each tool comes from.
pub(crate) fn tools_json(toolbox: &Toolbox, mut tools: Vec<Tool>) -> Value {
    for tool in &mut tools {
        if let Some((source, protocols)) = toolbox.whereabouts(&tool.name) {
            tool.extra.extend([("source".into(), source.into()), ("protocols".into(), json!(protocols))]);
        }
    }
    json!({ "tools": tools })
}

pub(super) async fn call_tool(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Extension(addressed): Extension<Addressed>,
    Named(name): Named,
    mut query: Parameters,
    body: Body,
) -> Result<Response, Problem> {
    let protocol = query.take("protocol").map(|name| name.parse()).transpose()?;
    let call = ToolCall { protocol, ..ToolCall::new(name, body.json()?) };
    Ok(match app.gateway.runtime.operators_agent().call(caller, call.into(), Arc::new(Unwatched)).await? {
        CallOutcome::Done(content) => Json(content_json(&content)).into_response(),
        CallOutcome::Task(following) => {
            let url = format!("{}/api/v1/tasks/{}", addressed.base_path(&app), following.task.id);
            let body = json!({"task": shown(&following.task), "url": url});
            (StatusCode::ACCEPTED, [(header::LOCATION, url)], Json(body)).into_response()
        }
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Words {
    text: String,
    context_id: Option<String>,
    task_id: Option<String>,
}

/// [`Words`] for the gateway's own agent, whose questions have ids.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Message {
    text: String,
    context_id: Option<String>,
    task_id: Option<String>,
    question: Option<String>,
}

pub(super) async fn send_message(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    body: Body,
) -> Result<impl IntoResponse, Problem> {
    let Message { text, context_id, task_id, question: question_id } = body.json()?;
    context_id.as_deref().map(|id| require_label(Some(id), "`contextId`", MAX_ID)).transpose()?;
    let (context_id, task_id) = (context_id.filter(|id| !id.is_empty()), task_id.filter(|id| !id.is_empty()));
    let message = Incoming {
        message_id: new_id(),
        content: Content::text(text),
        context_id,
        task_id,
        question_id,
        ..Incoming::default()
    };
    Ok(serve_json_events(task_events(app.gateway.runtime.main_agent().send(caller, message).await?)))
}

/// It takes any context and task id of the upstream, whoever they belong to, so it is not for peers.
pub(super) async fn ask_upstream(
    State(app): State<App>,
    AdminOrLoopback(caller): AdminOrLoopback,
    Named(name): Named,
    body: Body,
) -> Answer {
    let Words { text, context_id, task_id } = body.json()?;
    let message = Outgoing { context_id, task_id, ..Outgoing::new(Content::text(text)) };
    Ok(Json(reply_json(&app.gateway.runtime.ask(caller, &name, message, Arc::new(Unwatched)).await?)))
}

/// An upstream agent's reply: a result, with where the conversation stands.
pub(crate) fn reply_json(reply: &AgentReply) -> Value {
    let mut body = content_json(&reply.content);
    body["state"] = json!(reply.state);
    body["contextId"] = json!(reply.context_id);
    body["taskId"] = json!(reply.task_id);
    body
}
