//! A provider's settings, and what holds where it has none.

use std::time::Duration;

use sandgate_core::{FailureKind, Object, Result};
use sandgate_net::Headers;

use crate::Address;

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    /// Ollama's `/api/chat`.
    Ollama,
    /// OpenAI's Chat Completions, which most other servers speak too.
    OpenAi,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Anthropic,
    /// Google's Gemini API.
    Google,
    /// CleverChatty's test model, which needs no server.
    Mock,
}

impl Api {
    /// The key that its reasoning is stored under.
    pub(crate) fn stored_name(self) -> &'static str {
        match self {
            Self::Ollama => "Ollama",
            Self::OpenAi => "OpenAi",
            Self::Responses => "Responses",
            Self::Anthropic => "Anthropic",
            Self::Google => "Google",
            Self::Mock => "Mock",
        }
    }
}

/// One provider. It holds a key, so it has no `Debug`.
#[derive(Clone)]
pub struct Provider {
    /// Its wire format.
    pub api: Api,
    /// Where it is.
    pub address: Address,
    /// Its key.
    pub api_key: Option<String>,
    /// Where its key is set, if it is known to need one.
    pub key_source: Option<String>,
    /// Sent with each request, in place of any of the same name.
    pub headers: Headers,
    /// Merged into each request's body.
    pub extra_body: Object,
    /// The default sampling temperature.
    pub temperature: Option<f64>,
    /// The default limit on a turn's tokens.
    pub max_tokens: Option<u32>,
    /// How hard its models think, in its own word.
    pub reasoning_effort: Option<String>,
    /// The tokens that its models can hold, prompt and answer together.
    pub context_length: Option<u32>,
    /// How long one turn may take.
    pub timeout: Duration,
}

impl Provider {
    /// The fields of a request that [`Provider::extra_body`] may not have, because the conversation depends on them.
    pub const OWN_FIELDS: [&str; 5] = ["stream", "messages", "input", "contents", "tools"];

    pub(crate) fn require_key(&self) -> Result<()> {
        match (&self.api_key, &self.key_source) {
            (None, Some(source)) => Err(FailureKind::Unavailable.because(format!("it has no API key; set {source}"))),
            _ => Ok(()),
        }
    }

    pub(crate) fn context_length(&self) -> u32 {
        self.context_length.unwrap_or(match self.api {
            Api::Ollama => 8192,
            // By these APIs, Ollama cannot be told a length, and silently cuts a prompt to its own.
            _ if self.address.has_ollamas_port() => 4096,
            Api::Anthropic => 200_000,
            Api::Google => 1_000_000,
            Api::OpenAi | Api::Responses | Api::Mock => 128_000,
        })
    }

    /// Whether it is Ollama, by whichever of its APIs.
    pub(crate) fn is_ollama(&self) -> bool {
        self.api == Api::Ollama || self.address.has_ollamas_port()
    }

    /// The tokens that are set aside for an answer, where `max_tokens` is not set.
    pub(crate) fn usual_answer(&self) -> u32 {
        (self.context_length() / 4).min(32_000)
    }
}
