//! The tables of agents and their models.

use std::num::NonZeroU16;

use sandgate_core::Object;

use super::Strings;
use crate::config::values::Span;

tables! {
    /// A published agent.
    Agent {
        id: Option<String>,
        name: Option<String>,
        description: Option<String>,
        organization: Option<String>,
        /// `provider:model`.
        model: Option<String>,
        /// Takes a turn that `model` is too busy for, or down.
        fallback_model: Option<String>,
        /// With more tools than this, the model searches for them.
        max_tools: NonZeroU16 = NonZeroU16::new(100).unwrap_or(NonZeroU16::MAX),
        /// The system prompt.
        instructions: Option<String>,
        /// What the model may call.
        tools: Vec<String> = vec!["*".into()],
        /// What peers see as skills and may call directly.
        publish: Vec<String> = vec!["*".into()],
        /// Plain messages go to this tool, with no model.
        chat: Option<String>,
        /// Model turns for one message.
        max_steps: u16 = 20,
        /// The most earlier turns that the model sees.
        history_window: Option<u32>,
        /// The model forgets turns that are older.
        history_timeout: Option<Span>,
        /// Refuses a message with no `agent_id` in its metadata.
        agent_id_required: bool,
        /// Lets peers that are no admins subscribe to upstreams' notifications.
        share_notifications: bool,
        chat_skill: ChatSkill,
        /// The upstream or plugin with `recall` and `remember`.
        memory: Option<String>,
        knowledge: Option<Knowledge>,
    }

    /// How the card shows the skill that takes plain messages.
    ChatSkill {
        name: Option<String>,
        description: Option<String>,
    }

    /// Where the agent looks things up before it answers.
    Knowledge {
        /// The upstream or plugin with `knowledge_search`.
        source: String,
        /// Put before each passage.
        prefix: String = "Context: ".into(),
        /// Instructions for a model turn that rewrites the query.
        rewrite: Option<String>,
    }

    /// A model provider.
    Provider {
        api: Option<Api>,
        base_url: Option<String>,
        api_key: Option<String>,
        temperature: Option<f64>,
        max_tokens: Option<u32>,
        /// The tokens that its models can hold, prompt and answer together.
        context_length: Option<u32>,
        /// How hard its models think, in the provider's own word.
        reasoning_effort: Option<String>,
        /// Sent with each request.
        headers: Strings,
        /// Merged into each request's body.
        extra_body: Object,
        /// For one model turn.
        timeout: Span = Span::seconds(300),
    }
}

choices! {
    /// A provider's wire format.
    Api { Ollama, OpenAi, #[serde(rename = "openai-responses")] Responses, Anthropic, Google, Mock }
}
