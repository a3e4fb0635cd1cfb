//! `sandgate login` and `sandgate forget-tokens`. They work on the store, so no gateway need run.

use std::time::Duration;

use axum::{Router, extract::Query, http::StatusCode, routing::get};
use sandgate_core::{Caller, FailureKind, Result};
use sandgate_mcp::McpClient;
use sandgate_oauth::{Account, Callback, Vault};
use tokio::{net::TcpListener, sync::mpsc};

use super::{
    Common, Done, Exit,
    terminal::{aside, put_line},
};
use crate::{storage::Storage, wiring::Foundation};

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub(super) struct Login {
    /// An upstream with `oauth`, or PLUGIN@HOST for a plugin's secrets
    upstream: String,
    /// The port of loopback that the browser comes back to [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

impl Login {
    pub(super) async fn run(self, common: &Common) -> Done {
        let (config, name) = (common.config()?, &self.upstream);
        Storage::require_lasting(&config).map_err(Exit::Usage)?;
        let foundation = Foundation::open(&config).await.map_err(Exit::Usage)?;
        foundation.vault.require_key().map_err(Exit::Usage)?;
        let (account, server) = crate::wiring::account(&config, &foundation, name).map_err(Exit::Usage)?;
        let server = server.filter(|_| config.settings.upstreams.get(name).is_some_and(|own| own.mcp.is_some()));
        let logging_in = log_in(&account, server.as_deref(), self.port).await;
        logging_in.map_err(|failure| failure.about(format_args!("upstream {name}")))?;
        aside(&format!("Logged in to {name}."));
        Ok(())
    }
}

async fn log_in(account: &Account, server: Option<&McpClient>, port: u16) -> Result<()> {
    let taken = |error| FailureKind::Unavailable.because(format!("cannot listen on port {port}: {error}"));
    let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(taken)?;
    let redirect = format!("http://{}/callback", listener.local_addr().map_err(taken)?);
    let challenge = match server {
        Some(server) => server.challenge().await?,
        None => None,
    };
    let visit = account.begin(Caller::LOCAL, &redirect, challenge).await?;
    aside("Open this in a browser, and log in:");
    put_line(visit.url.as_str());
    account.finish(&callback(listener, visit.state).await?, &visit.proof).await.map(drop)
}

/// The parameters with which the browser comes back. A request with another state is not ours, and changes nothing.
async fn callback(listener: TcpListener, state: String) -> Result<Callback> {
    let (sender, mut returns) = mpsc::channel(1);
    let page = async move |Query(parameters): Query<Callback>| match parameters.get("state") == Some(&state) {
        true => (
            sender.try_send(parameters).map_or(StatusCode::CONFLICT, |()| StatusCode::OK),
            "You can close this page, and return to Sandgate.",
        ),
        false => (StatusCode::BAD_REQUEST, "This is not the login that Sandgate waits for."),
    };
    let (done, ending) = tokio::sync::oneshot::channel::<()>();
    let serving = axum::serve(listener, Router::new().route("/callback", get(page)))
        .with_graceful_shutdown(async { drop(ending.await) });
    let serving = tokio::spawn(serving.into_future());
    let returned = tokio::time::timeout(PATIENCE, returns.recv()).await.ok().flatten();
    drop(done);
    drop(tokio::time::timeout(Duration::from_secs(1), serving).await);
    returned.ok_or_else(|| FailureKind::Timeout.because("nobody logged in within 5 minutes"))
}

pub(super) async fn forget_tokens(common: &Common) -> Done {
    let config = common.config()?;
    Storage::require_lasting(&config).map_err(Exit::Usage)?;
    let count = Vault::forget_all(&*Storage::open(&config).await.map_err(Exit::Usage)?).await?;
    aside(&format!("Deleted the store's tokens ({count}). Everyone must connect again."));
    Ok(())
}
