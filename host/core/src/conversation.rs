//! Conversations: what an A2A context and an MCP session both are.

use serde::{Deserialize, Serialize};

/// The conversation that a piece of work is part of, by its id. This form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conversation {
    /// An A2A context or an MCP session. The store has its history, and its links to upstream agents.
    Stored(String),
    /// That of a call which is in neither. It ends with the call.
    Transient(String),
}

impl Conversation {
    /// The stored one of this id, or with none a new, transient one.
    pub fn of(id: Option<String>) -> Self {
        id.map_or_else(|| Self::Transient(crate::new_id()), Self::Stored)
    }
}

/// A stored conversation. Two callers who choose the same id get one each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConversationId {
    /// The agent that it is with.
    pub agent: String,
    /// The caller that it belongs to.
    pub owner: String,
    /// The id of the context or the session.
    pub id: String,
}

/// One tool of an upstream agent, as one conversation uses it.
#[derive(Clone, Copy)]
pub struct LinkId<'a> {
    /// Our conversation.
    pub conversation: &'a ConversationId,
    /// The upstream's name.
    pub upstream: &'a str,
    /// The upstream's own name for the tool.
    pub tool: &'a str,
}

/// Where one of our conversations stands with an upstream agent. This form is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// The agent's context for it, which all of the agent's tools share.
    pub context_id: Option<String>,
    /// The agent's task that waits for an answer. Only a call to the tool that began it gives that.
    pub task_id: Option<String>,
}
