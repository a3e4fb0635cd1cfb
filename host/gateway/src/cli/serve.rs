//! `sandgate serve`.

use std::{net::SocketAddr, pin::pin, time::Duration};

use sandgate_core::{Failure, FailureKind};
use tokio::net::TcpListener;

use super::{
    Common, Done, Exit, logging,
    signals::{self, Signal},
};
use crate::{Config, Gateway, http, reload};

/// How long the first request waits for the sources, so that the first card is seldom short of a skill.
const HEAD_START: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(super) struct Serve {
    /// The address to serve on, in place of the config's
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The main agent's model, as provider:model
    #[arg(long, short)]
    model: Option<String>,
}

impl Serve {
    pub(super) async fn run(self, common: &Common) -> Done {
        let mut stop = pin!(signals::stop()?);
        let mut hangups = Signal::hangup()?;
        let mut config = common.document()?.parse().map_err(Exit::Usage)?;
        logging::for_server(&config, true).map_err(Exit::Usage)?;
        let written = self.listen.as_ref().unwrap_or(&config.settings.listen);
        let address = resolve(written).await.map_err(Exit::Usage)?;
        self.adjust(&mut config, address);
        http::require_safe(&config, address).and(http::require_no_loop(&config, address)).map_err(Exit::Usage)?;
        if config.settings.log.file != "stderr" {
            config.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        }
        let taken = |error| {
            FailureKind::Unavailable
                .because(format!("cannot listen on {address}: {error}; choose another with --listen"))
        };
        #[cfg(unix)]
        allow_open_files(config.settings.connections.max.get().into());
        let listener = TcpListener::bind(address).await.map_err(taken)?;
        let bound = listener.local_addr().map_err(taken)?;

        let scheme = if config.settings.tls.is_some() { "https" } else { "http" };
        let (url, watch) = (format!("{scheme}://{bound}"), reload::Watch::new(&config));
        let is_default = config.file.is_none() && !config.is_foreign;
        // A start may be waiting to migrate the store, which whoever stops it does not want.
        let gateway = tokio::select! {
            started = Gateway::start(config) => started.map_err(Exit::Usage)?,
            () = &mut stop => return Ok(()),
        };
        drop(tokio::time::timeout(HEAD_START, gateway.runtime.generation().settled()).await);
        let announce_then_wait = async {
            eprintln!("Listening on {url}\nThe console is at {url}/ui/, and MCP at {url}/mcp");
            if let Some(operator) = gateway.gate.operator() {
                let link = format!("{scheme}://{}/{}", http::reachable(bound), operator.new_link());
                eprintln!("Sign in to it as the operator, once and within 10 minutes: {link}");
            }
            if is_default {
                eprintln!("{}", NEXT_STEPS.replace("URL", &url));
            }
            let adjust = |config: &mut Config| self.adjust(config, address);
            tokio::select! {
                () = stop => {}
                never = reload::keep_current(&gateway, watch, bound, adjust, async || hangups.next().await) => never,
            }
        };
        gateway.serve(listener, announce_then_wait).await.map_err(Exit::Usage)
    }

    fn adjust(&self, config: &mut Config, address: SocketAddr) {
        let settings = &mut config.settings;
        settings.agent.model = self.model.clone().or(settings.agent.model.take());
        if address.ip().is_loopback() {
            return;
        }
        // Those systems have no callers, and offer the network nothing but their chat.
        if config.is_foreign && settings.callers.is_empty() {
            settings.allow_anonymous = true;
            settings.agents.values_mut().chain([&mut settings.agent]).for_each(|agent| agent.publish.clear());
        }
        if settings.allow_anonymous {
            config.warnings.push(format!("anyone who can reach {address} may use this agent anonymously, with no key"));
        }
    }
}

/// A shell's limit is often 1,024, far below `connections.max`, and a process may raise its own up to the hard one.
#[cfg(unix)]
fn allow_open_files(connections: u64) {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(2 * connections + 1024);
    if limit.current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Nofile, Rlimit { current: Some(wanted), ..limit })
    {
        tracing::debug!("the limit of open files was not raised: {error}");
    }
}

const NEXT_STEPS: &str = r#"
There is no config, so this serves the bundled skills. Try:

  curl URL/.well-known/agent-card.json
  curl URL/api/v1/tools/calc__evaluate -d '{"expression": "5 ft + 3 in to cm"}'
  sandgate chat --server URL

Add a model with `--model ollama:qwen2.5:3b`, or write a config with `sandgate init`.
"#;

pub(super) async fn resolve(address: &str) -> Result<SocketAddr, Failure> {
    let found = tokio::net::lookup_host(address.trim()).await.ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| {
        FailureKind::Invalid.because(format!("listen: {address:?} is no address; write it like \"127.0.0.1:8080\""))
    })
}
