//! `/api/v1`. `assets/openapi.json` describes it.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension, Json, Router,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::{
        IntoResponse, Response,
        sse::{Event, KeepAlive, Sse},
    },
    routing::{get, post},
};
use futures::StreamExt;
use sandgate_a2a::{content_json, task_json};
use sandgate_agent::Decision;
use sandgate_core::{
    AgentReply, CallOutcome, Caller, Content, FailureKind, Outgoing, TaskFilter, TaskState, ToolCall, Unwatched,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{App, Problem, problem::Body};

type Answer = Result<Json<Value>, Problem>;
type Parameters = Query<HashMap<String, String>>;

const DESCRIPTION: &str = include_str!("../../assets/openapi.json");
const PAGE_SIZE: usize = 100;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/tools", get(list_tools))
        .route("/tools/{*name}", post(call_tool))
        .route("/upstreams/{name}/messages", post(send_message))
        .route("/tasks", get(list_tasks))
        .route("/tasks/{id}", get(get_task))
        .route("/tasks/{id}/cancel", post(cancel_task))
        .route("/tasks/{id}/approve", post(async |app, caller, id, body| decide(true, app, caller, id, body).await))
        .route("/tasks/{id}/reject", post(async |app, caller, id, body| decide(false, app, caller, id, body).await))
        .route("/sources", get(list_sources))
        .route("/notifications", get(notifications))
}

pub(super) fn description() -> Router<App> {
    // The validator would be another site's.
    let settings = utoipa_swagger_ui::Config::from("../openapi.json").validator_url("none").use_base_layout();
    let page = utoipa_swagger_ui::SwaggerUi::new("/docs").config(settings);
    Router::from(page).route("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], DESCRIPTION)))
}

async fn list_tools(State(app): State<App>, Extension(caller): Extension<Caller>) -> Json<Value> {
    Json(json!({"tools": app.gateway.runtime.agent_for(&caller).tools(&caller)}))
}

async fn call_tool(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
    Query(query): Parameters,
    body: Body,
) -> Result<Response, Problem> {
    let protocol = query.get("protocol").filter(|name| !name.is_empty()).map(|name| name.parse()).transpose()?;
    let call = ToolCall { protocol, ..ToolCall::new(name, body.json()?) };
    Ok(match app.gateway.runtime.agent_for(&caller).call(caller, None, call, Arc::new(Unwatched)).await? {
        CallOutcome::Done(content) => Json(content_json(&content)).into_response(),
        CallOutcome::Held(following) => {
            let base =
                app.gateway.generation().public_url.as_ref().map(|url| url.path().trim_end_matches('/').to_owned());
            let url = format!("{}/api/v1/tasks/{}", base.unwrap_or_default(), following.task.id);
            (
                StatusCode::ACCEPTED,
                [(header::LOCATION, url.clone())],
                Json(json!({"task": task_json(&following.task), "url": url})),
            )
                .into_response()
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

async fn send_message(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
    body: Body,
) -> Answer {
    // It takes any context and task id of the upstream, whoever they belong to.
    require_admin(&caller)?;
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

async fn list_tasks(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(mut query): Parameters,
) -> Answer {
    let state = query.remove("state").map(|name| {
        let state = TaskState::ALL.into_iter().find(|state| state.as_str() == name);
        state.ok_or_else(|| {
            FailureKind::Invalid.because(format!("there is no state {name:?}; try working or input-required"))
        })
    });
    let filter = TaskFilter {
        state: state.transpose()?,
        page_token: query.remove("pageToken"),
        page_size: PAGE_SIZE,
        ..TaskFilter::default()
    };
    let page = app.gateway.runtime.tasks(&caller, filter).await?;
    Ok(Json(
        json!({"tasks": page.tasks.iter().map(task_json).collect::<Value>(), "nextPageToken": page.next.unwrap_or_default()}),
    ))
}

async fn get_task(State(app): State<App>, Extension(caller): Extension<Caller>, Path(id): Path<String>) -> Answer {
    Ok(Json(task_json(&app.gateway.runtime.task(&caller, &id).await?)))
}

async fn cancel_task(State(app): State<App>, Extension(caller): Extension<Caller>, Path(id): Path<String>) -> Answer {
    match app.gateway.runtime.cancel(&caller, &id).await? {
        task if task.status.state == TaskState::Canceled => Ok(Json(task_json(&task))),
        task => {
            Err(FailureKind::Invalid.because(format!("that task is already {}", task.status.state.as_str())).into())
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Grounds {
    reason: Option<String>,
    call: Option<String>,
}

async fn decide(
    approved: bool,
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    body: Body,
) -> Answer {
    let Grounds { reason, call } = body.json()?;
    let decision = Decision { approved, reason, call };
    Ok(Json(task_json(&app.gateway.runtime.decide(&caller, &id, decision).await?)))
}

async fn list_sources(State(app): State<App>, Extension(caller): Extension<Caller>) -> Answer {
    require_admin(&caller)?;
    Ok(Json(json!({"sources": app.gateway.runtime.toolbox().sources()})))
}

async fn notifications(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<impl IntoResponse, Problem> {
    require_admin(&caller)?;
    let announcements = app.gateway.runtime.main_agent().announcements(&caller);
    Ok(Sse::new(announcements.map(|announcement| Event::default().json_data(announcement)))
        .keep_alive(KeepAlive::default()))
}

fn require_admin(caller: &Caller) -> sandgate_core::Result<()> {
    if caller.admin {
        Ok(())
    } else {
        Err(FailureKind::Denied.because("this route is the operator's; it needs a caller with `admin = true`"))
    }
}
