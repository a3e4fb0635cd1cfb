//! Seeing tasks, and steering them.

use axum::{Extension, Json, extract::State};
use sandgate_agent::{Decision, TimelineEntry};
use sandgate_core::{Caller, Cause, Content, FailureKind, Part, Question, Task, TaskFilter, TaskState};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Answer, a2a_schemas, schemas};
use crate::http::{
    App,
    auth::Admin,
    extract::{Body, Named, Parameters},
};

const MAX_PAGE: usize = 100;
const MAX_SEARCH: usize = 200;

/// A task in the A2A 1.0 form, with whose it is.
pub(super) fn shown(task: &Task) -> Value {
    let mut json = sandgate_a2a::task_json(task);
    (json["owner"], json["agent"]) = (json!(task.owner), json!(task.agent));
    json
}

/// The same for a caller who looks it up, with whether that caller may decide the call that it holds.
fn shown_to(app: &App, caller: &Caller, task: &Task) -> Value {
    let mut json = shown(task);
    if task.is_held() {
        json["mayDecide"] = app.gateway.runtime.may_decide(caller, task).into();
    }
    json
}

/// The filter for the page that a query names.
pub(super) fn page(query: &mut Parameters) -> sandgate_core::Result<TaskFilter> {
    let size = |size: &str| size.parse().ok().filter(|size| (1..=MAX_PAGE).contains(size));
    let page_size = query.read("pageSize", "from 1 to 100", size)?.unwrap_or(MAX_PAGE);
    Ok(TaskFilter { page_size, page_token: query.take("pageToken"), ..TaskFilter::default() })
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TaskList {
    #[schema(value_type = Vec<a2a_schemas::Task>)]
    tasks: Vec<Value>,
    /// Empty on the last page.
    next_page_token: String,
    /// How many match, on all pages. It is left out for an approver that is no admin.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    total: Option<usize>,
}

/// Lists the caller's tasks, or all for an admin, the most recently changed first.
#[utoipa::path(
    get, path = "/api/v1/tasks", operation_id = "list_tasks", tag = "caller",
    params(
        ("state" = Option<schemas::TaskState>, Query, description = "Only tasks in this state."),
        ("owner" = Option<String>, Query, description = "Only this caller's tasks."),
        ("agent" = Option<String>, Query, description = "Only this agent's tasks."),
        ("contextId" = Option<String>, Query, description = "Only the tasks of this context."),
        ("held" = Option<bool>, Query, description = "Only tasks that wait for an approver."),
        ("rejected" = Option<bool>, Query, description = "Only tasks that are rejected, or in which an approver rejected a call."),
        ("q" = Option<String>, Query, description = "Only tasks with this text, in any case, in their id, their context's id, their skill's name or the first 500 bytes of their first message.", max_length = 200),
        ("order" = Option<String>, Query, description = "`newest`, the default, or `oldest`."),
        ("pageSize" = Option<usize>, Query, description = "The most tasks on a page.", minimum = 1, maximum = 100),
        ("pageToken" = Option<String>, Query, description = "The nextPageToken of the page before."),
    ),
    responses((status = 200, description = "One page.", body = TaskList)),
)]
pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut query: Parameters,
) -> Answer<TaskList> {
    let state = |name: &str| TaskState::ALL.into_iter().find(|state| state.as_str() == name);
    let is_oldest = |order: &str| ["newest", "oldest"].contains(&order).then_some(order == "oldest");
    let filter = TaskFilter {
        state: query.read("state", "a state, such as working or input-required", state)?,
        held: query.flag("held")?,
        rejected: query.flag("rejected")?,
        search: query
            .read("q", "at most 200 bytes long", |text| (text.len() <= MAX_SEARCH).then(|| text.trim().into()))?,
        oldest_first: query.read("order", "newest or oldest", is_oldest)?.unwrap_or_default(),
        owner: query.take("owner"),
        agent: query.take("agent"),
        context_id: query.take("contextId"),
        ..page(&mut query)?
    };
    let page = app.gateway.runtime.tasks(&caller, filter).await?;
    let total = (caller.admin || caller.approve.is_empty()).then_some(page.total);
    Ok(Json(TaskList {
        tasks: page.tasks.iter().map(|task| shown_to(&app, &caller, task)).collect(),
        next_page_token: page.next.unwrap_or_default(),
        total,
    }))
}

