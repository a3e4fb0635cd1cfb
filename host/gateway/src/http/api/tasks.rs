//! Seeing tasks, and steering them.

use axum::{Extension, Json, extract::State};
use sandgate_agent::Decision;
use sandgate_core::{Caller, Content, Failure, FailureKind, Part, Question, Task, TaskFilter, TaskState};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Answer;
use crate::http::{
    App,
    auth::Admin,
    extract::{Body, Named, Parameters},
};

const MAX_PAGE: usize = 100;

/// A task in the A2A 1.0 form, with whose it is.
pub(super) fn shown(task: &Task) -> Value {
    let mut json = sandgate_a2a::task_json(task);
    (json["owner"], json["agent"]) = (json!(task.owner), json!(task.agent));
    json
}

pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut query: Parameters,
) -> Answer {
    let state = |name: &str| TaskState::ALL.into_iter().find(|state| state.as_str() == name);
    let size = |size: &str| size.parse().ok().filter(|size| (1..=MAX_PAGE).contains(size));
    let filter = TaskFilter {
        state: query.read("state", "a state, such as working or input-required", state)?,
        held: query.read("held", "true or false", |flag| flag.parse().ok())?.unwrap_or_default(),
        page_size: query.read("pageSize", "from 1 to 100", size)?.unwrap_or(MAX_PAGE),
        page_token: query.take("pageToken"),
        owner: query.take("owner"),
        agent: query.take("agent"),
        context_id: query.take("contextId"),
        since: None,
    };
    let page = app.gateway.runtime.tasks(&caller, filter).await?;
    Ok(Json(json!({
        "tasks": page.tasks.iter().map(shown).collect::<Value>(),
        "nextPageToken": page.next.unwrap_or_default(),
    })))
}

pub(super) async fn get(State(app): State<App>, Extension(caller): Extension<Caller>, Named(id): Named) -> Answer {
    Ok(Json(shown(&app.gateway.runtime.task(&caller, &id).await?)))
}

/// Steps show what policies and plugins did, which is not the caller's to see.
pub(super) async fn steps(State(app): State<App>, _: Admin, Named(id): Named) -> Answer {
    Ok(Json(json!({"steps": app.gateway.runtime.timeline(&id).await?})))
}

pub(super) async fn cancel(State(app): State<App>, Extension(caller): Extension<Caller>, Named(id): Named) -> Answer {
    let task = app.gateway.runtime.cancel(&caller, &id).await?;
    match task.status.state {
        TaskState::Canceled => Ok(Json(shown(&task))),
        state => Err(FailureKind::Invalid
            .because(format!("that task is already {}", state.as_str()))
            .with(Failure::CONFLICT, true)
            .into()),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    text: Option<String>,
    data: Option<Value>,
    #[serde(default)]
    decline: bool,
    question: Option<String>,
}

pub(super) async fn answer(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(id): Named,
    body: Body,
) -> Answer {
    let Reply { text, data, decline, question } = body.json()?;
    let text = text.or_else(|| (decline && data.is_none()).then(String::new));
    let mut content = Content::from(Vec::from_iter(text.map(Part::Text).into_iter().chain(data.map(Part::Data))));
    if content.parts.is_empty() {
        return Err(FailureKind::Invalid.because("an answer has `text`, `data` or `decline`").into());
    }
    content.metadata.extend(decline.then(|| (Question::DECLINE.into(), true.into())));
    Ok(Json(shown(&app.gateway.runtime.answer(&caller, &id, content, question).await?)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Grounds {
    reason: Option<String>,
    call: Option<String>,
}

pub(super) async fn decide(
    approved: bool,
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(id): Named,
    body: Body,
) -> Answer {
    let Grounds { reason, call } = body.json()?;
    Ok(Json(shown(&app.gateway.runtime.decide(&caller, &id, Decision { approved, reason, call }).await?)))
}
