//! `sandgate plugin run`: one call, through the real pipeline, with all that it does on stderr.

use std::{sync::Arc, time::Instant};

use sandgate_core::{Caller, Failure, FailureKind, ToolCall};
use sandgate_sandbox::Kind;

use super::{inspect, stand_in::StandIn};
use crate::{
    cli::{
        Common, Done, Exit, call, logging,
        operator::{Operator, Replies},
        terminal::aside,
        usage, with_gateway,
    },
    config::{Short, settings},
    plugins::{Source, manifest::Manifest, stem},
};

#[derive(clap::Args)]
pub(in crate::cli) struct Run {
    /// The script or the component: a path, or any other source
    file: String,
    /// The tool's own name. For a policy, any name, such as files__read_file
    tool: String,
    /// Its arguments as a JSON object; `-` reads them from stdin
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    /// A key of its config. The value is JSON, or else text
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = pair)]
    keys: Vec<(String, String)>,
    #[command(flatten)]
    replies: Replies,
    #[command(flatten)]
    grants: Grants,
    #[command(flatten)]
    stand_in: StandIn,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Grants")]
struct Grants {
    /// Requests to this origin
    #[arg(long, value_name = "ORIGIN")]
    allow_http: Vec<String>,
    /// Reading this folder
    #[arg(long, value_name = "DIR")]
    allow_read: Vec<String>,
    /// Reading and writing this folder
    #[arg(long, value_name = "DIR")]
    allow_write: Vec<String>,
    /// Storage, which lasts for this call
    #[arg(long)]
    allow_kv: bool,
    /// The config's model
    #[arg(long)]
    allow_llm: bool,
    /// The config's tools that match
    #[arg(long, value_name = "PATTERN")]
    allow_tools: Vec<String>,
    /// The config's upstream of this name
    #[arg(long, value_name = "NAME")]
    allow_upstream: Vec<String>,
    /// An environment variable
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
    /// A header that the host adds to requests to an origin. `${NAME}` takes a variable, from .env too
    #[arg(long, value_name = "ORIGIN=Header: value")]
    secret: Vec<String>,
}

/// Names the flags that stand for the keys of the config which a sentence quotes.
fn as_flags(sentence: &str) -> String {
    const FLAGS: [(&str, &str); 9] = [
        ("`allow.http", "--allow-http"),
        ("`allow.read", "--allow-read"),
        ("`allow.write", "--allow-write"),
        ("`allow.kv", "--allow-kv"),
        ("`allow.llm", "--allow-llm"),
        ("`allow.tools", "--allow-tools"),
        ("`allow.upstreams", "--allow-upstream"),
        ("`allow.env", "--env"),
        ("`secrets.\"", "--secret 'ORIGIN=Header: value', where ${NAME} takes a variable from .env"),
    ];
    let flags: Vec<_> = FLAGS.iter().filter(|(key, _)| sentence.contains(key)).map(|(_, flag)| *flag).collect();
    if flags.is_empty() { String::new() } else { format!("; here, pass {}", flags.join(" or ")) }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it needs an equals sign")
}

pub(super) fn json_or_text(text: &str) -> Result<serde_json::Value, std::convert::Infallible> {
    Ok(serde_json::from_str(text).unwrap_or_else(|_| text.into()))
}

