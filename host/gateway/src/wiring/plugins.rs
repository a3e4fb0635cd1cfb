//! Components, with their grants.

use std::sync::Arc;

use sandgate_agent::{Mount, Source};
use sandgate_core::{Grants, Limits, LlmGrant, Patterns, Result, Web};
use sandgate_net::{GuestWeb, OAuthClient, Secrets};
use serde_json::json;

use super::{Plan, Wiring};
use crate::{
    config::{Short, settings},
    plugins::Loader,
};

impl Wiring<'_> {
    pub(super) fn skill(&self, name: &str, plugin: &settings::Plugin) -> Result<Plan> {
        let key = format!("plugins.{name}");
        if plugin.tools.is_some() || plugin.name.is_some() {
            return Err(self
                .config
                .fault(key, "`tools` and `name` are a policy's keys; to grant tools, write `allow.tools`"));
        }
        let prefix = plugin.prefix.clone().unwrap_or_else(|| format!("{name}__"));
        self.component(&key, name, plugin, move |mount| Source::skill(&prefix, mount))
    }

    pub(super) fn policy(&self, name: &str, place: usize, policy: &settings::Plugin) -> Result<Plan> {
        let key = format!("policies[{place}]");
        if policy.prefix.is_some() {
            return Err(self.config.fault(key, "a policy has no tools to put a `prefix` before"));
        }
        let tools = policy.tools.as_ref().map_or_else(Patterns::all, Patterns::new);
        let plan = self.component(&key, name, policy, move |mount| Source::policy(tools, mount))?;
        Ok(Plan { settings: json!({"policy": plan.settings}), ..plan })
    }

    fn component(
        &self,
        key: &str,
        name: &str,
        plugin: &settings::Plugin,
        start: impl FnOnce(Mount) -> Arc<Source> + Send + 'static,
    ) -> Result<Plan> {
        let (mount, loader) = self.mount(key, name, plugin)?;
        let (settings, files) = (json!(plugin), loader.files());
        Ok(Plan {
            name: name.into(),
            settings,
            files,
            loader: Some(loader),
            mcp: None,
            confinement: None,
            start: Box::new(|| start(mount)),
        })
    }

    pub(super) fn mount(&self, key: &str, name: &str, plugin: &settings::Plugin) -> Result<(Mount, Arc<Loader>)> {
        let (allow, limits) = (&plugin.allow, limits(&plugin.limits));
        let llm = match &allow.llm {
            Short::Value(granted) => granted.then(LlmGrant::default),
            Short::Table(llm) => Some(LlmGrant { models: llm.models.clone(), max_tokens: llm.max_tokens }),
        };
        for model in llm.iter().flat_map(|llm| &llm.models) {
            self.providers
                .resolve(model)
                .map_err(|failure| self.config.fault(format_args!("{key}.allow.llm.models"), failure))?;
        }
        let web = self.web(key, plugin, limits.output)?;
        let grants =
            Grants { tools: Patterns::new(&allow.tools), upstreams: allow.upstreams.clone(), llm, kv: allow.kv, web };
        let loader = Loader::new(self.config, self.sandbox, name, plugin, limits)
            .map_err(|failure| self.config.fault(key, failure))?;
        let loader = Arc::new(loader);
        Ok((Mount::new(name, loader.clone(), grants, limits, &plugin.config), loader))
    }

    fn web(&self, key: &str, plugin: &settings::Plugin, max_response: usize) -> Result<Option<Arc<dyn Web>>> {
        let origins = plugin.allow.http.iter().map(|origin| origin.parse()).collect::<Result<Vec<_>>>();
        let origins = origins.map_err(|failure| self.config.fault(format_args!("{key}.allow.http"), failure))?;
        let secrets = plugin.secrets.iter().map(|(origin, secrets)| {
            let key = format!("{key}.secrets.{origin:?}");
            let oauth = secrets.oauth.clone().map(|settings::OAuth { token_url, client_id, client_secret, scope }| {
                let token_url = self.url(format_args!("{key}.oauth.token_url"), &token_url)?;
                Ok::<_, sandgate_core::Failure>(OAuthClient { token_url, id: client_id, secret: client_secret, scope })
            });
            let pairs = |strings: &settings::Strings| strings.clone().into_iter().collect();
            Secrets::new(origin, pairs(&secrets.headers), pairs(&secrets.query), oauth.transpose()?)
                .map_err(|failure| self.config.fault(key, failure))
        });
        let secrets = secrets.collect::<Result<_>>()?;
        Ok((!origins.is_empty())
            .then(|| Arc::new(GuestWeb::new(origins, plugin.allow.private_network, secrets, max_response)) as _))
    }
}

fn limits(written: &settings::Limits) -> Limits {
    let default = Limits::default();
    Limits {
        memory: written.memory.map_or(default.memory, |size| size.0),
        cpu: written.cpu.map_or(default.cpu, |span| span.0),
        time: written.time.map_or(default.time, |span| span.0),
        output: written.output.map_or(default.output, |size| size.0),
        calls: written.calls.unwrap_or(default.calls),
    }
}
