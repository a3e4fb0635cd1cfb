//! Reaching a registry: its address, Docker's credentials, and its errors.

use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::{
    Client, Reference,
    client::{ClientConfig, ClientProtocol},
    errors::{OciDistributionError, OciErrorCode},
    manifest::{
        IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
    },
    secrets::RegistryAuth,
};
use sandgate_core::{Failure, FailureKind, Result, abridge};
use url::Url;

/// One repository.
pub(super) struct Registry<'a> {
    pub(super) client: Client,
    pub(super) auth: RegistryAuth,
    pub(super) reference: &'a Reference,
    url: Url,
}

impl<'a> Registry<'a> {
    /// `actions` are those of a token's scope, such as `pull`.
    pub(super) async fn of(reference: &'a Reference, actions: &str) -> Result<Self> {
        let host = reference.resolve_registry();
        let mut url = Url::parse(&format!("https://{host}")).map_err(|error| FailureKind::Invalid.because(error))?;
        let is_local = sandgate_net::is_loopback(&url);
        if is_local {
            let _ = url.set_scheme("http");
        }
        sandgate_net::install_tls();
        let config = ClientConfig {
            protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(Duration::from_secs(10)),
            read_timeout: Some(Duration::from_secs(60)),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config).map_err(|error| FailureKind::Unavailable.because(error))?;
        // Docker keeps its own hub's credentials under this name.
        let server = if host == "index.docker.io" { "https://index.docker.io/v1/".to_owned() } else { host.to_owned() };
        let credentials = tokio::task::spawn_blocking(move || credentials(&server))
            .await
            .map_err(|error| FailureKind::Failed.because(error))?;
        let auth = match credentials {
            Some(DockerCredential::UsernamePassword(user, password)) => RegistryAuth::Basic(user, password),
            Some(DockerCredential::IdentityToken(token)) => {
                let scope = format!("repository:{}:{actions}", reference.repository());
                super::identity::access_token(&url, &token, &scope)
                    .await?
                    .map_or(RegistryAuth::Anonymous, RegistryAuth::Bearer)
            }
            None => RegistryAuth::Anonymous,
        };
        Ok(Self { client, auth, reference, url })
    }

    pub(super) async fn manifest(&self, reference: &Reference) -> Result<String> {
        let accepted = [
            OCI_IMAGE_MEDIA_TYPE,
            IMAGE_MANIFEST_MEDIA_TYPE,
            OCI_IMAGE_INDEX_MEDIA_TYPE,
            IMAGE_MANIFEST_LIST_MEDIA_TYPE,
        ];
        let (bytes, _) = self
            .client
            .pull_manifest_raw(reference, &self.auth, &accepted)
            .await
            .map_err(|error| self.failure(error))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    pub(super) fn failure(&self, error: OciDistributionError) -> Failure {
        let host = self.reference.registry();
        let denied =
            || FailureKind::Denied.because(format!("the registry wants other credentials; run `docker login {host}`"));
        let missing = || FailureKind::NotFound.because("the registry has no such repository or tag");
        match error {
            OciDistributionError::RequestError(error) if error.status().is_none() => {
                sandgate_net::unreachable(&self.url, &error)
            }
            OciDistributionError::AuthenticationFailure(_) | OciDistributionError::UnauthorizedError { .. } => denied(),
            OciDistributionError::ServerError { code: 401 | 403, .. } => denied(),
            OciDistributionError::ImageManifestNotFoundError(_)
            | OciDistributionError::ServerError { code: 404, .. } => missing(),
            OciDistributionError::RegistryError { ref envelope, .. } => {
                match envelope.errors.first().map(|error| &error.code) {
                    Some(OciErrorCode::Unauthorized | OciErrorCode::Denied) => denied(),
                    Some(OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound) => {
                        missing()
                    }
                    _ => FailureKind::Failed.because(abridge(&error.to_string(), 400)),
                }
            }
            OciDistributionError::ServerError { code: 500.., .. } => {
                FailureKind::Unavailable.because(abridge(&error.to_string(), 400))
            }
            other => FailureKind::Failed.because(abridge(&other.to_string(), 400)),
        }
    }
}

/// From Docker's config file, or the helper that it names.
fn credentials(server: &str) -> Option<DockerCredential> {
    match docker_credential::get_credential(server) {
        Ok(credentials) => return Some(credentials),
        // A helper fails in this way too when it merely has nothing for the server. Its output may hold a secret.
        Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
            tracing::debug!("{helper} has no credentials for {server}")
        }
        Err(
            CredentialRetrievalError::NoCredentialConfigured
            | CredentialRetrievalError::ConfigNotFound
            | CredentialRetrievalError::ConfigReadError,
        ) => {}
        Err(error) => tracing::warn!("Docker's credentials for {server} cannot be read: {error}"),
    }
    None
}
