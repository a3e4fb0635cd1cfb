//! Components, with their grants.

use std::sync::Arc;

use sandgate_agent::{Mount, Source};
use sandgate_core::{Grants, Limits, LlmGrant, Patterns, Result, Web};
use sandgate_net::{GuestWeb, Secrets};
use sandgate_oauth::Account;
use serde_json::json;

use super::{Plan, Wiring};
use crate::{
    config::{Short, settings},
    plugins::Loader,
};

type Accounts = Vec<Arc<Account>>;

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
        let (mount, loader, accounts) = self.mount(key, name, plugin)?;
        let (settings, files) = (json!(plugin), loader.files());
        Ok(Plan {
            name: name.into(),
            settings,
            files,
            loader: Some(loader),
            mcp: None,
            confinement: None,
            accounts,
            start: Box::new(|| start(mount)),
        })
    }

    pub(super) fn mount(
        &self,
        key: &str,
        name: &str,
        plugin: &settings::Plugin,
    ) -> Result<(Mount, Arc<Loader>, Accounts)> {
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
        let (web, accounts) = self.web(key, name, plugin, limits.output)?;
        let within_caller = plugin.source == crate::plugins::CODE;
        if within_caller && !allow.upstreams.is_empty() {
            let reason = "it would let a program reach past its caller's own `tools`; grant the upstream's tools with `allow.tools`";
            return Err(self.config.fault(format_args!("{key}.allow.upstreams"), reason));
        }
        let grants = Grants {
            tools: Patterns::new(&allow.tools),
            within_caller,
            upstreams: allow.upstreams.clone(),
            llm,
            kv: allow.kv,
            web,
            has_secrets: !plugin.secrets.is_empty(),
            reads_files: !allow.read.is_empty() || !allow.write.is_empty(),
            writes_files: !allow.write.is_empty(),
        };
        let loader = Loader::new(self.config, &self.foundation.sandbox, name, plugin, limits)
            .map_err(|failure| self.config.fault(key, failure))?;
        let loader = Arc::new(loader);
        Ok((Mount::new(name, loader.clone(), grants, limits, &plugin.config), loader, accounts))
    }

    /// Its way to the web, and the accounts that people log in to for that.
    fn web(
        &self,
        key: &str,
        name: &str,
        plugin: &settings::Plugin,
        max_response: usize,
    ) -> Result<(Option<Arc<dyn Web>>, Accounts)> {
        let origins = plugin.allow.http.iter().map(|origin| origin.parse()).collect::<Result<Vec<_>>>();
        let origins = origins.map_err(|failure| self.config.fault(format_args!("{key}.allow.http"), failure))?;
        let (mut secrets, mut accounts) = (Vec::new(), Vec::new());
        for (origin, settings::Secrets { headers, query, oauth }) in &plugin.secrets {
            let key = format!("{key}.secrets.{origin:?}");
            let tokens = oauth.as_ref().map(|oauth| self.plugin_tokens(&format!("{key}.oauth"), name, origin, oauth));
            let (tokens, account) = tokens.transpose()?.unzip();
            let pairs = |strings: &settings::Strings| strings.clone().into_iter().collect();
            let own = Secrets::new(origin, pairs(headers), pairs(query), tokens);
            secrets.push(own.map_err(|failure| self.config.fault(key, failure))?);
            accounts.extend(account.flatten());
        }
        let is_granted = !origins.is_empty();
        let web = GuestWeb::new(origins, plugin.allow.private_network, secrets, max_response);
        Ok((is_granted.then(|| Arc::new(web) as _), accounts))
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
