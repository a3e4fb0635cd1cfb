//! What the operator lets a plugin do.

use std::{path::PathBuf, sync::Arc};

use crate::{Patterns, Web};

/// The grants that [`Host`](crate::Host) enforces. The default grants nothing.
#[derive(Clone, Default)]
pub struct Grants {
    /// The tools that it may call.
    pub tools: Patterns,
    /// Whether it may call only those that its caller could, as befits code that the caller wrote.
    pub within_caller: bool,
    /// The upstreams that it may reach by the `mcp` and `a2a` interfaces.
    pub upstreams: Vec<String>,
    /// Its use of models.
    pub llm: Option<LlmGrant>,
    /// Whether it has storage.
    pub kv: bool,
    /// Its way to the web, which knows the granted origins.
    pub web: Option<Arc<dyn Web>>,
    /// Whether the operator's secrets go with its requests, so that what comes back is not public.
    pub has_secrets: bool,
    /// Whether it sees any folder. The sandbox enforces this, and the next.
    pub reads_files: bool,
    /// Whether it may change one.
    pub writes_files: bool,
}

/// A plugin's use of models.
#[derive(Clone, Debug, Default)]
pub struct LlmGrant {
    /// The models that it may name; the first is its default. With none, it has the agent's.
    pub models: Vec<String>,
    /// The most tokens that one turn may write.
    pub max_tokens: Option<u32>,
}

/// A folder that a plugin sees through WASI.
#[derive(Clone, Debug)]
pub struct Folder {
    /// The name that the guest knows it by.
    pub name: String,
    /// Where it is.
    pub path: PathBuf,
    /// Whether the guest may change it.
    pub writable: bool,
}