/// Gets a task.
#[utoipa::path(
    get, path = "/api/v1/tasks/{id}", operation_id = "get_task", tag = "caller",
    params(("id" = String, Path)),
    responses((status = 200, description = "The task.", body = a2a_schemas::Task)),
)]
pub(super) async fn get(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(id): Named,
) -> Answer<Value> {
    Ok(Json(shown_to(&app, &caller, &app.gateway.runtime.task(&caller, &id).await?)))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Timeline {
    #[schema(value_type = Vec<schemas::Step>)]
    steps: Vec<TimelineEntry>,
}

/// Gives a task's timeline. For admins.
///
/// Steps show what policies and plugins did, which is not the caller's to see.
#[utoipa::path(
    get, path = "/api/v1/tasks/{id}/steps", operation_id = "list_steps", tag = "admin",
    params(("id" = String, Path)),
    responses((status = 200, description = "The steps, in the order of their start.", body = Timeline)),
)]
pub(super) async fn steps(State(app): State<App>, _: Admin, Named(id): Named) -> Answer<Timeline> {
    Ok(Json(Timeline { steps: app.gateway.runtime.timeline(&id).await? }))
}

/// Cancels a task.
#[utoipa::path(
    post, path = "/api/v1/tasks/{id}/cancel", operation_id = "cancel_task", tag = "caller",
    params(("id" = String, Path)),
    responses((status = 200, description = "The task.", body = a2a_schemas::Task)),
)]
pub(super) async fn cancel(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(id): Named,
) -> Answer<Value> {
    let task = app.gateway.runtime.cancel(&caller, &id).await?;
    match task.status.state {
        TaskState::Canceled => Ok(Json(shown(&task))),
        state => Err(FailureKind::Invalid
            .because(format!("that task is already {}", state.as_str()))
            .caused_by(Cause::Conflict)
            .into()),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TaskAnswer)]
struct Reply {
    text: Option<String>,
    data: Option<Value>,
    #[serde(default)]
    decline: bool,
    /// The question's `messageId`. If the task now asks another, the answer is refused.
    question: Option<String>,
}

/// Answers a task's question, with text or data, or declines it.
#[utoipa::path(
    post, path = "/api/v1/tasks/{id}/answer", operation_id = "answer_task", tag = "caller",
    params(("id" = String, Path)),
    request_body(content = Reply, example = json!({"text": "Yes"})),
    responses((status = 200, description = "The task.", body = a2a_schemas::Task)),
)]
pub(super) async fn answer(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(id): Named,
    body: Body,
) -> Answer<Value> {
    let Reply { text, data, decline, question } = body.json()?;
    let content = answer_of(text, data, decline)?;
    Ok(Json(shown(&app.gateway.runtime.answer(&caller, &id, content, question).await?)))
}

/// What a person says to a question.
pub(super) fn answer_of(text: Option<String>, data: Option<Value>, decline: bool) -> sandgate_core::Result<Content> {
    if !decline && data.is_none() && text.as_ref().is_some_and(|text| !text.is_empty() && text.trim().is_empty()) {
        return Err(FailureKind::Invalid.because("that answer is only white space; write one, or decline"));
    }
    let text = text.or_else(|| (decline && data.is_none()).then(String::new));
    let mut content = Content::from(Vec::from_iter(text.map(Part::Text).into_iter().chain(data.map(Part::Data))));
    if content.parts.is_empty() {
        return Err(FailureKind::Invalid.because("an answer has `text`, `data` or `decline`"));
    }
    if decline {
        content.metadata.insert(Question::DECLINE.into(), true.into());
    }
    Ok(content)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Decision)]
struct Grounds {
    reason: Option<String>,
    /// The id in the task's `waiting`. Without it, the decision stands only for the task's first held call.
    call: Option<String>,
}

/// Lets the call that a task holds go ahead.
#[utoipa::path(
    post, path = "/api/v1/tasks/{id}/approve", operation_id = "approve_task", tag = "caller",
    params(("id" = String, Path)),
    request_body = Grounds,
    responses((status = 200, description = "The task.", body = a2a_schemas::Task)),
)]
pub(super) async fn approve(app: State<App>, caller: Extension<Caller>, id: Named, body: Body) -> Answer<Value> {
    decide(true, app, caller, id, body).await
}

/// Denies the call that a task holds.
#[utoipa::path(
    post, path = "/api/v1/tasks/{id}/reject", operation_id = "reject_task", tag = "caller",
    params(("id" = String, Path)),
    request_body = Grounds,
    responses((status = 200, description = "The task.", body = a2a_schemas::Task)),
)]
pub(super) async fn reject(app: State<App>, caller: Extension<Caller>, id: Named, body: Body) -> Answer<Value> {
    decide(false, app, caller, id, body).await
}

async fn decide(
    approved: bool,
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Named(id): Named,
    body: Body,
) -> Answer<Value> {
    let Grounds { reason, call } = body.json()?;
    Ok(Json(shown(&app.gateway.runtime.decide(&caller, &id, Decision { approved, reason, call }).await?)))
}
