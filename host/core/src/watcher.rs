//! The way back from a running call to whoever is waiting for it.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Consent, Content, Effect, Failure, FailureKind, Object, Outcome, Part, Protocol, ToolId};

/// Whoever waits for a call: a task, an MCP request, a terminal.
#[async_trait]
pub trait Watcher: Send + Sync {
    /// Takes news of the call. It must not block.
    fn update(&self, _update: Update) {}

    /// Waits for a person, with the call open. Gives the caller's answer, or the approver's name.
    async fn wait_for(&self, asked: Asked) -> Outcome {
        Err(asked.unanswerable())
    }
}

/// What a call waits for from a person.
#[derive(Clone, Debug)]
pub enum Asked {
    /// Its caller's answer.
    Question(Question),
    /// An approver's agreement.
    Approval(Held),
    /// Its caller's own account upstream.
    Consent(Consent),
}

impl Asked {
    /// How the call fails if nobody can be asked.
    pub fn unanswerable(&self) -> Failure {
        match self {
            Self::Question(question) => FailureKind::Unavailable.because(format!(
                "this caller cannot be asked; make the call in an A2A task. The question: {}",
                question.content.to_text()
            )),
            Self::Approval(call) => FailureKind::InputRequired
                .because(format!("{} needs approval, and nobody can be asked: {}", call.tool, call.summary))
                .with_effect(Effect::No),
            Self::Consent(consent) => FailureKind::InputRequired.because(&consent.advice).with_effect(Effect::No),
        }
    }
}

/// A [`Watcher`] for a call that nobody follows.
pub struct Unwatched;

impl Watcher for Unwatched {}

/// News of a running call.
#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    /// It took a step.
    Progress(Progress),
    /// A chunk of its result.
    Output(Part),
    /// The chunks so far were not the result after all; the next one starts it anew.
    Retract,
    /// It has become a task of its upstream, and so will take long.
    Detached,
    /// Its upstream holds it for an approver.
    Held,
    /// That hold has ended.
    Released,
    /// An MCP upstream's notification, which an MCP client gets as it is.
    Relayed {
        /// Its `method` and `params`.
        notification: Value,
        /// What anyone else is told of it.
        note: Option<String>,
    },
}

/// A step on the way to a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the fields are what their names say")]
pub enum Progress {
    /// A plugin's or an upstream's own words.
    Note { text: String },
    /// The agent consults its memory.
    Recalling,
    /// The agent searches its knowledge source.
    Searching,
    /// A model turn has begun.
    Thinking,
    /// The model calls a tool.
    ToolCall { id: String, tool: String, arguments: Value },
    /// That call has ended.
    ToolResult {
        id: String,
        tool: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
}

/// A question for the caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// The plugin or upstream that asks.
    pub from: String,
    /// The question.
    pub content: Content,
    /// JSON Schema of the answer.
    pub schema: Option<Value>,
    /// How long to wait.
    pub timeout: Option<Duration>,
    /// The upstream's own requests that it stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relayed: Option<Relayed>,
}

/// What an upstream asks, in its adapter's own form. A client of the same protocol gets it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relayed {
    /// Its requests, by name.
    pub requests: Object,
    /// The result that they came in, if the client can come back with the responses by itself.
    pub round: Option<Value>,
}

impl Question {
    /// An answer with `true` under this key in its metadata is a refusal.
    pub const DECLINE: &str = "decline";
}

/// A call that a policy holds, in the final form that one approval covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    /// The tool.
    pub tool: ToolId,
    /// Its arguments, after the last rewrite.
    pub arguments: Value,
    /// The arguments that it was made with, if a policy has changed them. Its caller sees only these.
    pub sent: Option<Value>,
    /// The protocol that was chosen.
    pub protocol: Option<Protocol>,
    /// What the policies say of it.
    pub summary: String,
    /// Who asks, in words.
    #[serde(default)]
    pub caller: String,
}
