//! Operator's text that depends on who is calling.

use crate::{AgentId, Caller};

const CLIENT_AGENT_ID: &str = "{CLIENT_AGENT_ID}";

/// Text that may hold `{CLIENT_AGENT_ID}`. It may also hold a secret, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Template(String);

impl Template {
    /// Wraps the operator's text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Whether it comes out differently for different callers.
    pub fn is_personal(&self) -> bool {
        self.0.contains(CLIENT_AGENT_ID)
    }

    /// The text for the caller with this [label](Self::label).
    pub fn fill(&self, label: &str) -> String {
        self.0.replace(CLIENT_AGENT_ID, label)
    }

    /// What `{CLIENT_AGENT_ID}` stands for: the id that the caller claims, else its name, else nothing.
    pub fn label(caller: &Caller) -> &str {
        caller.agent_id.as_ref().map(AgentId::as_str).or(caller.name.as_deref()).unwrap_or_default()
    }
}
