//! Upstreams, with an adapter for each address.

use std::{collections::HashMap, sync::Arc, time::Duration};

use sandgate_a2a::{A2aClient, Binding, ClientOptions};
use sandgate_agent::{Definitions, Remote, Source, Timing, Upstream};
use sandgate_core::{Protocol, Result, Template, TokenSource};
use sandgate_net::Headers;
use sandgate_oauth::Account;
use serde_json::json;

use super::{Plan, Wiring};
use crate::{
    config::{Short, settings},
    plugins::Loader,
};

/// What an upstream's part has of its translator.
struct Translator {
    loader: Arc<Loader>,
    accounts: Vec<Arc<Account>>,
}

impl Wiring<'_> {
    pub(super) fn upstream(&self, name: &str, settings: &settings::Upstream) -> Result<Plan> {
        let key = format!("upstreams.{name}");
        let fault = |reason: &str| self.config.fault(&key, reason);
        if let Some(reason) = self.config.unusable.get(name) {
            return Ok(super::unusable::plan(name, reason, timing(settings)));
        }
        let headers = self.headers(name, settings)?;
        let confinement = self.confinement(name, settings)?;
        let tokens = self.upstream_tokens(name, settings)?;
        let mcp = self.mcp(name, settings, &headers, confinement.clone(), tokens.mcp)?;
        let (rest, description_file) = self.rest(name, settings, &headers, tokens.rest)?.unzip();
        let (a2a, translator) = self.a2a(&key, name, settings, headers, tokens.a2a)?.unzip();
        let (loader, accounts) = translator.map(|Translator { loader, accounts }| (loader, accounts)).unzip();

        let has = [(Protocol::Mcp, mcp.is_some()), (Protocol::Rest, rest.is_some()), (Protocol::A2a, a2a.is_some())];
        if has.iter().all(|(_, has)| !has) {
            return Err(fault("it needs an address: `command`, `mcp`, `reverse`, `a2a` or `openapi`"));
        }
        let default_protocol = settings.default_protocol.map(|protocol| match protocol {
            settings::Protocol::Mcp => Protocol::Mcp,
            settings::Protocol::Rest => Protocol::Rest,
            settings::Protocol::A2a => Protocol::A2a,
        });
        if let Some(protocol) = default_protocol.filter(|protocol| has.contains(&(*protocol, false))) {
            return Err(fault(&format!("its `default_protocol` is {protocol}, for which it has no address")));
        }
        let mut instructions = HashMap::<_, Vec<_>>::new();
        for notification in &settings.notifications {
            instructions.entry(notification.method.clone()).or_default().extend(notification.instructions.clone());
        }

        let upstream = Upstream {
            mcp: mcp.clone().map(|mcp| mcp as _),
            rest: rest.map(|rest| Arc::new(rest) as _),
            a2a,
            personal_tokens: tokens.personal,
            default_protocol,
            definitions: Some(Definitions::new(self.foundation.store.clone(), name, settings.lock)),
            timing: timing(settings),
            instructions,
        };
        let env_file = settings.env_file.as_ref().map(|file| self.config.path(file));
        let (own_name, prefix) = (name.to_owned(), settings.prefix.clone().unwrap_or_else(|| format!("{name}__")));
        Ok(Plan {
            name: name.into(),
            settings: json!([settings, self.main_id(), self.callers_secrets(settings)]),
            files: loader
                .iter()
                .flat_map(|loader| loader.files())
                .chain(description_file.flatten())
                .chain(env_file)
                .collect(),
            loader,
            mcp,
            confinement,
            accounts: tokens.account.into_iter().chain(accounts.into_iter().flatten()).collect(),
            start: Box::new(move || Source::upstream(&own_name, &prefix, upstream)),
        })
    }

    /// Its headers, with the secrets of the caller that its tools are listed as.
    fn headers(&self, name: &str, settings: &settings::Upstream) -> Result<Headers> {
        let fault = |reason: String| self.config.fault(format_args!("upstreams.{name}"), reason);
        let (wanted, callers) = (self.secrets_taken(settings), &self.config.settings.callers);
        let lists_by_account = settings.oauth.as_ref().is_some_and(settings::OAuth::is_personal);
        let mut able =
            callers.iter().filter(|(_, caller)| wanted.iter().all(|secret| caller.secrets.contains_key(secret)));
        let secrets = match able.find(|(name, _)| settings.list_as.as_ref().is_none_or(|chosen| chosen == *name)) {
            _ if wanted.is_empty() && (settings.list_as.is_none() || lists_by_account) => Default::default(),
            Some((_, caller)) => caller.secrets.clone().into_iter().collect(),
            None => {
                let who = settings
                    .list_as
                    .as_ref()
                    .map_or("no caller".into(), |name| format!("`list_as` names {name}, and no such caller"));
                return Err(fault(format!(
                    "{who} has the secrets that it takes, {wanted:?}; add them to [callers.NAME.secrets]"
                )));
            }
        };
        let headers =
            Headers::new(self.templates(&settings.headers), secrets).map_err(|failure| fault(failure.message))?;
        Ok(headers
            .for_addresses([&settings.mcp, &settings.a2a, &settings.openapi, &settings.base_url].into_iter().flatten()))
    }

    fn secrets_taken(&self, settings: &settings::Upstream) -> Vec<String> {
        let texts = [&settings.headers, &settings.env, &settings.metadata]
            .into_iter()
            .flat_map(|table| table.values())
            .chain(&settings.args)
            .chain(settings.secret.iter().flat_map(|secret| match secret {
                Short::Value(secret) => vec![secret],
                Short::Table(secrets) => secrets.values().collect(),
            }));
        texts.flat_map(|text| self.template(text).secrets().map(String::from).collect::<Vec<_>>()).collect()
    }

    /// Open connections have these in them, so a change calls for new ones.
    fn callers_secrets(&self, settings: &settings::Upstream) -> Vec<(&String, Option<&String>)> {
        let (wanted, callers) = (self.secrets_taken(settings), &self.config.settings.callers);
        callers
            .iter()
            .flat_map(|(name, caller)| wanted.iter().map(move |secret| (name, caller.secrets.get(secret))))
            .collect()
    }

    pub(super) fn templates(&self, strings: &settings::Strings) -> Vec<(String, Template)> {
        strings.iter().map(|(name, value)| (name.clone(), self.template(value))).collect()
    }

    fn a2a(
        &self,
        key: &str,
        name: &str,
        settings: &settings::Upstream,
        headers: Headers,
        tokens: Option<Arc<dyn TokenSource>>,
    ) -> Result<Option<(Remote, Translator)>> {
        let Some(address) = &settings.a2a else { return Ok(None) };
        let binding = match settings.binding {
            settings::Binding::Auto => None,
            settings::Binding::JsonRpc => Some(Binding::JsonRpc),
            settings::Binding::Rest => Some(Binding::Rest),
            settings::Binding::Grpc => Some(Binding::Grpc),
        };
        let named = settings.extensions.join(",");
        // Before 1.0, the header had the prefix.
        let mut names = ["A2A-Extensions", "X-A2A-Extensions"].into_iter().filter(|_| !named.is_empty());
        let headers = names.try_fold(headers, |headers, name| headers.with(name, &named));
        let options = ClientOptions {
            headers: headers.map_err(|failure| self.config.fault(format_args!("{key}.extensions"), failure))?,
            tokens,
            extensions: settings.extensions.clone(),
            metadata: self.templates(&settings.metadata),
            streaming: settings.streaming,
            binding,
        };
        let agent = Arc::new(A2aClient::new(self.url(format_args!("{key}.a2a"), address)?, options));
        let translator = match &settings.translator {
            Short::Value(source) => settings::Plugin { source: source.clone(), ..Default::default() },
            Short::Table(plugin) => (**plugin).clone(),
        };
        let key = format!("{key}.translator");
        if translator.tools.is_some() || translator.name.is_some() || translator.prefix.is_some() {
            return Err(self
                .config
                .fault(key, "a translator takes no `tools`, `name` or `prefix`; its own keys go under `config`"));
        }
        let (mount, loader, accounts) = self.mount(&key, name, &translator)?;
        Ok(Some((Remote { agent, translator: Arc::new(mount) }, Translator { loader, accounts })))
    }
}

fn timing(settings: &settings::Upstream) -> Timing {
    // A program may have to be downloaded, and a description may be large.
    let usual_start = match (&settings.command, &settings.openapi) {
        (Some(_), _) => 120,
        (_, Some(_)) => 60,
        _ => 10,
    };
    Timing {
        call: settings.timeout.0,
        longest_call: settings.max_timeout.0,
        start: settings.start_timeout.map_or(settings.timeout.0.max(Duration::from_secs(usual_start)), |limit| limit.0),
        probe_interval: settings.probe_interval.0,
        list_interval: settings.list_interval.0,
    }
}
