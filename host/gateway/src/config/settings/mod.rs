//! The keys of `sandgate.toml`. Their doc comments become the JSON Schema's descriptions.
//!
//! These types hold secrets, so none has `Debug`.

use std::{
    collections::BTreeMap,
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
};

use sandgate_core::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Short, Size, Span};

pub(crate) type Strings = BTreeMap<String, String>;

/// Declares tables whose keys are all optional, each with its default unless that is its type's.
macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $key:ident: $kind:ty $(= $default:expr)?,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, expecting = "a table")]
        pub(crate) struct $name { $($(#[$about])* pub(crate) $key: $kind,)* }

        #[allow(clippy::derivable_impls, reason = "only for some tables")]
        impl Default for $name {
            fn default() -> Self {
                Self { $($key: tables!(@default $($default)?),)* }
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

tables! {
    /// Sandgate's configuration.
    Settings {
        /// The address to serve on. Any but loopback needs `callers` or `allow_anonymous`.
        listen: String = "127.0.0.1:8080".into(),
        /// The URL on the card. By default it comes from the request.
        public_url: Option<String>,
        /// Serves peers that send no key.
        allow_anonymous: bool,
        /// `sqlite:PATH`, `postgres://…` or `memory`.
        store: String = "sqlite:sandgate.db".into(),
        /// Public keys of cosign, as files. With any, only components signed by one load.
        trusted_keys: Vec<PathBuf>,
        /// Serves HTTPS.
        tls: Option<Tls>,
        connections: Connections,
        jwt: Option<Jwt>,
        log: Log,
        audit: Audit,
        tasks: Tasks,
        push: Push,
        sandbox: Sandbox,
        approvals: Approvals,
        /// The agent at `/`.
        agent: Agent,
        /// Further agents, each at `/a2a/NAME`.
        agents: BTreeMap<String, Agent>,
        providers: BTreeMap<String, Provider>,
        upstreams: BTreeMap<String, Upstream>,
        reverse_mcp: Option<ReverseListener>,
        plugins: BTreeMap<String, Plugin>,
        /// In the order that they run.
        policies: Vec<Plugin>,
        /// The operator's word over hints, by a pattern of tool ids.
        tools: BTreeMap<String, Hints>,
        callers: BTreeMap<String, Caller>,
        roles: BTreeMap<String, Role>,
    }

    /// Where the log goes.
    Log {
        /// `stderr`, `stdout`, `off`, or a file to append to.
        file: String = "stderr".into(),
        level: Option<Level>,
        format: Format = Format::Text,
    }

    /// The record of each call and decision.
    Audit {
        /// A file to append lines of JSON to.
        file: Option<PathBuf>,
    }

    /// Limits on peers' connections.
    Connections {
        /// Further ones wait to be accepted.
        max: NonZeroU32 = NonZeroU32::new(20_000).unwrap_or(NonZeroU32::MAX),
        /// One that is idle or stalled for this long is closed.
        idle: Span = Span::seconds(60),
    }

    /// The issuer whose tokens are taken.
    Jwt {
        issuer: String,
        audience: String,
        /// By default it comes from the issuer's metadata.
        jwks_url: Option<String>,
        /// The claim with the caller's roles; a path may have dots.
        roles_claim: String = "roles".into(),
    }

    /// How tasks are run and kept.
    Tasks {
        /// Ended tasks and conversations' turns are deleted at this age. By default they are kept.
        retention: Option<Span>,
        /// A replica that is silent for this long loses its tasks.
        lease: Span = Span::seconds(10),
        /// How long running tasks have to end when the gateway stops.
        drain: Span = Span::seconds(10),
        /// A message that is sent twice counts once.
        deduplicate: bool = true,
    }

    /// A2A push notifications.
    Push {
        enabled: bool = true,
        /// Origins that may be private.
        allow: Vec<String>,
        /// Lets a peer name any private address.
        private_network: bool,
    }

    /// What all plugins share.
    Sandbox {
        /// Plugin calls that run at once.
        instances: u16 = 128,
        /// Where compiled and downloaded components are kept.
        cache: Option<PathBuf>,
    }

    /// How held calls are decided.
    Approvals {
        timeout: Span = Span::seconds(7 * 24 * 3600),
        /// Lets a named caller approve its own call.
        allow_self: bool,
        /// A URL that is told of each held call.
        webhook: Option<String>,
    }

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
        /// Earlier turns that the model sees.
        history_window: u32 = 40,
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
        /// Ollama's `num_ctx`.
        context_length: u32 = 8192,
        /// For one model turn.
        timeout: Span = Span::seconds(300),
    }

    /// A service behind the gateway, at one or more addresses.
    Upstream {
        /// An MCP server over stdio.
        command: Option<String>,
        args: Vec<String>,
        env: Strings,
        cwd: Option<PathBuf>,
        /// An MCP server's URL.
        mcp: Option<String>,
        transport: Transport = Transport::Auto,
        /// The revision of MCP to speak, such as 2026-07-28. By default it is found out.
        mcp_version: Option<String>,
        sampling: Sampling = Sampling::Off,
        roots: Roots = Roots::Folders(Vec::new()),
        oauth: Option<UpstreamOAuth>,
        reverse: Option<Reverse>,
        /// An A2A agent's base URL, card URL or RPC URL.
        a2a: Option<String>,
        binding: Binding = Binding::Auto,
        /// What maps the agent to tools: a source, or a plugin's table.
        translator: Short<String, Box<Plugin>> = Short::Value("builtin:skills".into()),
        /// Added to each A2A message.
        metadata: Strings,
        /// Streams from an A2A agent whose card allows it.
        streaming: bool = true,
        /// The URL or path of an OpenAPI description, or `builtin:opendirect`.
        openapi: Option<String>,
        /// Where the REST API is.
        base_url: Option<String>,
        default_protocol: Option<Protocol>,
        headers: Strings,
        /// The caller whose secrets list the tools. By default it is the first that has them.
        list_as: Option<String>,
        /// Put before each tool's name; `NAME__` by default.
        prefix: Option<String>,
        /// For one call.
        timeout: Span = Span::seconds(60),
        /// MCP connections made for single callers.
        max_connections: u16 = 32,
        idle_timeout: Span = Span::seconds(600),
        notifications: Vec<Notification>,
    }

    /// How an MCP upstream's tokens are got.
    UpstreamOAuth {
        /// By default, client credentials if there is a secret, and otherwise the code flow.
        grant: Option<Grant>,
        /// With none, the client registers itself.
        client_id: Option<String>,
        client_secret: Option<String>,
        scope: Option<String>,
        /// A document that describes the client, and stands for its id.
        client_metadata_url: Option<String>,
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

    /// A listener for MCP servers that dial in.
    ReverseListener {
        listen: String,
        tls: Option<Tls>,
    }

    /// PEM files.
    Tls {
        cert: PathBuf,
        key: PathBuf,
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

    /// OAuth client credentials.
    OAuth {
        token_url: String,
        client_id: String,
        client_secret: String,
        scope: Option<String>,
    }

    /// Hints that override an upstream's.
    Hints {
        read_only: Option<bool>,
        idempotent: Option<bool>,
    }

    /// A caller. It has its own rights and those of its roles.
    Caller {
        /// Sent as `Authorization: Bearer` or `X-API-Key`.
        key: String,
        /// The key's SHA-256 in hex, in place of the key.
        key_sha256: Option<String>,
        /// The `sub` of its tokens, in place of a key.
        subject: Option<String>,
        /// For `{caller.secrets.NAME}` in an upstream's settings.
        secrets: Strings,
        roles: Vec<String>,
        tools: Option<Vec<String>>,
        approve: Vec<String>,
        admin: bool,
        /// On each replica.
        requests_per_minute: Option<NonZeroU32>,
        /// Tasks that neither wait for a person nor have ended.
        concurrent_tasks: Option<u32>,
        /// Models' tokens, in a UTC day.
        tokens_per_day: Option<u64>,
    }

    /// Rights that callers share.
    Role {
        /// Bounds direct calls, and what the model may call.
        tools: Option<Vec<String>>,
        /// The tools whose held calls it may decide.
        approve: Vec<String>,
        admin: bool,
        /// On each replica.
        requests_per_minute: Option<NonZeroU32>,
        /// Tasks that neither wait for a person nor have ended.
        concurrent_tasks: Option<u32>,
        /// Models' tokens, in a UTC day.
        tokens_per_day: Option<u64>,
    }
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$named:meta])* $case:ident),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        pub(crate) enum $name { $($(#[$named])* $case),* }
    )*};
}

choices! {
    /// How much is logged.
    Level { Error, Warn, Info, Debug }
    /// Lines for people, or of JSON.
    Format { Text, Json }
    /// Who takes an MCP upstream's requests for a model's turn.
    Sampling { Off, Model, Caller }
    /// An OAuth grant.
    Grant { Code, #[serde(rename = "client_credentials")] ClientCredentials }
    /// How A2A travels.
    Binding { Auto, JsonRpc, #[serde(rename = "http+json")] Rest, Grpc }
    /// A provider's wire format.
    Api { Ollama, OpenAi, Anthropic, Google, Mock }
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
