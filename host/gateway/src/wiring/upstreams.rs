//! Upstreams, with an adapter for each address.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use sandgate_a2a::{A2aClient, ClientOptions};
use sandgate_agent::{Remote, Source, Upstream};
use sandgate_core::{Protocol, Result, Template};
use sandgate_mcp::{Address, Command, HttpTransport, McpClient, PoolLimits};
use sandgate_net::{Headers, MAX_REPLY};
use sandgate_rest::{Description, RestApi};
use serde_json::json;

use super::{Plan, Wiring};
use crate::{
    config::{Short, settings, text},
    plugins::Loader,
};

const OPENDIRECT: &str = include_str!("../../assets/opendirect.yaml");

impl Wiring<'_> {
    pub(super) fn upstream(&self, name: &str, settings: &settings::Upstream) -> Result<Plan> {
        let key = format!("upstreams.{name}");
        let fault = |reason: &str| self.config.fault(&key, reason);
        let headers = Headers::new(self.templates(&settings.headers)).map_err(|failure| fault(&failure.message))?;
        let limits = PoolLimits { connections: settings.max_connections.into(), idle: settings.idle_timeout.0 };
        let mcp =
            self.mcp_address(&key, settings, &headers)?.map(|address| Arc::new(McpClient::new(name, address, limits)));
        let (rest, description_file) = self.rest(&key, settings, &headers)?.unzip();
        let (a2a, loader) = self.a2a(&key, name, settings, headers)?.unzip();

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
            rest,
            a2a,
            default_protocol,
            timeout: settings.timeout.0,
            instructions,
        };
        let (own_name, prefix) = (name.to_owned(), settings.prefix.clone().unwrap_or_else(|| format!("{name}__")));
        Ok(Plan {
            name: name.into(),
            settings: json!([settings, self.main_id()]),
            files: loader.iter().flat_map(|loader| loader.files()).chain(description_file.flatten()).collect(),
            loader,
            mcp,
            start: Box::new(move || Source::upstream(&own_name, &prefix, upstream)),
        })
    }

    fn templates(&self, strings: &settings::Strings) -> Vec<(String, Template)> {
        strings.iter().map(|(name, value)| (name.clone(), self.template(value))).collect()
    }

    fn mcp_address(&self, key: &str, settings: &settings::Upstream, headers: &Headers) -> Result<Option<Address>> {
        Ok(Some(match (&settings.command, &settings.mcp, &settings.reverse) {
            (None, None, None) => return Ok(None),
            (Some(command), None, None) => {
                let cwd = self.config.path(settings.cwd.clone().unwrap_or_default());
                // A bare name is looked up on PATH. Anything else is a path.
                let is_path = command.contains(std::path::is_separator);
                let program = if is_path { self.config.path(command) } else { command.into() };
                let program = if is_path && !program.exists() && cwd.join(command).exists() {
                    cwd.join(command)
                } else {
                    program
                };
                let args = settings.args.iter().map(|arg| self.template(arg)).collect();
                Address::Stdio(Command { program, args, env: self.templates(&settings.env), cwd })
            }
            (None, Some(url), None) => {
                let transport = match settings.transport {
                    settings::Transport::Auto => HttpTransport::Auto,
                    settings::Transport::Http => HttpTransport::Streamable,
                    settings::Transport::Sse => HttpTransport::Sse,
                };
                Address::Http { url: self.url(format_args!("{key}.mcp"), url)?, headers: headers.clone(), transport }
            }
            // A variable that is set but empty must not open the door to anyone.
            (None, None, Some(settings::Reverse { token: Some(token) })) if token.is_empty() => {
                return Err(self
                    .config
                    .fault(format_args!("{key}.reverse.token"), "it is empty; leave it out to admit anyone"));
            }
            (None, None, Some(reverse)) => Address::Reverse(reverse.token.clone()),
            _ => return Err(self.config.fault(key, "it may have only one of `command`, `mcp` and `reverse`")),
        }))
    }

    /// The API, and the file that describes it.
    #[expect(clippy::type_complexity, reason = "a pair that only the caller above takes apart")]
    fn rest(
        &self,
        key: &str,
        settings: &settings::Upstream,
        headers: &Headers,
    ) -> Result<Option<(Arc<dyn sandgate_core::ToolServer>, Option<PathBuf>)>> {
        let Some(openapi) = &settings.openapi else { return Ok(None) };
        let (description, file) = match openapi.as_str() {
            "builtin:opendirect" => (Description::Text(OPENDIRECT.into()), None),
            url if url.contains("://") => (Description::At(self.url(format_args!("{key}.openapi"), url)?), None),
            path => {
                let file = self.config.path(path);
                let text = text::read_bytes(&file, MAX_REPLY).and_then(|bytes| text::decode(&bytes));
                let text = text.map_err(|failure| {
                    self.config.fault(format_args!("{key}.openapi"), failure.about(file.display()))
                })?;
                (Description::Text(text), Some(file))
            }
        };
        let base_url =
            settings.base_url.as_deref().map(|url| self.url(format_args!("{key}.base_url"), url)).transpose()?;
        Ok(Some((Arc::new(RestApi::new(description, base_url, headers.clone())), file)))
    }

    fn a2a(
        &self,
        key: &str,
        name: &str,
        settings: &settings::Upstream,
        headers: Headers,
    ) -> Result<Option<(Remote, Arc<Loader>)>> {
        let Some(address) = &settings.a2a else { return Ok(None) };
        let options =
            ClientOptions { headers, metadata: self.templates(&settings.metadata), streaming: settings.streaming };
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
        let (mount, loader) = self.mount(&key, name, &translator)?;
        Ok(Some((Remote { agent, translator: Arc::new(mount) }, loader)))
    }
}
