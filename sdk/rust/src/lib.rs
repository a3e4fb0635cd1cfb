//! Write Sandgate skills, policies and translators in Rust.
//!
//! ```ignore
//! use sandgate_sdk::{skill, tool};
//!
//! /// Counts the words in a text.
//! #[tool(read_only)]
//! fn count_words(text: &str) -> usize {
//!     text.split_whitespace().count()
//! }
//!
//! skill!(count_words);
//! ```
//!
//! Each module is one interface of the WIT package `sandgate:plugin`, with a few conveniences on top.

#[cfg(feature = "arena")]
mod arena;
mod bindings;
mod export;
mod imports;
mod numbers;
mod values;

pub use bindings::{
    host::sandgate::plugin::types::{
        Content, Failure, FailureKind, File, FileSource, Part, Reply, TaskState, Tool, ToolCall,
    },
    policy::exports::sandgate::plugin::policy::{Changes, Entry, Review, Verdict},
    translator::exports::sandgate::plugin::translator::Agent,
};
pub use imports::{a2a, conversation, http, kv, llm, mcp, runtime, task, tools};
pub use sandgate_sdk_macros::tool;
pub use schemars;
pub use serde;
pub use serde_json::{self, Value, json};

/// A result whose error is a [`Failure`].
pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[doc(hidden)]
pub mod __private {
    pub use crate::{
        bindings::{policy, skill, translator},
        export::*,
    };
}
