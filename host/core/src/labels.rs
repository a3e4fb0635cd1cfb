//! What a conversation has read: a stranger's text, private data, or both.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ConversationId, ToolId, abridge};

/// A conversation's labels, each with what first brought it. This form is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    /// It has read text that a stranger may have written.
    pub untrusted: Option<LabelSource>,
    /// It has read data that should not leave.
    pub private: Option<LabelSource>,
}

/// Which of the labels something has. This form is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are those of `Labels`")]
pub struct LabelSet {
    pub untrusted: bool,
    pub private: bool,
}

/// What brought a label. This form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelSource {
    /// For people.
    pub description: String,
    /// None if no call did.
    pub call: Option<EarlierCall>,
    /// When.
    pub at: DateTime<Utc>,
}

/// A call that a conversation has made. This form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlierCall {
    /// The tool.
    pub tool: ToolId,
    /// Their JSON, unless it is long or no longer kept.
    pub arguments: Option<String>,
}

/// What a call to a tool can do. This form is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// Whether it may change something.
    pub has_effect: bool,
    /// Whether it sends its arguments out, even if it only reads.
    pub outward: bool,
    /// The arguments that say where its effect goes.
    pub destinations: Vec<String>,
}

/// What the store keeps labels for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    /// An A2A context, or an MCP session that is kept apart.
    Conversation(ConversationId),
    /// A named caller's MCP and REST calls. Its client may reconnect with its memory intact.
    Caller(String),
    /// An agent's memory that is kept outside the store.
    Memory {
        /// The upstream or the plugin.
        source: String,
        /// The [key](crate::Audience::key) of those who share it.
        audience: String,
    },
}

/// Who sends a message or makes a call. This form is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sender {
    /// The caller, in their own words.
    #[default]
    Person,
    /// A program with a model of its own, which remembers what the gateway has given it.
    Client {
        /// Its MCP session.
        session: Option<String>,
    },
}

impl Labels {
    /// These labels, all from one source.
    pub fn of(set: LabelSet, source: LabelSource) -> Self {
        Self { untrusted: set.untrusted.then(|| source.clone()), private: set.private.then_some(source) }
    }

    /// Which it has.
    pub fn set(&self) -> LabelSet {
        LabelSet { untrusted: self.untrusted.is_some(), private: self.private.is_some() }
    }

    /// The same, with only the tool of each call.
    #[must_use]
    pub fn without_arguments(self) -> Self {
        let strip = |source: LabelSource| match source.call {
            Some(call) => LabelSource { at: source.at, ..EarlierCall { arguments: None, ..call }.into() },
            None => source,
        };
        Self { untrusted: self.untrusted.map(strip), private: self.private.map(strip) }
    }

    /// Adds those that it lacks.
    pub fn raise(&mut self, more: Self) {
        self.untrusted = self.untrusted.take().or(more.untrusted);
        self.private = self.private.take().or(more.private);
    }
}

impl LabelSet {
    /// Neither.
    pub const NONE: Self = Self { untrusted: false, private: false };
    /// That of the network.
    pub const UNTRUSTED: Self = Self { untrusted: true, private: false };
    /// That of an upstream.
    pub const BOTH: Self = Self { untrusted: true, private: true };

    /// Whether it has neither.
    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    /// Those of either.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self { untrusted: self.untrusted || other.untrusted, private: self.private || other.private }
    }

    /// Whether it has all of the other's.
    pub fn covers(self, other: Self) -> bool {
        self.union(other) == self
    }
}

impl LabelSource {
    /// One that is no call, such as `an attachment`.
    pub fn other(description: impl Into<String>) -> Self {
        Self { description: description.into(), call: None, at: Utc::now() }
    }
}

impl From<EarlierCall> for LabelSource {
    fn from(call: EarlierCall) -> Self {
        let description = abridge(&format!("{} {}", call.tool, call.arguments.as_deref().unwrap_or_default()), 250);
        Self { call: Some(call), ..Self::other(description) }
    }
}

impl EarlierCall {
    /// A call with these arguments, if they have at most 2 KiB.
    pub fn new(tool: ToolId, arguments: Option<&Value>) -> Self {
        let json = |arguments| {
            let mut room = std::io::Cursor::new([0; 2048]);
            serde_json::to_writer(&mut room, arguments).ok()?;
            String::from_utf8(room.get_ref()[..room.position() as usize].into()).ok()
        };
        Self { tool, arguments: arguments.and_then(json) }
    }
}
