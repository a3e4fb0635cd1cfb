//! The tables of components and their grants.

use std::{collections::BTreeMap, path::PathBuf};

use sandgate_core::Object;

use super::{OAuth, Strings};
use crate::config::values::{Short, Size, Span};

tables! {
    /// What all plugins share.
    Sandbox {
        /// Plugin calls that run at once.
        instances: u16 = 128,
        /// Where compiled and downloaded components are kept.
        cache: Option<PathBuf>,
    }

    /// A component: a plugin, a policy or a translator.
    Plugin {
        /// A path, `https://…`, `oci://…` or `builtin:NAME`.
        source: String,
        /// Any other content is refused.
        sha256: Option<String>,
        /// What the component reads with `runtime.config`.
        config: Object,
        /// For a plugin: put before each tool's name; `NAME__` by default.
        prefix: Option<String>,
        /// For a policy: the tools that it sees; all by default.
        tools: Option<Vec<String>>,
        /// For a policy: its name in messages and for its storage.
        name: Option<String>,
        limits: Limits,
        allow: Allow,
        /// What the host adds to requests, by exact origin.
        secrets: BTreeMap<String, Secrets>,
    }

    /// What one call may use.
    Limits {
        memory: Option<Size>,
        cpu: Option<Span>,
        time: Option<Span>,
        output: Option<Size>,
        /// Tool, model and HTTP calls.
        calls: Option<usize>,
    }

    /// What a component is granted.
    Allow {
        /// Patterns of the tools that it may call.
        tools: Vec<String>,
        /// Upstreams for the `mcp` and `a2a` interfaces.
        upstreams: Vec<String>,
        llm: Short<bool, Llm>,
        kv: bool,
        /// Folders.
        read: Vec<String>,
        /// Folders.
        write: Vec<String>,
        env: Strings,
        /// Origins.
        http: Vec<String>,
        /// Lets granted names resolve to private addresses.
        private_network: bool,
    }

    /// A component's use of models.
    Llm {
        /// The first is its default. With none, it has the agent's.
        models: Vec<String>,
        max_tokens: Option<u32>,
    }

    /// Secrets for one origin.
    Secrets {
        headers: Strings,
        query: Strings,
        oauth: Option<OAuth>,
    }
}
