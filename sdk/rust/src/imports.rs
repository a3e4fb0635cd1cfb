//! What a plugin can ask of the host. An import that was not granted fails as `Denied`.

use crate::bindings::host::sandgate::plugin as wit;

/// Every tool that the plugin was granted, whatever protocol is behind it.
pub mod tools {
    pub use super::wit::tools::{call, call_all, list_tools};
}

/// The MCP servers that the plugin was granted, by upstream name.
pub mod mcp {
    pub use super::wit::mcp::{call_tool, get_prompt, list_prompts, list_resources, list_tools, read_resource};
}

/// The A2A agents that the plugin was granted, by upstream name.
pub mod a2a {
    pub use super::wit::a2a::{Message, cancel_task, card, get_task, send, start};

    impl Message {
        /// A message that continues the current call's conversation.
        pub fn text(text: impl Into<String>) -> Self {
            Self { content: crate::Content::text(text), task_id: None, context_id: None, extra: None }
        }
    }
}

/// The agent's language model.
pub mod llm {
    pub use super::wit::llm::{Answer, Prompt, ToolRequest, ToolResponse, Turn, complete, run};

    impl Prompt {
        /// A prompt of one turn.
        pub fn text(text: impl Into<String>) -> Self {
            Self { instructions: None, turns: vec![Turn::User(crate::Content::text(text))], options: None }
        }
    }
}

/// The call in progress, and whoever made it.
pub mod task {
    pub use super::wit::task::{Caller, Origin, Question, ask, current_caller, current_origin, emit, progress, sleep};

    impl Question {
        /// A question in words, for an answer in words.
        pub fn text(text: impl Into<String>) -> Self {
            Self { parts: vec![crate::Part::Text(text.into())], schema: None, timeout_millis: None, extra: None }
        }
    }

    /// Asks the caller for a value of this type.
    pub fn ask_for<T: schemars::JsonSchema + serde::de::DeserializeOwned>(text: &str) -> crate::Result<T> {
        ask(&Question { schema: Some(crate::export::schema_of::<T>().to_string()), ..Question::text(text) })?.json()
    }
}

/// The conversation that a call is part of. It is for policies alone.
pub mod conversation {
    pub use super::wit::conversation::{
        EarlierCall, Reach, Source, State, calls, current, current_reach, find_untrusted, words,
    };
}

/// What a plugin has without WASI.
pub mod runtime {
    pub use super::wit::runtime::{Level, log, random_bytes, unix_millis};

    /// The plugin's `config` table.
    pub fn config<T: serde::de::DeserializeOwned>() -> crate::Result<T> {
        let text = super::wit::runtime::config();
        // A fault is found again in a value, because a position in the JSON would mean nothing to whoever wrote the TOML.
        serde_json::from_str(&text)
            .or_else(|_| serde_json::from_str(&text).and_then(serde_json::from_value))
            .map_err(|error| crate::FailureKind::Invalid.because(format!("its config is wrong: {error}")))
    }
}

/// The plugin's own storage: the only thing that outlives a call.
pub mod kv {
    pub use super::wit::kv::{get, keys, remove, set, swap};
}

/// Requests to granted hosts. The host adds the operator's secrets.
pub mod http {
    pub use super::wit::http::{Request, Response, send};

    impl Request {
        /// A request with no headers and no body.
        pub fn new(method: &str, url: impl Into<String>) -> Self {
            Self {
                method: method.into(),
                url: url.into(),
                headers: Vec::new(),
                body: Vec::new(),
                timeout_millis: None,
                extra: None,
            }
        }
    }

    impl Response {
        /// The first header of this name.
        pub fn header(&self, name: &str) -> Option<&str> {
            self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
        }
    }
}
