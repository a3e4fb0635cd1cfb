//! Language models.

use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Content, Object, Outcome, Result, Tool, Usage};

/// The configured providers.
#[async_trait]
pub trait Models: Send + Sync {
    /// One turn of `model`, written `provider:model`. The text is passed to `on_text` as it comes.
    async fn complete(
        &self,
        model: &str,
        prompt: &Prompt,
        tools: &[Tool],
        on_text: &(dyn for<'a> Fn(&'a str) + Send + Sync),
        meter: &TokenMeter,
    ) -> Result<Answer>;

    /// Whether the provider of `model` is there, at no cost. If `in_doubt`, it must also answer, and take the key.
    async fn probe(&self, model: &str, in_doubt: bool) -> Result<()>;

    /// How many tokens a prompt for `model` may have, so that there is room for its answer.
    fn prompt_budget(&self, model: &str, options: &ModelOptions) -> Result<usize>;
}

/// The tokens that a turn has cost so far, which can be read also when it fails or is dropped.
///
/// Providers give their count only at the end of an answer. Until then, a try is estimated from its bytes.
#[derive(Default)]
pub struct TokenMeter {
    counted: AtomicU64,
    uncounted_bytes: AtomicU64,
}

impl TokenMeter {
    /// The usual ratio for English and for code.
    pub const BYTES_PER_TOKEN: usize = 4;

    /// Notes text that the model reads or has written.
    pub fn add_bytes(&self, bytes: usize) {
        self.uncounted_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// Ends a try, with what it is known to have cost. With none, the estimate stands.
    pub fn settle(&self, tokens: Option<u64>) {
        let total = tokens.map_or(self.tokens(), |tokens| self.counted.load(Ordering::Relaxed).saturating_add(tokens));
        self.counted.store(total, Ordering::Relaxed);
        self.uncounted_bytes.store(0, Ordering::Relaxed);
    }

    /// The cost of all tries.
    pub fn tokens(&self) -> u64 {
        let estimate = self.uncounted_bytes.load(Ordering::Relaxed).div_ceil(Self::BYTES_PER_TOKEN as u64);
        self.counted.load(Ordering::Relaxed).saturating_add(estimate)
    }
}

/// What a model is asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// The system prompt.
    pub instructions: Option<String>,
    /// The conversation so far.
    pub turns: Vec<Turn>,
    /// How to answer.
    pub options: ModelOptions,
    /// How many of the turns the next message's prompt will repeat, if not all. A cache is worth having up to there.
    #[serde(skip)]
    pub lasting_turns: Option<usize>,
}

/// How a model should answer. What is not set here comes from the provider's config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelOptions {
    /// Another model than the agent's.
    pub model: Option<String>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The most tokens to write.
    pub max_tokens: Option<u32>,
    /// JSON Schema that the answer must follow.
    pub response_schema: Option<Value>,
}

/// One turn of a conversation. Its serialized form is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    /// The caller spoke.
    User(Content),
    /// The model spoke.
    Assistant(Answer),
    /// A tool answered.
    Tool(ToolResponse),
}

/// What a model said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Its text.
    pub text: String,
    /// The tools that it wants run.
    pub tool_requests: Vec<ToolRequest>,
    /// `usage`, `stopReason`, and what the provider wants back in the next turn.
    pub extra: Object,
    /// Whether the model was stopped by a limit before it had finished.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut_off: bool,
    /// The files in the caller's last turn that the model did not get, each with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    /// What was changed in this turn's request because the provider had refused it, for the operator.
    #[serde(skip)]
    pub concessions: Vec<String>,
}

impl Answer {
    /// One that is only this text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The provider's word for why it ended.
    pub fn stop_reason(&self) -> Option<&str> {
        self.extra.get("stopReason")?.as_str()
    }

    /// The tokens that it took, as far as the provider said.
    pub fn usage(&self) -> Usage {
        let count = |key| self.extra.get("usage").and_then(|usage| usage[key].as_u64()).unwrap_or_default();
        Usage { input: count("input"), output: count("output"), cached: count("cached") }
    }
}

/// A model's wish to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolRequest {
    /// Unique within the conversation.
    pub id: String,
    /// The tool.
    pub name: String,
    /// An object, or the model's raw text if that was no valid JSON.
    pub arguments: Value,
    /// What the provider wants back with it.
    pub extra: Object,
}

/// The outcome of a [`ToolRequest`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResponse {
    /// The request's id.
    pub id: String,
    /// How it ended.
    pub outcome: Outcome,
}
