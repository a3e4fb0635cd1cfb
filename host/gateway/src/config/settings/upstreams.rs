//! The tables of upstreams and their tools.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{OAuth, Plugin, Strings};
use crate::config::values::{Short, Span};

tables! {
    /// A service behind the gateway, at one or more addresses.
    Upstream {
        /// An MCP server over stdio.
        command: Option<String>,
        args: Vec<String>,
        env: Strings,
        /// A file of further variables, in the form of a `.env`.
        env_file: Option<PathBuf>,
        cwd: Option<PathBuf>,
        /// All that the program may reach. Without it, that is all but the gateway.
        allow: Option<ProgramAllow>,
        /// With `false`, the program may reach the gateway too.
        confine: bool = true,
        /// Withholds a new or changed tool until it is accepted.
        lock: bool,
        /// An MCP server's URL.
        mcp: Option<String>,
        transport: Transport = Transport::Auto,
        /// The revision of MCP to speak, such as 2026-07-28. By default it is found out.
        mcp_version: Option<String>,
        sampling: Sampling = Sampling::Off,
        roots: Roots = Roots::Folders(Vec::new()),
        oauth: Option<OAuth>,
        reverse: Option<Reverse>,
        /// An A2A agent's base URL, card URL or RPC URL.
        a2a: Option<String>,
        binding: Binding = Binding::Auto,
        /// What maps the agent to tools: a source, or a plugin's table.
        translator: Short<String, Box<Plugin>> = Short::Value("builtin:skills".into()),
        /// Added to each A2A message.
        metadata: Strings,
        /// The A2A extensions that each request names.
        extensions: Vec<String>,
        /// Streams from an A2A agent whose card allows it.
        streaming: bool = true,
        /// The URL or path of an OpenAPI description, or `builtin:opendirect`.
        openapi: Option<String>,
        /// Where the REST API is.
        base_url: Option<String>,
        /// The key or token that the description's security scheme takes, or one for each scheme by its name.
        secret: Option<Short<String, Strings>>,
        /// Patterns for the operations to offer, by name or by tag. By default all are.
        operations: Vec<String>,
        /// Private origins that a download may be redirected to.
        downloads: Vec<String>,
        default_protocol: Option<Protocol>,
        headers: Strings,
        /// The caller whose secrets or account list the tools. By default it is the first that has them.
        list_as: Option<String>,
        /// Put before each tool's name; `NAME__` by default.
        prefix: Option<String>,
        /// For one call, counted from its last progress.
        timeout: Span = Span::seconds(60),
        /// For one call in all, however it progresses.
        max_timeout: Span = Span::seconds(600),
        /// To start and list its tools. By default it depends on the address.
        start_timeout: Option<Span>,
        /// How often it is probed, unless calls show that it works.
        probe_interval: Span = Span::seconds(5),
        /// How often its tools are listed again.
        list_interval: Span = Span::seconds(300),
        /// MCP connections made for single callers. With each person's own OAuth tokens, it is 1,024 by default.
        #[schemars(extend("default" = 32))]
        max_connections: Option<u16>,
        idle_timeout: Span = Span::seconds(600),
        notifications: Vec<Notification>,
    }

    /// What a server's program is granted.
    ProgramAllow {
        /// Folders.
        read: Vec<String>,
        /// Folders.
        write: Vec<String>,
        /// Origins.
        http: Vec<String>,
        /// Lets granted names resolve to private addresses.
        private_network: bool,
    }

    /// An MCP server that dials in by WebSocket.
    Reverse {
        token: Option<String>,
    }

    /// What the model should do on an MCP notification.
    Notification {
        method: String,
        instructions: Vec<String>,
    }

    /// Hints that override an upstream's.
    Hints {
        read_only: Option<bool>,
        idempotent: Option<bool>,
        /// With `false`, arguments are not checked against the tool's schema.
        check_arguments: Option<bool>,
        /// Whether a stranger may have written their results. By default, those of an upstream or of the network.
        untrusted: Option<bool>,
        /// Whether their results should not leave. By default, those of an upstream.
        private: Option<bool>,
        /// Whether they send their arguments out even if they only read, as a fetch does.
        outward: Option<bool>,
        /// The arguments that say where their effects go. A dot leads into an object.
        destinations: Option<Vec<String>>,
    }
}

choices! {
    /// Who takes an MCP upstream's requests for a model's turn.
    Sampling { Off, Model, Caller }
    /// How A2A travels.
    Binding { Auto, JsonRpc, #[serde(rename = "http+json")] Rest, Grpc }
    /// Streamable HTTP, HTTP+SSE, or the first that works.
    Transport { Auto, Http, Sse }
    /// A way to reach an upstream.
    Protocol { Mcp, Rest, A2a }
}

/// What an MCP upstream is told of roots: these folders, or with "caller", those of the client that calls.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a list of folders, or \"caller\"")]
pub(crate) enum Roots {
    Folders(Vec<PathBuf>),
    Word(String),
}
