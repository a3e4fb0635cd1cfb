//! The keys of `sandgate.toml`. Their doc comments become the JSON Schema's descriptions.
//!
//! These types hold secrets, so none has `Debug`.

#[macro_use]
mod macros;

mod agents;
mod callers;
mod oauth;
mod plugins;
mod server;
mod upstreams;

use std::{collections::BTreeMap, path::PathBuf};

pub(crate) use self::{agents::*, callers::*, oauth::*, plugins::*, server::*, upstreams::*};

pub(crate) type Strings = BTreeMap<String, String>;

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
        cors: Cors,
        jwt: Option<Jwt>,
        log: Log,
        audit: Audit,
        usage: Usage,
        tasks: Tasks,
        push: Push,
        sandbox: Sandbox,
        approvals: Approvals,
        labels: Labels,
        /// The agent at `/`.
        agent: Agent,
        /// Further agents, each at `/a2a/NAME` and `/mcp/NAME`.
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
}

impl Settings {
    /// The further agents, and the main one.
    pub(crate) fn all_agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values().chain([&self.agent])
    }

    /// The id of the agent at `/`.
    pub(crate) fn main_id(&self) -> &str {
        self.agent.id.as_deref().unwrap_or("sandgate")
    }

    /// A warning for each caller that has no tools only because other callers' roles list some.
    pub(crate) fn callers_with_no_tools(&self) -> Vec<String> {
        let lists_tools = |role: &str| self.roles.get(role).is_some_and(|role| role.tools.is_some() || role.admin);
        if !self.roles.iter().any(|(name, role)| name != "anonymous" && role.tools.is_some()) {
            return Vec::new();
        }
        // A token may bring roles, and an approver needs no tools.
        let has_none = |own: &Caller| {
            let approves = !own.approve.is_empty()
                || own.roles.iter().filter_map(|role| self.roles.get(role)).any(|role| !role.approve.is_empty());
            own.tools.is_none()
                && !own.admin
                && own.subject.is_none()
                && !approves
                && !own.roles.iter().any(|role| lists_tools(role))
        };
        let named = self.callers.iter().filter(|(_, own)| has_none(own)).map(|(name, _)| format!("callers.{name}"));
        let anonymous = (self.allow_anonymous && !lists_tools("anonymous")).then(|| "roles.anonymous".into());
        let warning = |table: String| {
            format!(
                "[{table}] may use no tool, since a role has `tools` and it lists none; add `tools = [\"*\"]` for all, or `tools = []`"
            )
        };
        named.chain(anonymous).map(warning).collect()
    }

    /// Every `oauth` table, of upstreams and of components.
    pub(crate) fn all_oauth(&self) -> impl Iterator<Item = &OAuth> {
        let translators = self.upstreams.values().filter_map(|upstream| match &upstream.translator {
            super::Short::Table(plugin) => Some(&**plugin),
            super::Short::Value(_) => None,
        });
        let components = self.plugins.values().chain(&self.policies).chain(translators);
        let secrets = components.flat_map(|plugin| plugin.secrets.values());
        self.upstreams.values().flat_map(|upstream| &upstream.oauth).chain(secrets.flat_map(|secrets| &secrets.oauth))
    }
}
