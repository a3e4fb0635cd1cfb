//! The MCP side of an upstream.

use std::sync::Arc;

use sandgate_confine::Confinement;
use sandgate_core::{Result, TokenSource};
use sandgate_mcp::{Address, ClientOptions, Command, HttpTransport, McpClient, Offers, PoolLimits, Sampling};
use sandgate_net::Headers;
use url::Url;

use super::Wiring;
use crate::config::{
    Environment,
    settings::{self, Roots},
};

impl Wiring<'_> {
    pub(super) fn mcp(
        &self,
        name: &str,
        settings: &settings::Upstream,
        headers: &Headers,
        confinement: Option<Arc<Confinement>>,
        tokens: Option<Arc<dyn TokenSource>>,
    ) -> Result<Option<Arc<McpClient>>> {
        let key = format!("upstreams.{name}");
        let Some(address) = self.mcp_address(&key, settings, confinement)? else { return Ok(None) };
        let version = settings.mcp_version.as_deref().map(str::parse).transpose();
        // A person's connection is a session over HTTP, and no process.
        let usual = if tokens.as_ref().is_some_and(|tokens| tokens.is_personal()) { 1024 } else { 32 };
        let options = ClientOptions {
            headers: headers.clone(),
            limits: PoolLimits {
                connections: settings.max_connections.unwrap_or(usual).into(),
                idle: settings.idle_timeout.0,
            },
            version: version.map_err(|failure| self.config.fault(format_args!("{key}.mcp_version"), failure))?,
            offers: self.offers(&key, settings)?,
            tokens,
        };
        Ok(Some(Arc::new(McpClient::new(name, address, options))))
    }

    fn offers(&self, key: &str, settings: &settings::Upstream) -> Result<Offers> {
        let fault = || self.config.fault(format_args!("{key}.roots"), "it is a list of folders, or \"caller\"");
        let roots = match &settings.roots {
            Roots::Word(word) if word == "caller" => None,
            Roots::Word(_) => return Err(fault()),
            Roots::Folders(folders) => {
                let uris =
                    folders.iter().map(|folder| Url::from_file_path(self.config.path(folder)).map_err(|()| fault()));
                Some(uris.collect::<Result<_>>()?)
            }
        };
        let sampling = match settings.sampling {
            settings::Sampling::Off => None,
            settings::Sampling::Model => Some(Sampling::Model),
            settings::Sampling::Caller => Some(Sampling::Caller),
        };
        Ok(Offers { sampling, roots })
    }

    fn mcp_address(
        &self,
        key: &str,
        settings: &settings::Upstream,
        confinement: Option<Arc<Confinement>>,
    ) -> Result<Option<Address>> {
        Ok(Some(match (settings.command.as_ref().zip(confinement), &settings.mcp, &settings.reverse) {
            (None, None, None) => return Ok(None),
            (Some((command, confinement)), None, None) => {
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
                let in_file = settings.env_file.as_ref().map(|file| Environment::variables_in(&self.config.path(file)));
                let in_file = in_file
                    .transpose()
                    .map_err(|failure| self.config.fault(format_args!("{key}.env_file"), failure))?;
                let env = in_file.into_iter().flatten().chain(settings.env.clone()).collect();
                Address::Stdio(Command { program, args, env: self.templates(&env), cwd, confinement })
            }
            (None, Some(url), None) => {
                let transport = match settings.transport {
                    settings::Transport::Auto => HttpTransport::Auto,
                    settings::Transport::Http => HttpTransport::Streamable,
                    settings::Transport::Sse => HttpTransport::Sse,
                };
                Address::Http { url: self.url(format_args!("{key}.mcp"), url)?, transport }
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
}
