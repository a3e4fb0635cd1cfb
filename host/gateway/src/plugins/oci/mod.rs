//! Components in an OCI registry, in the CNCF's Wasm artifact layout.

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

fn list(items: &Value) -> impl Iterator<Item = &Value> {
    items.as_array().into_iter().flatten().take(MAX_LISTED)
}
