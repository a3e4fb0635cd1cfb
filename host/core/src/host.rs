//! The one seam through which a guest calls back.
//!
//! Requests and replies are plain data, so that one place can check, record and replay all of them.
#![allow(missing_docs, reason = "each case mirrors a function that `wit/` documents")]

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    AgentReply, Answer, Content, HttpRequest, HttpResponse, Outcome, Outgoing, Part, Prompt, Question, Result, Tool,
    ToolCall,
};

/// All that a guest can reach, for the length of one call.
#[async_trait]
pub trait Host: Send + Sync {
    /// Checks the request against the plugin's grants, and serves it.
    async fn serve(&self, request: Request) -> Result<Reply>;
}

/// What a guest asks of the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    ListTools,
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
    Now,
    Random { count: u32 },
    Kv(KvRequest),
    Http(HttpRequest),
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
    Set { key: String, value: Vec<u8> },
    Swap { key: String, expected: Option<Vec<u8>>, value: Vec<u8> },
    Remove { key: String },
    Keys { prefix: String, after: Option<String>, limit: u32 },
}

/// What the host answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    Done,
    Flag(bool),
    Millis(u64),
    Bytes(Option<Vec<u8>>),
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
}

/// The A2A message that started a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub task_id: String,
    pub context_id: String,
    pub message_id: String,
    pub content: Content,
}

impl Request {
    /// The WIT function that it stands for, as `interface.function`.
    pub fn function(&self) -> &'static str {
        match self {
            Self::ListTools => "tools.list-tools",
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
            Self::Now => "runtime.unix-millis",
            Self::Random { .. } => "runtime.random-bytes",
            Self::Kv(KvRequest::Get { .. }) => "kv.get",
            Self::Kv(KvRequest::Set { .. }) => "kv.set",
            Self::Kv(KvRequest::Swap { .. }) => "kv.swap",
            Self::Kv(KvRequest::Remove { .. }) => "kv.remove",
            Self::Kv(KvRequest::Keys { .. }) => "kv.keys",
            Self::Http(_) => "http.send",
        }
    }
}
