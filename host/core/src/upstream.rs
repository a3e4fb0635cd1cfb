//! The services behind the gateway.
//!
//! Dropping a call's future cancels it, and each adapter passes that on to its upstream. A failure's sentence leaves
//! out the upstream's name, which the agent adds.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Answer, Audience, Caller, Content, Identity, Outcome, Part, Prompt, Result, TaskState, Tool, ToolCall, Watcher,
};

/// What goes with each call to an upstream.
#[derive(Clone, Copy)]
pub struct UpstreamCall<'a> {
    /// On whose behalf it is made.
    pub caller: &'a Caller,
    /// Where its progress, chunks and questions go.
    pub watcher: &'a Arc<dyn Watcher>,
    /// The calling agent's model, for an upstream that may use it.
    pub model: Option<&'a dyn Sampler>,
    /// The message that the call is part of answering, for the files in it.
    pub message: &'a [Part],
}

/// A model whose tokens count to the call's caller.
#[async_trait]
pub trait Sampler: Send + Sync {
    /// One turn, and the model's name.
    async fn sample(&self, prompt: Prompt) -> Result<(Answer, String)>;
}

/// An MCP server or a REST API.
#[async_trait]
pub trait ToolServer: Send + Sync {
    /// Connects, if need be, and lists every tool.
    async fn list_tools(&self) -> Result<Vec<Tool>>;

    /// These of the last list's tools are to be served. Until this, calls go by the list before.
    fn serve(&self, _tools: &[Tool]) {}

    /// What the operator should know of the last list, such as what was left out of it.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether it still answers, at the least cost and with no effect. It is `in_doubt` after a failure.
    async fn probe(&self, in_doubt: bool) -> Result<()>;

    /// Calls a tool by the server's own name for it.
    async fn call_tool(&self, with: UpstreamCall<'_>, call: ToolCall) -> Outcome;

    /// Serves a call to `$resource` or `$prompt`. With no `uri` or `name` it lists; `action` names any other use.
    async fn consult(&self, _with: UpstreamCall<'_>, _primitive: Primitive, _call: ToolCall) -> Outcome {
        Err(crate::FailureKind::Invalid.because("it has no resources or prompts"))
    }

    /// The callers whom it cannot tell from this one.
    fn audience(&self, _caller: &Caller) -> Audience {
        Audience::default()
    }

    /// From now on, tells `sink` what the server says unasked.
    fn listen(&self, _sink: NoticeSink) {}

    /// Ends its connections and processes.
    async fn close(&self) {}
}

/// What an MCP server offers beside tools.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Primitive {
    /// Resources and their templates.
    Resources,
    /// Prompts.
    Prompts,
}

/// Takes a [`ToolServer`]'s notices. It must not block.
pub type NoticeSink = Arc<dyn Fn(Notice) + Send + Sync>;

/// What a [`ToolServer`] says unasked.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// Its tools changed, or its connection came or went.
    ToolsChanged,
    /// Any notification.
    Notification {
        /// Its method.
        method: String,
        /// Its parameters.
        params: Value,
        /// Who shares the connection that it came on.
        audience: Audience,
        /// The callers that have used that connection, unless it is shared.
        users: Vec<Identity>,
    },
}

/// An A2A agent, of whatever version.
#[async_trait]
pub trait RemoteAgent: Send + Sync {
    /// Fetches its card, and gives it in the A2A 1.0 form.
    async fn card(&self) -> Result<Value>;

    /// What the operator should know of that card.
    fn notes(&self) -> Vec<String>;

    /// Whether it still answers, at the least cost and with no effect.
    async fn probe(&self) -> Result<()>;

    /// Sends a message. Every part of the task's artifacts also goes to the watcher, exactly once.
    async fn send(&self, with: UpstreamCall<'_>, message: Outgoing) -> Result<AgentReply>;

    /// Waits until a task ends or needs input, also through a restart of the agent. Dropping this cancels nothing.
    async fn follow(&self, with: UpstreamCall<'_>, id: &str) -> Result<AgentReply>;

    /// Where a task stands.
    async fn get_task(&self, with: UpstreamCall<'_>, id: &str) -> Result<AgentReply>;

    /// Calls a task off.
    async fn cancel_task(&self, with: UpstreamCall<'_>, id: &str) -> Result<AgentReply>;
}

/// A message to a [`RemoteAgent`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outgoing {
    /// What it says.
    pub content: Content,
    /// The task whose question it answers.
    pub task_id: Option<String>,
    /// The agent's context that it continues.
    pub context_id: Option<String>,
    /// Whether to wait until the task ends or needs input.
    pub wait: bool,
    /// Whether that wait also ends when the task holds a call for an approver.
    #[serde(skip)]
    pub until_held: bool,
    /// Its id, where that must be the same each time that it is sent.
    #[serde(skip)]
    pub id: Option<String>,
    /// The gateways that it has passed, this one included.
    #[serde(skip)]
    pub hops: u64,
}

impl Outgoing {
    /// A message that names no task or context, and waits.
    pub fn new(content: Content) -> Self {
        Self { content, task_id: None, context_id: None, wait: true, until_held: false, id: None, hops: 1 }
    }
}

/// What a [`RemoteAgent`] answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentReply {
    /// The state of its task. A bare message counts as completed.
    pub state: TaskState,
    /// The answer, the question, or the reason for a failure.
    pub content: Content,
    /// Its task, if it made one.
    pub task_id: Option<String>,
    /// Its context.
    pub context_id: Option<String>,
}

impl AgentReply {
    /// The answer of a completed task. Any other state, and an empty answer, is a failure that says so.
    pub fn into_outcome(self) -> Outcome {
        use crate::FailureKind::{Canceled, Denied, Failed, InputRequired, Timeout};
        let text = self.content.only_text();
        let said = if text.trim().is_empty() { "it gave no reason" } else { text.trim() };
        Err(match self.state {
            TaskState::Completed if !self.content.is_blank() => return Ok(self.content),
            TaskState::Completed => Failed.because("the agent's reply was empty"),
            TaskState::InputRequired => InputRequired.because(format!("the agent needs input: {said}")),
            TaskState::AuthRequired => InputRequired.because(format!("the agent needs authentication: {said}")),
            TaskState::Canceled => Canceled.because(format!("the agent's task was canceled: {said}")),
            TaskState::Rejected => Denied.because(format!("the agent rejected the task: {said}")),
            TaskState::Failed => Failed.because(format!("the agent's task failed: {said}")),
            TaskState::Submitted | TaskState::Working => Timeout.because("the agent is still working"),
        })
    }
}
