//! From a config to running parts. Whatever is wrong with the config is found here, before anything starts.

mod agents;
mod confinement;
mod mcp;
mod patterns;
mod plugins;
mod providers;
mod rest;
mod roles;
mod rules;
mod unusable;
mod upstreams;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use sandgate_agent::{Approvals, Generation, Hints, Setup, Source, TaskSettings};
use sandgate_confine::Confinement;
use sandgate_core::{FailureKind, Patterns, Result, Store};
use sandgate_llm::Providers;
use sandgate_mcp::McpClient;
use sandgate_net::{GuestWeb, OriginPattern, web_url};
use sandgate_sandbox::Sandbox;
use serde_json::{Value, json};
use url::Url;

use crate::{
    Config,
    plugins::{Loader, policy_names},
    storage::Storage,
    webhooks::Webhooks,
};

/// One config, running.
pub(crate) struct Deployment {
    pub(crate) config: Config,
    pub(crate) generation: Arc<Generation>,
    pub(crate) public_url: Option<Url>,
    pub(crate) parts: Vec<Arc<Part>>,
}

/// One upstream, plugin or policy, running.
pub(crate) struct Part {
    pub(crate) name: String,
    pub(crate) source: Arc<Source>,
    /// Its component, or its translator's.
    pub(crate) loader: Option<Arc<Loader>>,
    pub(crate) mcp: Option<Arc<McpClient>>,
    pub(crate) confinement: Option<Arc<Confinement>>,
    /// All that it was made from. A reload keeps the part if this is the same.
    recipe: Value,
}

/// A part that has been checked, and not yet started.
struct Plan {
    name: String,
    settings: Value,
    files: Vec<PathBuf>,
    loader: Option<Arc<Loader>>,
    mcp: Option<Arc<McpClient>>,
    confinement: Option<Arc<Confinement>>,
    start: Box<dyn FnOnce() -> Arc<Source> + Send>,
}

struct Wiring<'a> {
    config: &'a Config,
    sandbox: &'a Arc<Sandbox>,
    store: &'a Arc<dyn Store>,
    providers: &'a Providers,
}

/// When a file last changed, as far as can be seen without reading it.
pub(crate) type Stamp = Option<(SystemTime, u64)>;

pub(crate) fn stamp(file: &std::path::Path) -> Stamp {
    file.metadata().ok().and_then(|about| Some((about.modified().ok()?, about.len())))
}

impl Deployment {
    /// Starts the config's parts, except those for which `kept` has one of the same recipe.
    pub(crate) fn start(
        config: Config,
        sandbox: &Arc<Sandbox>,
        store: &Arc<dyn Store>,
        kept: &[Arc<Part>],
    ) -> Result<Self> {
        let settings = &config.settings;
        let providers = Arc::new(providers::all(&config)?);
        let wiring = Wiring { config: &config, sandbox, store, providers: &providers };
        let (main, others) = wiring.agents()?;
        let (webhooks, tasks) = (Arc::new(wiring.webhooks()?), wiring.tasks()?);
        let public_url = settings.public_url.as_deref().map(|url| wiring.url("public_url", url)).transpose()?;
        let plans = wiring.plans()?;
        patterns::check(&config)?;
        roles::check(&config)?;

        let parts: Vec<_> = plans.into_iter().map(|plan| plan.start_or_keep(kept)).collect();
        let mut hints: Vec<_> = settings.tools.iter().collect();
        // The longer pattern is the more exact, so it has the last word.
        hints.sort_by_key(|(pattern, _)| pattern.len());
        let hint = |(pattern, hints): (&String, &crate::config::settings::Hints)| Hints {
            tools: Patterns::new([pattern]),
            read_only: hints.read_only,
            idempotent: hints.idempotent,
            check_arguments: hints.check_arguments,
        };
        let generation = Generation::start(Setup {
            sources: parts.iter().map(|part| part.source.clone()).collect(),
            hints: hints.into_iter().map(hint).collect(),
            main,
            others,
            models: providers,
            webhooks,
            tasks,
            approvals: Approvals { timeout: settings.approvals.timeout.0, allow_self: settings.approvals.allow_self },
        });
        Ok(Self { config, generation, public_url, parts })
    }
}

