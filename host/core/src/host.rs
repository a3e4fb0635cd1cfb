//! The one seam through which a guest calls back.
//!
//! Requests and replies are plain data, so that one place can check, record and replay all of them. A journal
//! stores their serialized form, so a case may be added but never renamed.
#![allow(missing_docs, reason = "each case mirrors a function that `wit/` documents")]

use async_trait::async_trait;
use futures::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    AgentReply, Answer, Content, EarlierCall, HttpRequest, HttpResponse, Labels, Outcome, Outgoing, Part, Prompt,
    Question, Reach, Result, Tool, ToolCall,
};

/// All that a guest can reach, for the length of one call.
#[async_trait]
pub trait Host: Send + Sync {
    /// Checks the request against the plugin's grants, and serves it.
    async fn serve(&self, request: Request) -> Result<HostReply>;

    /// The place among the guest's requests for one that is sent later, while the guest goes on.
    fn reserve(&self) -> u32 {
        0
    }

    /// Serves the request that a place was reserved for.
    async fn serve_reserved(&self, _place: u32, request: Request) -> Result<HostReply> {
        self.serve(request).await
    }

    /// Which of the things that the guest now waits for an earlier run found ready, if it came this far.
    fn earlier_poll(&self) -> Option<Vec<u32>> {
        None
    }

    /// Notes which of them are ready, so that a replay sees them in the same order.
    fn polled(&self, _ready: &[u32]) {}

    /// Reads the clock, in milliseconds since 1970.
    fn now(&self) -> u64;

    /// Fills the buffer with random bytes.
    fn random(&self, bytes: &mut [u8]);

    /// Notes a line of the guest's log. Returns false if the guest is being replayed, and has logged it before.
    fn log(&self, _level: tracing::Level, _line: &str) -> bool {
        true
    }

    /// Notes that the guest was refused something that the sandbox itself withholds.
    fn refused(&self, _reason: &str) {}

    /// The guest is about to use this, which no journal can hold.
    async fn leave_journal(&self, _by: &'static str) {}
}

/// What a guest asks of the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    ListTools,
    SearchTools(String),
    Call(ToolCall),
    CallAll(Vec<ToolCall>),
    Mcp { upstream: String, request: McpRequest },
    A2a { upstream: String, request: A2aRequest },
    Complete { prompt: Prompt, tools: Vec<Tool> },
    Run { prompt: Prompt, tools: Vec<String> },
    Caller,
    Origin,
    Progress(String),
    Emit(Part),
    Ask(Question),
    Sleep { millis: u64 },

    Kv(KvRequest),
    Http(HttpRequest),
    Conversation(ConversationRequest),
}

/// A request through the `conversation` interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConversationRequest {
    Current,
    Words,
    Calls,
    FindUntrusted(Vec<String>),
    CurrentReach,
}

/// A request through the `mcp` interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum McpRequest {
    ListTools,
    CallTool { name: String, arguments: Value },
    ListResources,
    ReadResource { uri: String },
    ListPrompts,
    GetPrompt { name: String, arguments: Value },
}

/// A request through the `a2a` interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum A2aRequest {
    Card,
    Send(Outgoing),
    GetTask { id: String },
    CancelTask { id: String },
}

/// A request through the `kv` interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KvRequest {
    Get { key: String },
    Set { key: String, value: Blob },
    Swap { key: String, expected: Option<Blob>, value: Blob },
    Remove { key: String },
    Keys { prefix: String, after: Option<String>, limit: u32 },
}

/// Bytes, which a journal holds as base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob(#[serde(with = "crate::content::as_base64")] pub Vec<u8>);

/// What the host answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostReply {
    Done,
    Flag(bool),
    Bytes(Option<Blob>),
    Keys(Vec<String>),
    Json(Value),
    Tools(Vec<Tool>),
    Content(Content),
    Outcomes(Vec<Outcome>),
    Agent(AgentReply),
    Answer(Answer),
    Caller { id: String, scope: String, roles: Vec<String>, agent_id: Option<String> },
    Origin(Option<Origin>),
    Http(HttpResponse),
    Conversation { id: String, labels: Box<Labels> },
    Words(Vec<String>),
    Calls(Vec<EarlierCall>),
    Found(Vec<Option<EarlierCall>>),
    Reach(Reach),
}

/// The A2A message that started a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub task_id: String,
    pub context_id: String,
    pub message_id: String,
    pub content: std::sync::Arc<Content>,
}

impl Request {
    /// The WIT function that it stands for, as `interface.function`.
    pub fn function(&self) -> &'static str {
        match self {
            Self::ListTools => "tools.list-tools",
            Self::SearchTools(_) => "script.search-tools",
            Self::Call(_) => "tools.call",
            Self::CallAll(_) => "tools.call-all",
            Self::Mcp { request, .. } => match request {
                McpRequest::ListTools => "mcp.list-tools",
                McpRequest::CallTool { .. } => "mcp.call-tool",
                McpRequest::ListResources => "mcp.list-resources",
                McpRequest::ReadResource { .. } => "mcp.read-resource",
                McpRequest::ListPrompts => "mcp.list-prompts",
                McpRequest::GetPrompt { .. } => "mcp.get-prompt",
            },
            Self::A2a { request, .. } => match request {
                A2aRequest::Card => "a2a.card",
                A2aRequest::Send(Outgoing { wait: true, .. }) => "a2a.send",
                A2aRequest::Send(_) => "a2a.start",
                A2aRequest::GetTask { .. } => "a2a.get-task",
                A2aRequest::CancelTask { .. } => "a2a.cancel-task",
            },
            Self::Complete { .. } => "llm.complete",
            Self::Run { .. } => "llm.run",
            Self::Caller => "task.current-caller",
            Self::Origin => "task.current-origin",
            Self::Progress(_) => "task.progress",
            Self::Emit(_) => "task.emit",
            Self::Ask(_) => "task.ask",
            Self::Sleep { .. } => "task.sleep",

            Self::Kv(request) => request.function(),
            Self::Http(_) => "http.send",
            Self::Conversation(request) => match request {
                ConversationRequest::Current => "conversation.current",
                ConversationRequest::Words => "conversation.words",
                ConversationRequest::Calls => "conversation.calls",
                ConversationRequest::FindUntrusted(_) => "conversation.find-untrusted",
                ConversationRequest::CurrentReach => "conversation.current-reach",
            },
        }
    }
}

impl KvRequest {
    /// The WIT function that it stands for.
    pub fn function(&self) -> &'static str {
        match self {
            Self::Get { .. } => "kv.get",
            Self::Set { .. } => "kv.set",
            Self::Swap { .. } => "kv.swap",
            Self::Remove { .. } => "kv.remove",
            Self::Keys { .. } => "kv.keys",
        }
    }
}

/// Runs a guest's batch, 16 at a time, and gives the outcomes in order. A slow one holds up no other.
pub async fn some_at_once<F: Future>(batch: Vec<F>) -> Vec<F::Output> {
    let numbered: Vec<_> =
        batch.into_iter().enumerate().map(|(place, work)| work.map(move |done| (place, done))).collect();
    let mut outcomes: Vec<_> = stream::iter(numbered).buffer_unordered(16).collect().await;
    outcomes.sort_by_key(|(place, _)| *place);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
