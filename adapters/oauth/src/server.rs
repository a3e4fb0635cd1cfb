//! A service's authorization server: the one that the operator wrote, or else the one that the service names.

use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata};
use sandgate_core::{Failure, FailureKind, Result, abridge};
use sandgate_net::{is_private, secure_url, web_url};
use serde_json::{Value, json};

use crate::{
    Settings,
    client::{Authentication, Client},
};

pub(crate) struct Server {
    pub(crate) manager: AuthorizationManager,
    pub(crate) metadata: AuthorizationMetadata,
    /// Whether the service has named it. If so, it takes a `resource`.
    pub(crate) is_discovered: bool,
    may_be_private: bool,
}

impl Server {
    /// `challenge` is what the service says to a request with no token, if that is known.
    pub(crate) async fn of(settings: &Settings, challenge: Option<&str>) -> Result<Self> {
        if let (Some(authorize), Some(token)) = (&settings.authorization_url, &settings.token_url) {
            let written = json!({
                "authorization_endpoint": authorize,
                "token_endpoint": token,
                "code_challenge_methods_supported": ["S256"],
            });
            return Self::described_by(settings, &written).await;
        }
        // A public service may not send us to a private address.
        let may_be_private = is_private(&settings.service).await;
        let mut manager = manager(settings, may_be_private).await?;
        let challenge = challenge.filter(|challenge| !challenge.is_empty());
        let metadata = manager.resolve_metadata_from_challenge(challenge).await.map_err(failure)?.metadata;
        manager.set_metadata(metadata.clone());
        Ok(Self { manager, metadata, is_discovered: true, may_be_private })
    }

    /// One that the operator has chosen, by its RFC 8414 metadata.
    pub(crate) async fn described_by(settings: &Settings, metadata: &Value) -> Result<Self> {
        let unusable = |error| FailureKind::Unavailable.because(format!("the issuer's metadata is not valid: {error}"));
        let metadata: AuthorizationMetadata = sandgate_core::decode(metadata).map_err(unusable)?;
        let mut manager = manager(settings, true).await?;
        manager.set_metadata(metadata.clone());
        Ok(Self { manager, metadata, is_discovered: false, may_be_private: true })
    }

    pub(crate) fn says(&self, key: &str) -> &Value {
        self.metadata.additional_fields.get(key).unwrap_or(&Value::Null)
    }

    /// One of its endpoints. A browser may be sent there, so it must be a web address.
    pub(crate) fn endpoint(&self, text: &str) -> Result<url::Url> {
        let url = if self.may_be_private { web_url(text) } else { secure_url(text) };
        url.ok_or_else(|| {
            FailureKind::Unavailable.because("its authorization server has an endpoint that is no https:// URL")
        })
    }

    /// The client of this id there.
    pub(crate) fn client(&self, id: String) -> Result<Client> {
        Ok(Client {
            token_url: self.endpoint(&self.metadata.token_endpoint)?,
            revocation_url: self.says("revocation_endpoint").as_str().and_then(|url| self.endpoint(url).ok()),
            may_be_private: self.may_be_private,
            authentication: authentication(self.says("token_endpoint_auth_methods_supported")),
            id,
            secret: None,
            resource: None,
        })
    }
}

/// The way to send a secret, of the methods that a server lists.
pub(crate) fn authentication(methods: &Value) -> Authentication {
    let has = |method: &str| methods.as_array().is_some_and(|all| all.contains(&method.into()));
    match (has("client_secret_basic"), has("client_secret_post")) {
        (true, _) => Authentication::Basic,
        (false, true) => Authentication::Body,
        (false, false) => Authentication::Unknown,
    }
}

async fn manager(settings: &Settings, may_be_private: bool) -> Result<AuthorizationManager> {
    sandgate_net::install_tls();
    match may_be_private {
        true => AuthorizationManager::new_allowing_private_addresses(settings.service.as_str()).await,
        false => AuthorizationManager::new(settings.service.as_str()).await,
    }
    .map_err(failure)
}

pub(crate) fn failure(error: AuthError) -> Failure {
    FailureKind::Unavailable.because(format!("no OAuth token: {}", abridge(&error.to_string(), 400)))
}
