//! OAuth for an upstream: client credentials, or the tokens of a login, which the store keeps for every replica.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, ClientCredentialsConfig, CredentialStore,
    OAuthClientConfig, StoredCredentials, WWWAuthenticateParams,
};
use sandgate_core::{Failure, FailureKind, Result, Store, Write, abridge};
use sandgate_net::{RotatingSecret, shown};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

/// Whose data the logins are. No plugin's name has a control character.
const OWNER: &str = "\u{1}logins";

/// How the gateway gets an upstream's tokens. It holds a secret, so it has no `Debug`.
#[derive(Clone)]
pub struct OAuth {
    /// Whether a person logs in. If not, the client's id and secret are its credentials.
    pub by_login: bool,
    /// With none, the client registers itself.
    pub client_id: Option<String>,
    /// The client's secret.
    pub client_secret: Option<String>,
    /// With none, the server says which.
    pub scopes: Vec<String>,
    /// A document that describes the client, and stands for its id.
    pub client_metadata_url: Option<String>,
    /// Where a login is kept.
    pub store: Arc<dyn Store>,
    /// The login's token as it changes, so that replies can be stripped of it.
    pub access_token: RotatingSecret,
}

/// What is kept of a login. This form is stored.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Login {
    /// The authorization server as it was then. The refresh token goes to no other.
    pub(super) server: Option<AuthorizationMetadata>,
    pub(super) client_secret: Option<String>,
    pub(super) credentials: Option<StoredCredentials>,
    /// Scopes that the upstream has since asked for.
    pub(super) wanted: Vec<String>,
}

/// One upstream's place in the store.
#[derive(Clone)]
pub(super) struct Vault {
    store: Arc<dyn Store>,
    key: String,
    access_token: RotatingSecret,
}

impl OAuth {
    /// A login is for a name and a URL, so that its tokens do not follow a name to another server.
    pub(super) fn vault(&self, upstream: &str, url: &Url) -> Vault {
        let key = json!([upstream, shown(url)]).to_string();
        Vault { store: self.store.clone(), key, access_token: self.access_token.clone() }
    }

    /// What attaches and refreshes the tokens of the last login, if there has been one.
    pub(super) async fn logged_in(&self, upstream: &str, url: &Url) -> Result<AuthorizationManager> {
        let (vault, mut manager) = (self.vault(upstream, url), manager(url).await?);
        if let Login { server: Some(server), client_secret, credentials: Some(credentials), .. } = vault.read().await? {
            manager.set_metadata(server);
            let mut client = OAuthClientConfig::new(credentials.client_id, url.as_str());
            client.client_secret = self.client_secret.clone().or(client_secret);
            manager.configure_client(client).map_err(failure)?;
        }
        manager.set_credential_store(vault);
        Ok(manager)
    }

    /// A token for one connection.
    pub(super) async fn token(&self, upstream: &str, url: &Url) -> Result<Option<String>> {
        if self.by_login {
            return match self.logged_in(upstream, url).await?.get_access_token().await {
                Err(AuthError::AuthorizationRequired) => Ok(None),
                token => token.map(Some).map_err(failure),
            };
        }
        let mut manager = manager(url).await?;
        let server = manager.resolve_metadata().await.map_err(failure)?.metadata;
        manager.set_metadata(server);
        let config = ClientCredentialsConfig::ClientSecret {
            client_id: self.client_id.clone().unwrap_or_default(),
            client_secret: self.client_secret.clone().unwrap_or_default(),
            scopes: if self.scopes.is_empty() { manager.select_scopes(None, &[]) } else { self.scopes.clone() },
            resource: Some(url.to_string()),
        };
        manager.configure_client_credentials(&config).map_err(failure)?;
        let granted = manager.exchange_client_credentials(&config).await.map_err(failure)?;
        Ok(json!(granted)["access_token"].as_str().map(Into::into))
    }

    /// What to tell the operator of a challenge. A scope that it names is noted for the next login.
    pub(super) async fn advice(&self, upstream: &str, url: &Url, challenge: &str) -> Result<String> {
        let challenge = WWWAuthenticateParams::parse(challenge, url);
        let lacking =
            challenge.is_insufficient_scope().then_some(challenge.scope).flatten().map(|scope| abridge(&scope, 1000));
        let problem =
            lacking.as_ref().map_or("it wants a valid token".into(), |scope| format!("it wants the scope {scope:?}"));
        if !self.by_login {
            return Ok(format!("{problem}; check its `oauth`"));
        }
        if let Some(scope) = lacking {
            self.vault(upstream, url).edit(|login| login.wanted = scope.split(' ').map(Into::into).collect()).await?;
        }
        Ok(format!("{problem}; run `sandgate login {upstream}`"))
    }
}

impl Vault {
    pub(super) async fn read(&self) -> Result<Login> {
        Ok(self.read_bytes().await?.1)
    }

    async fn read_bytes(&self) -> Result<(Option<Vec<u8>>, Login)> {
        let stored = self.store.value(OWNER, &self.key).await?;
        // One that cannot be read is mended by logging in again.
        let login = stored.as_ref().and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default();
        Ok((stored, login))
    }

    fn note_token(&self, credentials: &StoredCredentials) {
        if let Some(token) = json!(credentials.token_response)["access_token"].as_str() {
            self.access_token.set(token);
        }
    }

    pub(super) async fn edit(&self, edit: impl Fn(&mut Login)) -> Result<()> {
        loop {
            let (before, mut login) = self.read_bytes().await?;
            edit(&mut login);
            let (after, expected) = (json!(login).to_string(), Some(before.as_deref()));
            let write =
                Write::Value { owner: OWNER, key: &self.key, value: Some(after.as_bytes()), expected, quota: 64 << 20 };
            if self.store.write(write, None).await? == sandgate_core::Written::Done {
                return Ok(());
            }
        }
    }
}

/// `rmcp` sends no token that it has not loaded from here or saved here.
#[async_trait]
impl CredentialStore for Vault {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().await.map_err(unstored)?.credentials.inspect(|credentials| self.note_token(credentials)))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.note_token(&credentials);
        self.edit(|login| login.credentials = Some(credentials.clone())).await.map_err(unstored)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.edit(|login| login.credentials = None).await.map_err(unstored)
    }
}

/// A public server may not send us to a private address for its metadata.
pub(super) async fn manager(url: &Url) -> Result<AuthorizationManager> {
    sandgate_net::install_tls();
    match sandgate_net::is_private(url).await {
        true => AuthorizationManager::new_allowing_private_addresses(url.as_str()).await,
        false => AuthorizationManager::new(url.as_str()).await,
    }
    .map_err(failure)
}

pub(super) fn failure(error: AuthError) -> Failure {
    FailureKind::Unavailable.because(format!("no OAuth token: {}", abridge(&error.to_string(), 400)))
}

fn unstored(failure: Failure) -> AuthError {
    AuthError::CredentialStoreError(failure.message)
}
