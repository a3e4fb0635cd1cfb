//! Descriptions of the types that replies take from elsewhere, which know nothing of OpenAPI.
#![expect(dead_code, reason = "these types only describe, and are never built")]

use sandgate_core::Object;
use utoipa::{ToResponse, ToSchema};

/// A failure.
#[derive(ToResponse)]
#[response(
    content_type = "application/problem+json",
    headers(("Retry-After" = u64, description = "With 429: the seconds to wait.")),
)]
pub(super) struct ProblemResponse(Problem);

#[derive(ToSchema)]
pub(super) struct Problem {
    status: u16,
    title: String,
    kind: Kind,
    detail: String,
    #[schema(required = false)]
    extra: Object,
}

/// The kinds of failure.
#[derive(ToSchema)]
#[schema(rename_all = "kebab-case")]
enum Kind {
    Invalid,
    Denied,
    NotFound,
    Unavailable,
    Timeout,
    OverLimit,
    Canceled,
    InputRequired,
    OutcomeUnknown,
    Failed,
}

/// One server-sent event.
#[derive(ToSchema)]
pub(super) struct Event {
    #[schema(content_media_type = "application/json")]
    data: String,
}

/// A tool, with any further MCP fields that it has.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub(super) struct Tool {
    name: String,
    description: String,
    input_schema: Object,
    /// Its upstream or plugin. Shown to admins.
    #[schema(required = false)]
    source: String,
    /// How it can be called; empty for a plugin's tool. Shown to admins.
    #[schema(required = false)]
    protocols: Vec<Protocol>,
}

#[derive(ToSchema)]
#[schema(rename_all = "lowercase")]
pub(super) enum Protocol {
    Mcp,
    A2a,
    Rest,
}

#[derive(ToSchema)]
#[schema(rename_all = "kebab-case")]
pub(super) enum TaskState {
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Canceled,
    Failed,
    Rejected,
}

/// Tokens that a model has read and written.
#[derive(ToSchema)]
pub(super) struct Usage {
    input: u64,
    output: u64,
    /// The part of `input` that came from the provider's cache, if any did.
    #[schema(nullable = false)]
    cached: Option<u64>,
}

/// One entry of a task's timeline. Its parent is the step with the longest path that is a prefix of its own.
#[derive(ToSchema)]
pub(super) struct Step {
    #[schema(examples("/0/run/2"))]
    path: String,
    kind: StepKind,
    name: String,
    /// Unix microseconds.
    started: i64,
    /// Unix microseconds.
    #[schema(required = false)]
    ended: i64,
    /// Abridged.
    #[schema(required = false)]
    input: String,
    /// Abridged.
    #[schema(required = false)]
    output: String,
    #[schema(required = false)]
    error: StepError,
    /// True for a request to the outside that could change something there, and whose outcome never came.
    #[schema(required = false, rename = "mayHaveTakenEffect")]
    may_have_taken_effect: bool,
    #[schema(required = false)]
    usage: Usage,
    #[schema(required = false)]
    logs: Vec<LogLine>,
}

#[derive(ToSchema)]
#[schema(rename_all = "lowercase")]
enum StepKind {
    Call,
    Policy,
    Review,
    Skill,
    Host,
    Upstream,
    Model,
    Question,
    Approval,
    Store,
}

#[derive(ToSchema)]
struct StepError {
    kind: Kind,
    message: String,
}

#[derive(ToSchema)]
struct LogLine {
    /// Unix microseconds.
    at: i64,
    level: String,
    text: String,
}

#[derive(ToSchema)]
#[schema(rename_all = "lowercase")]
pub(super) enum SourceKind {
    Upstream,
    Plugin,
    Policy,
}

/// The last call that failed.
#[derive(ToSchema)]
pub(super) struct LastError {
    /// Unix seconds.
    at: i64,
    tool: String,
    message: String,
}

/// The calls that ended in one interval.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub(super) struct Bucket {
    /// Unix seconds.
    at: i64,
    calls: u32,
    errors: u32,
    /// The mean.
    millis: f64,
    max_millis: f64,
}

/// Why the last reload failed.
#[derive(ToSchema)]
pub(super) struct ReloadFailure {
    /// Unix seconds.
    at: i64,
    message: String,
}

/// One interface that a component imports.
#[derive(ToSchema)]
pub(super) struct Import {
    interface: String,
    /// The config key that grants it, or null if it needs none.
    #[schema(required)]
    grant: Option<String>,
    granted: bool,
}

/// How an upstream's last list of tools differs from the accepted one.
#[derive(ToSchema)]
pub(super) struct Changes {
    /// Names just these changes.
    digest: String,
    changes: Vec<Change>,
}

#[derive(ToSchema)]
pub(super) struct Change {
    tool: String,
    protocol: Protocol,
    /// `added`, `changed` or `removed`.
    change: String,
    /// A unified diff of its definition, with invisible characters written out.
    diff: String,
}
