//! From a config to running parts. Whatever is wrong with the config is found here, before anything starts.

mod agents;
mod confinement;
mod foundation;
mod mcp;
mod oauth;
mod patterns;
mod plugins;
mod providers;
mod rest;
mod roles;
mod rules;
mod unusable;
mod upstreams;
mod webhooks;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use sandgate_agent::{Approvals, Generation, Hints, Setup, Source, TaskSettings};
use sandgate_confine::{Confinement, Denial};
use sandgate_core::{FailureKind, Patterns, Result, TokenSource};
use sandgate_llm::Providers;
use sandgate_mcp::McpClient;
use sandgate_net::web_url;
use sandgate_oauth::{Account, Home};
use serde_json::{Value, json};
use url::Url;

pub(crate) use self::{confinement::server_folders, foundation::Foundation};
use crate::{
    Config,
    config::settings::{self, Grant, OAuth},
    plugins::{Loader, policy_names},
    storage::Storage,
};

/// One config, running.
pub(crate) struct Deployment {
    pub(crate) config: Config,
    pub(crate) generation: Arc<Generation>,
    pub(crate) public_url: Option<Url>,
    pub(crate) home: Home,
    /// Whether any service is reached with a token made from the caller's own.
    pub(crate) exchanges_tokens: bool,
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
    /// What its program was refused under the config before.
    earlier_denials: Vec<Denial>,
    /// What people log in to for it.
    accounts: Vec<Arc<Account>>,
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
    accounts: Vec<Arc<Account>>,
    start: Box<dyn FnOnce() -> Arc<Source> + Send>,
}

struct Wiring<'a> {
    config: &'a Config,
    foundation: &'a Foundation,
    home: Home,
    providers: &'a Providers,
}

/// When a file last changed, as far as can be seen without reading it.
pub(crate) type Stamp = Option<(SystemTime, u64, [i64; 2])>;

pub(crate) fn stamp(file: &std::path::Path) -> Stamp {
    let about = file.metadata().ok()?;
    // Some deploys give every file the same modification time. None can choose the time of its last change.
    #[cfg(unix)]
    let changed = [std::os::unix::fs::MetadataExt::ctime(&about), std::os::unix::fs::MetadataExt::ctime_nsec(&about)];
    #[cfg(not(unix))]
    let changed = [0; 2];
    Some((about.modified().ok()?, about.len(), changed))
}

impl Deployment {
    /// Starts the config's parts, except those for which `kept` has one of the same recipe.
    pub(crate) fn start(config: Config, foundation: &Foundation, kept: &[Arc<Part>]) -> Result<Self> {
        let settings = &config.settings;
        let providers = Arc::new(providers::all(&config)?);
        let public_url = settings.public_url.as_deref().map(|url| parse_url(&config, "public_url", url)).transpose()?;
        let home = foundation.home(public_url.clone());
        let wiring = Wiring { config: &config, foundation, home: home.clone(), providers: &providers };
        let (main, others) = wiring.agents()?;
        let (webhooks, tasks) = (Arc::new(wiring.webhooks()?), wiring.tasks()?);
        let (approval_hooks, plans) = (wiring.approval_hooks()?, wiring.plans()?);
        crate::http::check_origins(&config)?;
        patterns::check(&config)?;
        roles::check(&config)?;

        let parts: Vec<_> = plans.into_iter().map(|plan| plan.start_or_keep(kept, public_url.as_ref())).collect();
        let mut hints: Vec<_> = settings.tools.iter().collect();
        // The longer pattern is the more exact, so it has the last word.
        hints.sort_by_key(|(pattern, _)| pattern.len());
        let hint = |(pattern, hints): (&String, &settings::Hints)| {
            let settings::Hints { read_only, idempotent, check_arguments, untrusted, private, outward, destinations } =
                hints.clone();
            (
                Patterns::new([pattern]),
                Hints { read_only, idempotent, check_arguments, untrusted, private, outward, destinations },
            )
        };
        let accounts = parts.iter().flat_map(|part| part.accounts.clone()).collect();
        let personal = sandgate_oauth::PersonalTokens { accounts, subjects: foundation.subjects.clone() };
        let generation = Generation::start(Setup {
            sources: parts.iter().map(|part| part.source.clone()).collect(),
            hints: hints.into_iter().map(hint).collect(),
            labels_per_session: settings.labels.per_session,
            main,
            others,
            models: providers,
            webhooks,
            tasks,
            approval_hooks,
            consents: settings.all_oauth().any(OAuth::is_personal).then(|| Arc::new(personal) as _),
            approvals: Approvals {
                timeout: settings.approvals.timeout.0,
                allow_self: settings.approvals.allow_self,
                wait: settings.approvals.wait.0,
                collect_within: settings.approvals.collect_within.0,
            },
        });
        let exchanges_tokens = settings.all_oauth().any(|oauth| oauth.grant() == Grant::TokenExchange);
        Ok(Self { config, generation, public_url, home, exchanges_tokens, parts })
    }

