//! What an approver has decided.

use axum::{Extension, Json, extract::State};
use sandgate_core::{Caller, HoldEvent, Task};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{Answer, a2a_schemas, tasks};
use crate::http::{App, extract::Parameters};

/// A decision, with the call as its approver saw it. Arguments of over 4 kB are abridged to text.
#[derive(Serialize, ToSchema)]
struct PastDecision {
    task: String,
    /// The caller whose call it was.
    owner: String,
    agent: String,
    #[schema(value_type = a2a_schemas::Suspension)]
    call: Value,
    approved: bool,
    by: String,
    #[schema(required)]
    reason: Option<String>,
    /// In RFC 3339.
    at: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DecisionList {
    decisions: Vec<PastDecision>,
    /// Empty on the last page.
    next_page_token: String,
}

/// Lists the caller's own decisions, those of the most recently changed task first.
#[utoipa::path(
    get, path = "/api/v1/decisions", operation_id = "list_decisions", tag = "caller",
    params(
        ("pageSize" = Option<usize>, Query, description = "The most tasks on a page.", minimum = 1, maximum = 100),
        ("pageToken" = Option<String>, Query, description = "The nextPageToken of the page before."),
    ),
    responses((status = 200, description = "One page.", body = DecisionList)),
)]
pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut query: Parameters,
) -> Answer<DecisionList> {
    let page = app.gateway.runtime.decided_by(&caller, tasks::page(&mut query)?).await?;
    let own = |task: &Task, HoldEvent { hold, ruling, .. }: HoldEvent<'_>| {
        let ruling = ruling.filter(|ruling| ruling.by == caller.id())?.clone();
        Some(PastDecision {
            task: task.id.clone(),
            owner: task.owner.clone(),
            agent: task.agent.clone(),
            call: sandgate_a2a::hold_json(hold),
            approved: ruling.approved,
            by: ruling.by,
            reason: ruling.reason,
            at: ruling.at.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true),
        })
    };
    let decisions =
        page.tasks.iter().flat_map(|task| task.hold_events().rev().filter_map(|event| own(task, event))).collect();
    Ok(Json(DecisionList { decisions, next_page_token: page.next.unwrap_or_default() }))
}
