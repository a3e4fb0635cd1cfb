//! Descriptions of the A2A 1.0 objects that `sandgate_a2a` writes as JSON.
#![expect(dead_code, reason = "these types only describe, and are never built")]

use sandgate_core::Object;
use serde_json::Value;
use utoipa::ToSchema;

use super::schemas::Usage;

/// An A2A 1.0 task. A held call is `waiting` in its metadata.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub(super) struct Task {
    id: String,
    context_id: String,
    status: TaskStatus,
    #[schema(required = false)]
    artifacts: Vec<Content>,
    #[schema(required = false)]
    history: Vec<Content>,
    #[schema(required = false)]
    metadata: TaskMetadata,
    /// The caller that it belongs to. Given when a task is listed or fetched.
    #[schema(required = false)]
    owner: String,
    /// The agent that runs it. Given when a task is listed or fetched.
    #[schema(required = false)]
    agent: String,
    /// Whether the caller may decide the call that it holds. Given when a task that holds one is listed or fetched.
    #[schema(required = false, rename = "mayDecide")]
    may_decide: bool,
}

#[derive(ToSchema)]
struct TaskStatus {
    #[schema(inline)]
    state: State,
    #[schema(required = false)]
    message: Content,
    #[schema(required = false)]
    timestamp: String,
}

#[derive(ToSchema)]
enum State {
    #[schema(rename = "TASK_STATE_SUBMITTED")]
    Submitted,
    #[schema(rename = "TASK_STATE_WORKING")]
    Working,
    #[schema(rename = "TASK_STATE_INPUT_REQUIRED")]
    InputRequired,
    #[schema(rename = "TASK_STATE_AUTH_REQUIRED")]
    AuthRequired,
    #[schema(rename = "TASK_STATE_COMPLETED")]
    Completed,
    #[schema(rename = "TASK_STATE_CANCELED")]
    Canceled,
    #[schema(rename = "TASK_STATE_FAILED")]
    Failed,
    #[schema(rename = "TASK_STATE_REJECTED")]
    Rejected,
}

#[derive(ToSchema)]
struct TaskMetadata {
    #[schema(required = false)]
    waiting: Suspension,
    #[schema(required = false)]
    usage: Usage,
    /// Who gave each answer that the task's owner did not, by that message's id.
    #[schema(required = false, rename = "answeredBy")]
    answered_by: std::collections::BTreeMap<String, String>,
    /// The caller that canceled it.
    #[schema(required = false, rename = "canceledBy")]
    canceled_by: String,
}

/// What a task waits for. A held call has its tool and arguments, and a consent its account.
#[derive(ToSchema)]
pub(super) struct Suspension {
    kind: String,
    id: String,
    #[schema(required = false)]
    expires: String,
    #[schema(required = false)]
    tool: String,
    arguments: Option<Value>,
    #[schema(required = false)]
    summary: String,
    /// Who asks, in words.
    #[schema(required = false)]
    caller: String,
    #[schema(required = false)]
    account: String,
    /// Where its caller connects the account.
    url: Option<String>,
}

/// A result, a message or an artifact.
#[derive(ToSchema)]
pub(super) struct Content {
    parts: Vec<Part>,
    #[schema(required = false)]
    metadata: Object,
}

/// An A2A 1.0 part: text, data, or a file's bytes or URL.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
struct Part {
    #[schema(required = false)]
    text: String,
    data: Option<Value>,
    #[schema(required = false, content_encoding = "base64")]
    raw: String,
    #[schema(required = false)]
    url: String,
    #[schema(required = false)]
    filename: String,
    #[schema(required = false)]
    media_type: String,
}
