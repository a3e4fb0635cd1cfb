//! OAuth's code flow, with a person at a browser.

use std::{collections::HashMap, time::Duration};

use axum::{Router, extract::Query, http::StatusCode, routing::get};
use rmcp::transport::auth::{AuthorizationRequest, AuthorizationSession, CredentialStore, InMemoryCredentialStore};
use sandgate_core::{FailureKind, Result, abridge};
use tokio::{net::TcpListener, sync::mpsc};
use url::Url;

use super::{
    Address, McpClient,
    connection::{CHALLENGE, challenge_of},
    oauth::{self, Login, failure},
};

const PATIENCE: Duration = Duration::from_secs(300);

type Parameters = HashMap<String, String>;

impl McpClient {
    /// Gives `show` the URL to visit, waits for the browser to come back to this loopback port, and stores the tokens.
    pub async fn log_in(&self, port: u16, show: impl FnOnce(&str)) -> Result<()> {
        let (Address::Http { url, .. }, Some(settings)) =
            (&self.address, self.options.oauth.as_ref().filter(|oauth| oauth.by_login))
        else {
            return Err(FailureKind::Invalid
                .because("it takes no login; that needs an `mcp` URL, and `oauth = {}` with the grant \"code\""));
        };
        let taken = |error| FailureKind::Unavailable.because(format!("cannot listen on port {port}: {error}"));
        let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(taken)?;
        let redirect = format!("http://{}/callback", listener.local_addr().map_err(taken)?);

        let (vault, granted, mut manager) =
            (settings.vault(&self.name, url), InMemoryCredentialStore::new(), oauth::manager(url).await?);
        manager.set_credential_store(granted.clone());
        let server = manager
            .resolve_metadata_from_challenge(self.challenge().await?.as_deref())
            .await
            .map_err(failure)?
            .metadata;
        manager.set_metadata(server.clone());
        let mut scopes =
            if settings.scopes.is_empty() { manager.select_initial_scopes(&[]).await } else { settings.scopes.clone() };
        let Login { wanted, credentials, .. } = vault.read().await?;
        let earlier =
            credentials.filter(|_| !wanted.is_empty()).into_iter().flat_map(|credentials| credentials.granted_scopes);
        for scope in earlier.chain(wanted.clone()) {
            scopes.extend((!scopes.contains(&scope)).then_some(scope));
        }

        let mut request = AuthorizationRequest::new(&redirect).with_scopes(&scopes);
        (request.client_id, request.client_secret) = (settings.client_id.clone(), settings.client_secret.clone());
        let takes_documents =
            server.additional_fields.get("client_id_metadata_document_supported") == Some(&true.into());
        request.client_metadata_url = settings.client_metadata_url.clone().filter(|_| takes_documents);
        // The session would register too, but keep the secret that a refresh needs to itself.
        if request.client_id.is_none() && request.client_metadata_url.is_none() {
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client("Sandgate", &redirect, &scopes).await.map_err(failure)?;
            (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
        }
        let client_secret = request.client_secret.clone().filter(|_| settings.client_secret.is_none());
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| failure(error))?;

        let visit = Url::parse(session.get_authorization_url()).map_err(|error| FailureKind::Failed.because(error))?;
        let state = visit
            .query_pairs()
            .find(|(key, _)| key == "state")
            .map(|(_, state)| state.into_owned())
            .unwrap_or_default();
        show(visit.as_str());
        let returned = callback(listener, state.clone()).await?;
        let refused = || {
            let said: Vec<_> =
                ["error", "error_description"].iter().filter_map(|key| returned.get(*key).cloned()).collect();
            FailureKind::Denied.because(format!("the login was refused: {}", abridge(&said.join(": "), 300)))
        };
        let (code, issuer) = (returned.get("code").ok_or_else(refused)?, returned.get("iss").map(String::as_str));
        session.handle_callback_with_issuer(code, &state, issuer).await.map_err(failure)?;
        let credentials = granted.load().await.map_err(failure)?;
        let fresh = || Login {
            server: Some(server.clone()),
            client_secret: client_secret.clone(),
            credentials: credentials.clone(),
            wanted: Vec::new(),
        };
        vault.edit(|login| *login = fresh()).await
    }

    /// What the server says to a client with no token. Some let that one connect, and refuse only its list.
    async fn challenge(&self) -> Result<Option<String>> {
        let listing = async {
            let connection = self.open(self.options.headers.lister(), Default::default(), None).await?;
            connection.plain_request("tools/list", serde_json::json!({})).await
        };
        match listing.await {
            Err(failure) if failure.kind == FailureKind::Unavailable && failure.detail(CHALLENGE).is_none() => {
                Err(failure)
            }
            listed => Ok(challenge_of(&listed)),
        }
    }
}

/// The parameters with which the browser comes back. A request with another state is not ours, and changes nothing.
async fn callback(listener: TcpListener, state: String) -> Result<Parameters> {
    let (sender, mut returns) = mpsc::channel(1);
    let page = async move |Query(parameters): Query<Parameters>| match parameters.get("state") == Some(&state) {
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
