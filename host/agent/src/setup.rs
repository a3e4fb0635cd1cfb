//! What the gateway's config comes to.

use std::{sync::Arc, time::Duration};

use sandgate_core::{ApprovalHook, Consents, Models, Patterns, Profile, Template, WebhookSender};

use crate::{Hints, Source};

/// Everything that one generation of the config sets up.
pub struct Setup {
    /// The upstreams and plugins, and the policies in the order that they run.
    pub sources: Vec<Arc<Source>>,
    /// The operator's word over the sources' hints. Later ones win.
    pub hints: Vec<(Patterns, Hints)>,
    /// Whether each MCP session of a named caller has labels of its own.
    pub labels_per_session: bool,
    /// The agent at `/`.
    pub main: AgentSpec,
    /// The further agents.
    pub others: Vec<AgentSpec>,
    /// The model providers.
    pub models: Arc<dyn Models>,
    /// How held calls are decided.
    pub approvals: Approvals,
    /// How tasks are run and kept.
    pub tasks: TaskSettings,
    /// What posts to peers' webhooks.
    pub webhooks: Arc<dyn WebhookSender>,
    /// The operator's webhooks for held calls.
    pub approval_hooks: Vec<Arc<dyn ApprovalHook>>,
    /// None unless some source is reached with each person's own account.
    pub consents: Option<Arc<dyn Consents>>,
}

/// How tasks are run and kept.
#[derive(Clone, Copy)]
pub struct TaskSettings {
    /// A process that is silent for this long loses its tasks.
    pub lease: Duration,
    /// How long an ended task is kept.
    pub retention: Option<Duration>,
    /// How long a day's usage is kept.
    pub usage_retention: Duration,
    /// Whether a message that is sent twice counts once.
    pub deduplicate: bool,
    /// Whether the store outlives the process.
    pub durable: bool,
}

/// One agent.
#[derive(Clone)]
pub struct AgentSpec {
    /// What its card says.
    pub profile: Profile,
    /// `provider:model`.
    pub model: Option<String>,
    /// The model for a turn that `model` cannot take.
    pub fallback_model: Option<String>,
    /// With more tools than this, the model searches for them.
    pub max_tools: usize,
    /// The system prompt.
    pub instructions: Option<Template>,
    /// What the model may call.
    pub tools: Patterns,
    /// What peers may call.
    pub publish: Patterns,
    /// The tool that takes plain messages.
    pub chat: Option<String>,
    /// Model turns for one message.
    pub max_steps: usize,
    /// The most earlier turns that the model sees.
    pub history_window: Option<usize>,
    /// The age at which the model forgets a turn.
    pub history_timeout: Option<Duration>,
    /// The source with `recall` and `remember`.
    pub memory: Option<String>,
    /// The source with `knowledge_search`.
    pub knowledge: Option<Knowledge>,
    /// Whether peers that are no admins hear upstreams' notifications.
    pub share_notifications: bool,
}

/// Where an agent looks things up before it answers.
#[derive(Clone)]
pub struct Knowledge {
    /// The source with `knowledge_search`.
    pub source: String,
    /// Put before each passage.
    pub prefix: String,
    /// Instructions for a model turn that rewrites the query.
    pub rewrite: Option<String>,
}

/// How held calls are decided.
#[derive(Clone, Copy)]
pub struct Approvals {
    /// How long one waits.
    pub timeout: Duration,
    /// Whether a named caller may decide its own.
    pub allow_self: bool,
    /// How long a request stays open for one.
    pub wait: Duration,
    /// How long its outcome waits for the same request.
    pub collect_within: Duration,
}