    /// Those that each person connects for themselves.
    pub(crate) fn personal_accounts(&self) -> impl Iterator<Item = &Arc<Account>> {
        self.parts.iter().flat_map(|part| &part.accounts).filter(|account| account.is_personal())
    }
}

/// The account of this name, with its MCP server if it has one. Nothing is started.
pub(crate) fn account(
    config: &Config,
    foundation: &Foundation,
    name: &str,
) -> Result<(Arc<Account>, Option<Arc<McpClient>>)> {
    let wiring = Wiring { config, foundation, providers: &providers::all(config)?, home: foundation.home(None) };
    let has_it = |plan: Plan| Some((plan.accounts.into_iter().find(|account| account.name() == name)?, plan.mcp));
    wiring.plans()?.into_iter().find_map(has_it).ok_or_else(|| {
        FailureKind::Invalid.because(format!(
            "{name:?} takes no login; that needs an upstream of this name, or PLUGIN@HOST, with `oauth` and the grant \"code\""
        ))
    })
}

/// Every account that people log in to. Nothing is started.
pub(crate) fn accounts(config: &Config, foundation: &Foundation) -> Result<Vec<Arc<Account>>> {
    let wiring = Wiring { config, foundation, providers: &providers::all(config)?, home: foundation.home(None) };
    Ok(wiring.plans()?.into_iter().flat_map(|plan| plan.accounts).collect())
}

impl Part {
    /// The origins that its program was refused, the latest first. None if it has no program.
    pub(crate) fn denials(&self) -> Option<Vec<Denial>> {
        let latest = self.confinement.as_ref()?.denials();
        let earlier =
            self.earlier_denials.iter().filter(|earlier| latest.iter().all(|own| own.message != earlier.message));
        Some(latest.iter().chain(earlier).cloned().collect())
    }
}

impl Plan {
    fn start_or_keep(self, kept: &[Arc<Part>], public_url: Option<&Url>) -> Arc<Part> {
        let stamps: Vec<_> = self.files.iter().map(|file| stamp(file)).collect();
        let Self { name, settings, loader, mcp, confinement, accounts, start, .. } = self;
        let links_to = public_url.filter(|_| !accounts.is_empty());
        let recipe = json!([name, settings, stamps, links_to, confinement.as_deref().map(Confinement::fixed_at_start)]);
        let Some(part) = kept.iter().find(|part| part.recipe == recipe) else {
            let before = kept.iter().filter(|part| part.name == name).find_map(|part| part.confinement.as_deref());
            let earlier_denials = before.map(Confinement::denials).unwrap_or_default();
            return Arc::new(Part {
                name,
                source: start(),
                loader,
                mcp,
                confinement,
                earlier_denials,
                accounts,
                recipe,
            });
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

    fn tasks(&self) -> Result<TaskSettings> {
        let tasks = &self.config.settings.tasks;
        if tasks.lease.0 < Duration::from_millis(500) {
            return Err(self.config.fault("tasks.lease", "it must be at least 500ms"));
        }
        Ok(TaskSettings {
            lease: tasks.lease.0,
            retention: tasks.retention.map(|kept| kept.0),
            usage_retention: self.config.settings.usage.retention.0,
            deduplicate: tasks.deduplicate,
            durable: Storage::of(self.config)? != Storage::Memory,
        })
    }

    fn url(&self, key: impl std::fmt::Display, text: &str) -> Result<Url> {
        parse_url(self.config, key, text)
    }
}

/// The URL is not quoted, since it may hold a secret.
fn parse_url(config: &Config, key: impl std::fmt::Display, text: &str) -> Result<Url> {
    web_url(text.trim())
        .ok_or_else(|| config.fault(key, "this is no valid URL; it must start with http:// or https://"))
}