/// One upstream's MCP client, with nothing started.
pub(crate) fn mcp_client(config: &Config, store: &Arc<dyn Store>, name: &str) -> Result<Arc<McpClient>> {
    let missing = || FailureKind::Invalid.because(format!("there is no MCP upstream named {name:?}"));
    let settings = config.settings.upstreams.get(name).ok_or_else(missing)?;
    let wiring =
        Wiring { config, sandbox: &crate::gateway::sandbox(config)?, store, providers: &providers::all(config)? };
    wiring
        .mcp(name, settings, &wiring.headers(name, settings)?, wiring.confinement(name, settings)?)?
        .ok_or_else(missing)
}

impl Plan {
    fn start_or_keep(self, kept: &[Arc<Part>]) -> Arc<Part> {
        let stamps: Vec<_> = self.files.iter().map(|file| stamp(file)).collect();
        let Self { name, settings, loader, mcp, confinement, start, .. } = self;
        let recipe = json!([name, settings, stamps, confinement.as_deref().map(Confinement::fixed_at_start)]);
        let Some(part) = kept.iter().find(|part| part.recipe == recipe) else {
            return Arc::new(Part { name, source: start(), loader, mcp, confinement, recipe });
        };
        part.confinement.iter().zip(&confinement).for_each(|(running, newer)| running.follow(newer));
        part.clone()
    }
}

impl Wiring<'_> {
    fn plans(&self) -> Result<Vec<Plan>> {
        let settings = &self.config.settings;
        let names = settings
            .upstreams
            .keys()
            .map(|name| ("upstreams", name))
            .chain(settings.plugins.keys().map(|name| ("plugins", name)));
        for (table, name) in names {
            if name.is_empty() || name.contains(|c: char| c.is_control() || "*?".contains(c)) {
                return Err(self
                    .config
                    .fault(table, format_args!("{name:?} is no name; it may not be empty, or hold * or ?")));
            }
            if table == "plugins" && settings.upstreams.contains_key(name) {
                return Err(self
                    .config
                    .fault(format_args!("plugins.{name}"), "an upstream has the same name; rename one"));
            }
        }
        let upstreams = settings.upstreams.iter().map(|(name, upstream)| self.upstream(name, upstream));
        let plugins = settings.plugins.iter().map(|(name, plugin)| self.skill(name, plugin));
        let policies = policy_names(&settings.policies).into_iter().zip(&settings.policies).enumerate();
        let policies = policies.map(|(place, (name, policy))| self.policy(&name, place, policy));
        upstreams.chain(plugins).chain(policies).collect()
    }

    fn webhooks(&self) -> Result<Webhooks> {
        let (push, approvers) = (&self.config.settings.push, self.config.settings.approvals.webhook.as_deref());
        let private = push
            .allow
            .iter()
            .map(|origin| origin.parse())
            .chain(push.private_network.then_some(Ok(OriginPattern::Any)));
        let private = private.collect::<Result<_>>().map_err(|failure| self.config.fault("push.allow", failure))?;
        Ok(Webhooks {
            guarded: GuestWeb::for_webhooks(private),
            approvers: approvers.map(|url| self.url("approvals.webhook", url)).transpose()?,
        })
    }

    fn tasks(&self) -> Result<TaskSettings> {
        let tasks = &self.config.settings.tasks;
        if tasks.lease.0 < Duration::from_millis(500) {
            return Err(self.config.fault("tasks.lease", "it must be at least 500ms"));
        }
        Ok(TaskSettings {
            lease: tasks.lease.0,
            retention: tasks.retention.map(|kept| kept.0),
            deduplicate: tasks.deduplicate,
            durable: Storage::of(self.config)? != Storage::Memory,
        })
    }

    /// The URL is not quoted, since it may hold a secret.
    fn url(&self, key: impl std::fmt::Display, text: &str) -> Result<Url> {
        let wrong = || self.config.fault(key, "this is no valid URL; it must start with http:// or https://");
        web_url(text.trim()).ok_or_else(wrong)
    }
}
