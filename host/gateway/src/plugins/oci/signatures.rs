//! Finding the signatures that cosign has put beside an artifact.

use futures::TryStreamExt;
use oci_client::Reference;
use sandgate_core::{FailureKind, Result};
use serde_json::{Value, json};

use super::{list, registry::Registry};
use crate::plugins::trust::Statement;

const COSIGN_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const MAX_SIGNATURE: usize = 1 << 20;

impl Registry<'_> {
    /// Cosign 2 puts signatures under a tag. Cosign 3 makes them referrers, which older registries list under another.
    pub(super) async fn statements(&self, manifest_digest: &str) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        for layer in list(&self.tagged(format!("sha256-{manifest_digest}.sig")).await?["layers"]) {
            if let Some(signature) = layer["annotations"][COSIGN_ANNOTATION].as_str() {
                let payload = self.small_blob(layer).await?;
                statements.push(Statement { payload_type: None, payload, signature: signature.into() });
            }
        }
        let subject = self.reference.clone_with_digest(format!("sha256:{manifest_digest}"));
        let referrers = match self.client.pull_referrers(&subject, None).await {
            Ok(index) if !index.manifests.is_empty() => json!(index),
            _ => self.tagged(format!("sha256-{manifest_digest}")).await?,
        };
        let is_bundle =
            |layer: &&Value| layer["mediaType"].as_str().is_some_and(|kind| kind.contains("sigstore.bundle"));
        for digest in list(&referrers["manifests"]).filter_map(|referrer| referrer["digest"].as_str()) {
            let manifest = json_or_null(&self.manifest(&self.reference.clone_with_digest(digest.into())).await?);
            for layer in list(&manifest["layers"]).filter(is_bundle) {
                statements.extend(Statement::of_bundle(&json_or_null(&self.small_blob(layer).await?)));
            }
        }
        Ok(statements)
    }

    /// The manifest under a tag; null if there is none.
    async fn tagged(&self, tag: String) -> Result<Value> {
        let tagged = Reference::with_tag(self.reference.registry().into(), self.reference.repository().into(), tag);
        match self.manifest(&tagged).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Ok(Value::Null),
            manifest => Ok(json_or_null(&manifest?)),
        }
    }

    async fn small_blob(&self, layer: &Value) -> Result<String> {
        let digest = layer["digest"].as_str().unwrap_or_default();
        let blob = self.client.pull_blob_stream(self.reference, digest).await.map_err(|error| self.failure(error))?;
        let (mut chunks, mut bytes) = (blob.map_err(|error| FailureKind::Failed.because(error)), Vec::new());
        while let Some(chunk) = chunks.try_next().await?.filter(|_| bytes.len() < MAX_SIGNATURE) {
            bytes.extend(chunk);
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

fn json_or_null(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}
