//! `sandgate mcp` and `sandgate login`.

use std::{sync::Arc, time::Duration};

use sandgate_core::{Caller, FailureKind};

use super::{
    Common, Done, Exit,
    terminal::{aside, put_line},
    with_gateway,
};
use crate::{storage::Storage, telemetry::logging};

/// Many clients list the tools once. One that is kept waiting much longer than this gives up.
const HEAD_START: Duration = Duration::from_secs(20);

pub(super) async fn serve(common: &Common) -> Done {
    let config = common.document()?.parse().map_err(Exit::Usage)?;
    logging::for_server(&config, false).map_err(Exit::Usage)?;
    with_gateway(config, async |gateway| {
        let runtime = gateway.runtime.clone();
        drop(tokio::time::timeout(HEAD_START, runtime.generation().settled()).await);
        Ok(sandgate_mcp::serve_stdio(Arc::new(move || runtime.main_agent()), Caller::local()).await?)
    })
    .await
}

#[derive(clap::Args)]
pub(super) struct Login {
    /// An MCP upstream with `oauth`
    upstream: String,
    /// The port of loopback that the browser comes back to [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

impl Login {
    pub(super) async fn run(self, common: &Common) -> Done {
        let (config, name) = (common.config()?, &self.upstream);
        Storage::require_lasting(&config).map_err(Exit::Usage)?;
        let store = Storage::open(&config).await.map_err(Exit::Usage)?;
        let client = crate::wiring::mcp_client(&config, &store, name).map_err(Exit::Usage)?;
        let show = |url: &str| {
            aside("Open this in a browser, and log in:");
            put_line(url);
        };
        client.log_in(self.port, show).await.map_err(|failure| {
            let failure = failure.about(format_args!("upstream {name}"));
            if failure.kind == FailureKind::Invalid { Exit::Usage(failure) } else { Exit::Failed(failure) }
        })?;
        aside(&format!("Logged in to {name}."));
        Ok(())
    }
}
