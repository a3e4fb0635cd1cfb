//! The tables of callers and their rights.

use std::num::NonZeroU32;

use super::Strings;
use crate::config::values::Texts;

tables! {
    /// A caller. It has its own rights and those of its roles.
    Caller {
        /// Sent as `Authorization: Bearer` or `X-API-Key`. A list has the old and the new one while it is rotated.
        key: Texts,
        /// The key's SHA-256 in hex, in place of the key.
        key_sha256: Option<Texts>,
        /// The `sub` of its tokens, in place of a key.
        subject: Option<String>,
        /// For `{caller.secrets.NAME}` in an upstream's settings.
        secrets: Strings,
        /// Patterns of the agent ids that it may claim, beside its own name.
        agent_ids: Vec<String>,
        roles: Vec<String>,
        tools: Option<Vec<String>>,
        agents: Option<Vec<String>>,
        approve: Vec<String>,
        admin: bool,
        /// At all replicas together.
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
        /// Patterns of the agents that it may use.
        agents: Option<Vec<String>>,
        /// The tools whose held calls it may decide.
        approve: Vec<String>,
        admin: bool,
        /// At all replicas together.
        requests_per_minute: Option<NonZeroU32>,
        /// Tasks that neither wait for a person nor have ended.
        concurrent_tasks: Option<u32>,
        /// Models' tokens, in a UTC day.
        tokens_per_day: Option<u64>,
    }

    /// The issuer whose tokens are taken.
    Jwt {
        issuer: String,
        /// Beside the gateway's own URL, what a token may be for.
        audience: Texts,
        /// What clients are told to ask the issuer for.
        scopes: Vec<String>,
        /// The console's client there. With none, it registers itself.
        client_id: Option<String>,
        client_secret: Option<String>,
        /// By default it comes from the issuer's metadata.
        jwks_url: Option<String>,
        /// The claim with the caller's roles; a path may have dots.
        roles_claim: String = "roles".into(),
    }
}
