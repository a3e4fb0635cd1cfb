//! Components in an OCI registry, in the CNCF's Wasm artifact layout.

mod identity;
mod registry;
mod signatures;

use futures::TryStreamExt;
use oci_client::{
    Reference,
    client::{Config, ImageLayer},
    manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest},
};
use sandgate_core::{FailureKind, Result};
use sandgate_sandbox::package::{self, digest};
use serde_json::{Value, json};

use self::registry::Registry;
use super::{download::collect, trust::Evidence};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
/// What tools wrote before the layout was settled.
const OLDER_LAYER_TYPES: [&str; 2] =
    ["application/vnd.wasm.content.layer.v1+wasm", "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm"];
/// How many entries of a manifest's list are looked at.
const MAX_LISTED: usize = 32;

pub(super) async fn pull(reference: &Reference, with_signatures: bool) -> Result<(Vec<u8>, Evidence)> {
    let registry = Registry::of(reference, "pull").await?;
    let (mut text, mut index) = (registry.manifest(reference).await?, String::new());
    let outer: Value = serde_json::from_str(&text).unwrap_or_default();
    let mut listed: Vec<_> = list(&outer["manifests"]).collect();
    listed.sort_by_key(|entry| entry["platform"]["architecture"] != "wasm");
    for digest in listed.iter().filter_map(|entry| entry["digest"].as_str()) {
        let inner = registry.manifest(&reference.clone_with_digest(digest.into())).await?;
        if wasm_layer(&inner).is_some() {
            index = std::mem::replace(&mut text, inner);
            break;
        }
    }
    let layer = wasm_layer(&text);
    let layer = layer.ok_or_else(|| {
        FailureKind::Invalid.because(format!("it is no Wasm artifact: it has no layer of type {LAYER_TYPE}"))
    })?;

    let blob =
        registry.client.pull_blob_stream(reference, layer.as_str()).await.map_err(|error| registry.failure(error))?;
    let length = blob.content_length;
    let bytes =
        collect(&format!("oci://{reference}"), length, blob.map_err(|error| FailureKind::Failed.because(error)))
            .await?;
    if layer != format!("sha256:{}", digest(&bytes)) {
        return Err(FailureKind::Failed.because("the registry sent bytes that do not have the layer's digest"));
    }
    let mut statements = Vec::new();
    for signed in [&text, &index].into_iter().filter(|signed| with_signatures && !signed.is_empty()) {
        statements.extend(registry.statements(&digest(signed.as_bytes())).await?);
    }
    Ok((bytes, Evidence { direct: Vec::new(), manifest: text, index, statements }))
}

/// The digest of a manifest's component.
fn wasm_layer(manifest: &str) -> Option<String> {
    let manifest: Value = serde_json::from_str(manifest).ok()?;
    let is_wasm = |layer: &&Value| {
        layer["mediaType"].as_str().is_some_and(|kind| kind == LAYER_TYPE || OLDER_LAYER_TYPES.contains(&kind))
    };
    list(&manifest["layers"]).find(is_wasm)?["digest"].as_str().map(Into::into)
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
    let registry = Registry::of(reference, "pull,push").await?;
    registry
        .client
        .push(reference, &layers, config, &registry.auth, Some(manifest))
        .await
        .map_err(|error| registry.failure(error))?;
    Ok(format!("sha256:{}", digest(registry.manifest(reference).await?.as_bytes())))
}

fn list(items: &Value) -> impl Iterator<Item = &Value> {
    items.as_array().into_iter().flatten().take(MAX_LISTED)
}
