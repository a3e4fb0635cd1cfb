//! The labels of callers and of memories.

use axum::{Extension, Json, extract::State, http::StatusCode};
use sandgate_core::{Caller, FailureKind, Holder, LabelSource, Labels};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Answer;
use crate::http::{App, Problem, extract::Body};

/// A caller or a memory.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LabelHolder {
    caller: Option<String>,
    /// The upstream or plugin that an agent has as its `memory`.
    memory: Option<String>,
}

/// What first brought a label.
#[derive(Serialize, ToSchema)]
struct Label {
    description: String,
    /// In RFC 3339.
    at: String,
}

#[derive(Serialize, ToSchema)]
struct Labelled {
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<String>,
    #[schema(required)]
    untrusted: Option<Label>,
    #[schema(required)]
    private: Option<Label>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct LabelList {
    labels: Vec<Labelled>,
}

/// Lists the callers and the memories that have labels: all for an admin, and otherwise the caller's own.
#[utoipa::path(
    get, path = "/api/v1/labels", operation_id = "list_labels", tag = "caller",
    responses((status = 200, description = "One entry for each.", body = LabelList)),
)]
pub(super) async fn list(State(app): State<App>, Extension(caller): Extension<Caller>) -> Answer<LabelList> {
    // A memory has a holder for each audience.
    let mut merged = std::collections::BTreeMap::<_, Labels>::new();
    for (holder, labels) in app.gateway.runtime.shared_labels(&caller).await? {
        let key = match holder {
            Holder::Caller(name) => (None, Some(name)),
            Holder::Memory { source, .. } => (Some(source), None),
            Holder::Conversation(_) => continue,
        };
        merged.entry(key).or_default().raise(labels);
    }
    let label = |LabelSource { description, at, .. }| Label {
        description,
        at: at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
    };
    let entry = |((memory, caller), Labels { untrusted, private })| Labelled {
        caller,
        memory,
        untrusted: untrusted.map(label),
        private: private.map(label),
    };
    Ok(Json(LabelList { labels: merged.into_iter().map(entry).collect() }))
}

/// Clears the labels of a caller or of a memory. For admins.
///
/// It is safe only once that caller's client, or that memory, has forgotten what it read.
#[utoipa::path(
    post, path = "/api/v1/labels/clear", operation_id = "clear_labels", tag = "admin",
    request_body(content = LabelHolder, example = json!({"caller": "local"})),
    responses((status = 204, description = "It has none now.")),
)]
pub(super) async fn clear(
    State(app): State<App>,
    Extension(by): Extension<Caller>,
    body: Body,
) -> Result<StatusCode, Problem> {
    match body.json()? {
        LabelHolder { caller: Some(name), memory: None } => app.gateway.runtime.clear_caller(&by, &name).await?,
        LabelHolder { caller: None, memory: Some(name) } => app.gateway.runtime.clear_memory(&by, &name).await?,
        _ => return Err(FailureKind::Invalid.because("name either a `caller` or a `memory`").into()),
    }
    Ok(StatusCode::NO_CONTENT)
}
