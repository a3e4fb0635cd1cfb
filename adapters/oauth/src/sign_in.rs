//! Signing a person in to the console at the gateway's own issuer. Nothing is stored: the browser keeps the ticket.

use std::time::{Duration, Instant};

use base64::prelude::*;
use sandgate_core::{FailureKind, Result, new_id};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    Callback, Settings,
    client::Client,
    code_flow::{Asking, CodeFlow},
    server::Server,
};

/// Anyone can start a sign-in, so the gateway registers no more often than this.
const REGISTERED_FOR: Duration = Duration::from_secs(3600);

/// The console as an OAuth client.
#[derive(Default)]
pub struct ConsoleSignIn {
    /// The redirect URI that it has registered with, its id, and when.
    registered: Mutex<Option<(String, String, Instant)>>,
}

/// A sign-in that has begun.
pub struct Started {
    /// Where to send the browser.
    pub url: String,
    /// What it must come back with.
    pub state: String,
    /// What redeems the code.
    pub ticket: String,
}

impl ConsoleSignIn {
    /// `issuer` is the issuer's metadata. The token is asked for the settings' `service`.
    pub async fn start(&self, mut settings: Settings, issuer: &Value, redirect: &str) -> Result<Started> {
        let mut registered = self.registered.lock().await;
        registered.take_if(|(with, _, at)| with != redirect || at.elapsed() > REGISTERED_FOR);
        settings.client_id = settings.client_id.or(registered.as_ref().map(|(_, id, _)| id.clone()));
        let (server, state) = (Server::described_by(&settings, issuer).await?, new_id());
        let asking = Asking {
            redirect,
            state: &state,
            scopes: settings.scopes.clone(),
            resource: Some(settings.service.as_str()),
        };
        let (CodeFlow { client, verifier, .. }, url) = CodeFlow::begin(server, &settings, asking).await?;
        registered.get_or_insert_with(|| (redirect.into(), client.id.clone(), Instant::now()));
        let ticket = BASE64_URL_SAFE_NO_PAD.encode(json!([client.id, verifier]).to_string());
        Ok(Started { url: url.into(), state, ticket })
    }

    /// Gives the person's access token.
    pub async fn finish(
        settings: &Settings,
        issuer: &Value,
        redirect: &str,
        code: &str,
        ticket: &str,
    ) -> Result<String> {
        let ticket = BASE64_URL_SAFE_NO_PAD.decode(ticket).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let (id, verifier) =
            ticket.ok_or_else(|| FailureKind::Invalid.because("the ticket is not one that this gateway gave"))?;
        let client = Server::described_by(settings, issuer).await?.client(settings.client_id.clone().unwrap_or(id))?;
        let client = Client { resource: Some(settings.service.to_string()), ..client };
        let flow = CodeFlow { client, redirect: redirect.into(), verifier, scopes: Vec::new(), issuer: None };
        Ok(flow.finish(settings, &Callback::from([("code".into(), code.into())])).await?.access)
    }
}