impl Run {
    pub(super) async fn run(self, common: &Common) -> Done {
        logging::for_command("sandgate::guest=debug");
        let arguments = call::arguments(self.arguments)?;
        let Grants { allow_llm, allow_tools, allow_upstream, .. } = &self.grants;
        let uses_config = *allow_llm || !allow_tools.is_empty() || !allow_upstream.is_empty();
        let mut config = if uses_config { common.config()? } else { super::unexpanded(common)? };
        let sandbox = config.settings.sandbox.clone();
        if !uses_config {
            config.settings = settings::Settings { sandbox, ..Default::default() };
        }
        (config.settings.store, config.settings.trusted_keys) = ("memory".into(), Vec::new());
        config.warnings.clear();

        let fetcher = inspect::fetcher(&config, &self.file)?;
        let sandbox = crate::gateway::sandbox(&config).map_err(Exit::Usage)?;
        let component = fetcher.source.component(&sandbox, fetcher.fetch().await?).await?;
        let manifest = Manifest::embedded_in(&component);
        let name = manifest.as_ref().map_or_else(|| stem(&self.file), |manifest| manifest.name.clone());
        let kind = Kind::of(&component).map_err(|failure| failure.about(&fetcher.source))?;
        drop(sandbox);
        let source = match &fetcher.source {
            Source::File(path) => std::path::absolute(path).unwrap_or_else(|_| path.clone()).display().to_string(),
            _ => self.file,
        };
        let plugin = settings::Plugin {
            source,
            config: self.keys.into_iter().map(|(key, text)| (key, json_or_text(&text).unwrap_or_default())).collect(),
            ..self.grants.into_settings(&config)?
        };
        for ask in manifest.iter().flat_map(|manifest| manifest.needs.beyond(&plugin)) {
            aside(&format!("note: it asks for `{ask}`, which is not granted{}", as_flags(&format!("`{}", ask.key))));
        }
        let (mut owner, mut tool, mut _script) = (name.clone(), self.tool, None);
        match kind {
            Kind::Skill if self.stand_in.is_asked_for() => {
                return Err(usage(format!("{name} is a skill; --result and --card are for a policy or a translator")));
            }
            Kind::Skill => drop(config.settings.plugins.insert(name, plugin)),
            Kind::Policy => {
                (owner, tool) = tool
                    .split_once("__")
                    .map_or(("stand-in".into(), tool.clone()), |(owner, tool)| (owner.into(), tool.into()));
                let (stand_in, script) = self.stand_in.tool(&tool)?;
                _script = Some(script);
                config.settings.upstreams.remove(&owner);
                config.settings.plugins.insert(owner.clone(), stand_in);
                config.settings.policies = vec![settings::Plugin { name: Some(name), ..plugin }];
            }
            Kind::Translator => {
                let (a2a, translator) = (Some(self.stand_in.agent().await?), Short::Table(plugin.into()));
                config.settings.upstreams.insert(name, settings::Upstream { a2a, translator, ..Default::default() });
            }
        }

        with_gateway(config, async |gateway| {
            let prefix = format!("{owner}__");
            let offered: Vec<_> = gateway
                .tools()
                .await
                .into_iter()
                .filter_map(|tool| tool.name.strip_prefix(&prefix).map(String::from))
                .collect();
            if !offered.is_empty() && kind != Kind::Policy && !offered.contains(&tool) {
                return Err(FailureKind::NotFound
                    .because(format!("{owner} has no tool {tool:?}; it has {}", offered.join(", ")))
                    .into());
            }
            let (call, started) = (ToolCall::new(prefix + &tool, arguments), Instant::now());
            let outcome = gateway.runtime.call(Caller::local(), call, Arc::new(Operator::from(self.replies))).await;
            aside(&format!("The call took {:.1} ms of wall time.", started.elapsed().as_secs_f64() * 1000.0));
            let with_flags =
                |failure: Failure| Failure { message: format!("{failure}{}", as_flags(&failure.message)), ..failure };
            call::report(outcome.map_err(with_flags), common)
        })
        .await
    }
}

impl Grants {
    fn into_settings(self, config: &crate::Config) -> Done<settings::Plugin> {
        let allow = settings::Allow {
            tools: self.allow_tools,
            upstreams: self.allow_upstream,
            llm: Short::Value(self.allow_llm),
            kv: self.allow_kv,
            read: self.allow_read,
            write: self.allow_write,
            env: self.env.into_iter().collect(),
            http: self.allow_http,
            private_network: false,
        };
        let mut plugin = settings::Plugin { allow, ..Default::default() };
        // Not parsed by clap, whose error would quote the secret.
        for secret in &self.secret {
            let parts = secret.split_once('=').and_then(|(origin, header)| Some((origin, header.split_once(':')?)));
            let wrong = || usage("--secret is written like 'https://api.example.com=Authorization: Bearer KEY'");
            let (origin, (header, value)) = parts.ok_or_else(wrong)?;
            let value = config
                .environment
                .strict()
                .expand(value.trim())
                .map_err(|reason| usage(format!("--secret: {reason}")))?;
            plugin.secrets.entry(origin.into()).or_default().headers.insert(header.trim().into(), value);
        }
        Ok(plugin)
    }
}
