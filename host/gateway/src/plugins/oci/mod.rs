//! Components in an OCI registry, in the CNCF's Wasm artifact layout.

use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures::TryStreamExt;
use oci_client::{
    Client, Reference,
    client::{ClientConfig, ClientProtocol, Config, ImageLayer},
    errors::{OciDistributionError, OciErrorCode},
    manifest::{IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageManifest},
    secrets::RegistryAuth,
};
use sandgate_core::{Failure, FailureKind, Result, abridge};
use sandgate_sandbox::package::{self, digest};
use serde_json::{Value, json};
use url::Url;

use super::{
    download::collect,
    trust::{Evidence, Statement},
};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
/// What tools wrote before the layout was settled.
const OLDER_LAYER_TYPES: [&str; 2] =
    ["application/vnd.wasm.content.layer.v1+wasm", "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm"];
const COSIGN_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
/// How many signatures of each form are looked at, and how large one may be.
const MAX_SIGNATURES: usize = 32;
const MAX_SIGNATURE: usize = 1 << 20;

/// One repository.
struct Registry<'a> {
    client: Client,
    auth: RegistryAuth,
    reference: &'a Reference,
    url: Url,
}

pub(super) async fn pull(reference: &Reference, with_signatures: bool) -> Result<(Vec<u8>, Evidence)> {
    let registry = Registry::of(reference).await?;
    let text = registry.manifest(reference).await?;
    let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
    let is_wasm = |layer: &&Value| {
        layer["mediaType"].as_str().is_some_and(|kind| kind == LAYER_TYPE || OLDER_LAYER_TYPES.contains(&kind))
    };
    let layer = list(&manifest["layers"]).find(is_wasm).and_then(|layer| layer["digest"].as_str());
    let layer = layer.ok_or_else(|| {
        FailureKind::Invalid.because(format!("it is no Wasm artifact: it has no layer of type {LAYER_TYPE}"))
    })?;

    let blob = registry.client.pull_blob_stream(reference, layer).await.map_err(|error| registry.failure(error))?;
    let length = blob.content_length;
    let bytes =
        collect(&format!("oci://{reference}"), length, blob.map_err(|error| FailureKind::Failed.because(error)))
            .await?;
    if layer != format!("sha256:{}", digest(&bytes)) {
        return Err(FailureKind::Failed.because("the registry sent bytes that do not have the layer's digest"));
    }
    let statements = if with_signatures { registry.statements(&digest(text.as_bytes())).await? } else { Vec::new() };
    Ok((bytes, Evidence { direct: Vec::new(), manifest: text, statements }))
}

/// Returns the digest of the manifest, which is what cosign signs.
pub(crate) async fn push(component: Vec<u8>, reference: &Reference) -> Result<String> {
    let (imports, exports) = package::interfaces(&component)?;
    let config = json!({
        "created": chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [format!("sha256:{}", digest(&component))],
        "component": {"imports": imports, "exports": exports},
    });
    let (config, layers) = (
        Config::new(config.to_string(), CONFIG_TYPE.into(), None),
        [ImageLayer::new(component, LAYER_TYPE.into(), None)],
    );
    let mut manifest = OciImageManifest::build(&layers, &config, None);
    manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
    let registry = Registry::of(reference).await?;
    registry
        .client
        .push(reference, &layers, config, &registry.auth, Some(manifest))
        .await
        .map_err(|error| registry.failure(error))?;
    Ok(format!("sha256:{}", digest(registry.manifest(reference).await?.as_bytes())))
}

impl<'a> Registry<'a> {
    async fn of(reference: &'a Reference) -> Result<Self> {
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
        let auth = tokio::task::spawn_blocking(move || credentials(&server))
            .await
            .map_err(|error| FailureKind::Failed.because(error))?;
        Ok(Self { client, auth, reference, url })
    }

    async fn manifest(&self, reference: &Reference) -> Result<String> {
        let accepted = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE];
        let (bytes, _) = self
            .client
            .pull_manifest_raw(reference, &self.auth, &accepted)
            .await
            .map_err(|error| self.failure(error))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// The manifest under a tag; null if there is none.
    async fn tagged(&self, tag: String) -> Result<Value> {
        match self
            .manifest(&Reference::with_tag(self.reference.registry().into(), self.reference.repository().into(), tag))
            .await
        {
            Err(failure) if failure.kind == FailureKind::NotFound => Ok(Value::Null),
            manifest => Ok(serde_json::from_str(&manifest?).unwrap_or_default()),
        }
    }

    async fn small_blob(&self, layer: &Value) -> Result<String> {
        let digest = layer["digest"].as_str().unwrap_or_default();
        let mut chunks =
            self.client.pull_blob_stream(self.reference, digest).await.map_err(|error| self.failure(error))?;
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks
            .try_next()
            .await
            .map_err(|error| FailureKind::Failed.because(error))?
            .filter(|_| bytes.len() < MAX_SIGNATURE)
        {
            bytes.extend(chunk);
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Cosign 2 puts signatures under a tag. Cosign 3 makes them referrers, which older registries list under another.
    async fn statements(&self, manifest_digest: &str) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        for layer in list(&self.tagged(format!("sha256-{manifest_digest}.sig")).await?["layers"]) {
            if let Some(signature) = layer["annotations"][COSIGN_ANNOTATION].as_str() {
                statements.push(Statement {
                    payload_type: None,
                    payload: self.small_blob(layer).await?,
                    signature: signature.into(),
                });
            }
        }
        let referrers = match self
            .client
            .pull_referrers(&self.reference.clone_with_digest(format!("sha256:{manifest_digest}")), None)
            .await
        {
            Ok(index) if !index.manifests.is_empty() => json!(index),
            _ => self.tagged(format!("sha256-{manifest_digest}")).await?,
        };
        for digest in list(&referrers["manifests"]).filter_map(|referrer| referrer["digest"].as_str()) {
            let manifest: Value =
                serde_json::from_str(&self.manifest(&self.reference.clone_with_digest(digest.into())).await?)
                    .unwrap_or_default();
            for layer in list(&manifest["layers"])
                .filter(|layer| layer["mediaType"].as_str().is_some_and(|kind| kind.contains("sigstore.bundle")))
            {
                statements.extend(Statement::of_bundle(
                    &serde_json::from_str(&self.small_blob(layer).await?).unwrap_or_default(),
                ));
            }
        }
        Ok(statements)
    }

    fn failure(&self, error: OciDistributionError) -> Failure {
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

fn list(items: &Value) -> impl Iterator<Item = &Value> {
    items.as_array().into_iter().flatten().take(MAX_SIGNATURES)
}

/// From Docker's config file, or the helper that it names.
fn credentials(server: &str) -> RegistryAuth {
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => return RegistryAuth::Basic(user, password),
        // The user name that Docker itself sends with such a token.
        Ok(DockerCredential::IdentityToken(token)) => return RegistryAuth::Basic("<token>".into(), token),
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
    RegistryAuth::Anonymous
}
