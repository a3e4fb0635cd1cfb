//! Signatures, in the forms that cosign writes for a key pair. No transparency log is consulted.

use std::path::{Path, PathBuf};

use base64::prelude::*;
use p256::{
    ecdsa::{Signature, VerifyingKey, signature::Verifier},
    pkcs8::spki::DecodePublicKey,
};
use sandgate_core::{FailureKind, Result};
use sandgate_sandbox::package::digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::text;

/// What `cosign sign-blob` writes beside a file.
pub(super) const SIGNATURE_SUFFIXES: [&str; 2] = [".sigstore.json", ".sig"];
/// The predicate that makes a statement a signature. An attestation has another, and approves nothing.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// The operator's trusted keys.
pub(super) struct Trust {
    pub(super) files: Vec<PathBuf>,
    keys: Vec<VerifyingKey>,
}

/// Signatures that came with a component, unverified. They are kept with a download, so that a restart can check them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Evidence {
    /// Over the component itself, in base64.
    pub(super) direct: Vec<String>,
    /// The OCI manifest that the statements are about.
    pub(super) manifest: String,
    /// The index that lists that manifest, if one was followed. They may be about this instead.
    #[serde(default)]
    pub(super) index: String,
    pub(super) statements: Vec<Statement>,
}

/// A signed statement about an OCI manifest.
#[derive(Serialize, Deserialize)]
pub(super) struct Statement {
    /// Set for a DSSE envelope, which cosign 3 writes. Cosign 2 signs the bare payload.
    pub(super) payload_type: Option<String>,
    pub(super) payload: String,
    /// In base64.
    pub(super) signature: String,
}

impl Trust {
    pub(super) fn read(files: Vec<PathBuf>) -> Result<Self> {
        let keys = files.iter().map(|file| {
            read_key(file).map_err(|failure| failure.about(format_args!("trusted_keys: {}", file.display())))
        });
        Ok(Self { keys: keys.collect::<Result<_>>()?, files })
    }

    pub(super) fn is_required(&self) -> bool {
        !self.keys.is_empty()
    }

    pub(super) fn verify(&self, component: &[u8], evidence: &Evidence) -> Result<()> {
        if !self.is_required() || evidence.direct.iter().any(|signature| self.signed(component, signature)) {
            return Ok(());
        }
        let Evidence { manifest, index, statements, .. } = evidence;
        let lists = |document: &str, key: &str, bytes: &[u8]| {
            let (document, wanted) =
                (serde_json::from_str(document).unwrap_or(Value::Null), format!("sha256:{}", digest(bytes)));
            document[key].as_array().is_some_and(|entries| entries.iter().any(|entry| entry["digest"] == wanted))
        };
        let is_signed = |document: &str| {
            let subject = digest(document.as_bytes());
            statements.iter().any(|statement| {
                statement.names(&subject) && self.signed(&statement.signed_bytes(), &statement.signature)
            })
        };
        if lists(manifest, "layers", component)
            && (is_signed(manifest) || (lists(index, "manifests", manifest.as_bytes()) && is_signed(index)))
        {
            return Ok(());
        }
        Err(FailureKind::Denied.because(match evidence.is_empty() {
            true => {
                "it has no signature, which `trusted_keys` requires; sign it with `cosign sign` or `cosign sign-blob`"
            }
            false => "its signature is not by one of `trusted_keys`, or is for other bytes",
        }))
    }

    fn signed(&self, message: &[u8], signature: &str) -> bool {
        let Ok(der) = BASE64_STANDARD.decode(signature.trim()) else { return false };
        let Ok(signature) = Signature::from_der(&der) else { return false };
        self.keys.iter().any(|key| key.verify(message, &signature).is_ok())
    }
}

fn read_key(file: &Path) -> Result<VerifyingKey> {
    parse_key(&text::read(file)?).ok_or_else(|| {
        FailureKind::Invalid.because("it is no P-256 public key, like the cosign.pub of `cosign generate-key-pair`")
    })
}

/// A pasted key is often indented or wrapped anew, which a strict reader of PEM would refuse.
fn parse_key(pem: &str) -> Option<VerifyingKey> {
    let base64: String = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
    VerifyingKey::from_public_key_der(&BASE64_STANDARD.decode(base64).ok()?).ok()
}

impl Evidence {
    /// From the files beside a component: a Sigstore bundle, cosign's older bundle, or a bare signature.
    pub(super) fn of_files(files: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let signature = |file: Vec<u8>| {
            let text = text::decode(&file).unwrap_or_default();
            let bundle: Value = serde_json::from_str(&text).unwrap_or_default();
            bundle["messageSignature"]["signature"]
                .as_str()
                .or(bundle["base64Signature"].as_str())
                .map_or(text, Into::into)
        };
        Self { direct: files.into_iter().map(signature).collect(), ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.direct.is_empty() && self.statements.is_empty()
    }
}

impl Statement {
    /// Each signature in a Sigstore bundle's envelope.
    pub(super) fn of_bundle(bundle: &Value) -> Vec<Self> {
        let envelope = &bundle["dsseEnvelope"];
        let statement = |signature: &Value| {
            Some(Self {
                payload_type: Some(envelope["payloadType"].as_str()?.into()),
                payload: String::from_utf8(BASE64_STANDARD.decode(envelope["payload"].as_str()?).ok()?).ok()?,
                signature: signature["sig"].as_str()?.into(),
            })
        };
        envelope["signatures"].as_array().into_iter().flatten().filter_map(statement).collect()
    }

    fn names(&self, manifest_digest: &str) -> bool {
        let payload: Value = serde_json::from_str(&self.payload).unwrap_or_default();
        if self.payload_type.is_none() {
            return payload["critical"]["image"]["docker-manifest-digest"] == format!("sha256:{manifest_digest}");
        }
        let mut subjects = payload["subject"].as_array().into_iter().flatten();
        payload["predicateType"] == SIGN_PREDICATE
            && subjects.any(|subject| subject["digest"]["sha256"] == manifest_digest)
    }

    fn signed_bytes(&self) -> Vec<u8> {
        let Self { payload_type, payload, .. } = self;
        payload_type
            .as_ref()
            .map_or_else(|| payload.clone(), |kind| format!("DSSEv1 {} {kind} {} {payload}", kind.len(), payload.len()))
            .into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAElEgI91po5lJ1T0FHqFBh4gQgDkcd
amNauv06BtWezkY6gCdiCp/AVLOu1eE2OoJKPq7TOw8YRh8VrorLs8/C7w==
-----END PUBLIC KEY-----
";
    /// OpenSSL's signatures of `component`. Signers write either of the two values of `s`.
    const LOW_S: &str =
        "MEUCIQDHTTjgRYSQGuYUxgIJR5FpAzIm7Zw0oMzkSXoypb9GTQIgH/SozOARYSG4nv4EkMHstqePnVT7IFHFLJbp6WGakQQ=";
    const HIGH_S: &str =
        "MEYCIQCGb0iDQVhspTshA8E++dmDYHCNxEZq/jWan/8xkS/ytgIhAMtiq9zotEbuliR0JxMz/6ApZeEysAPzuML4+Di3wj4Z";

    #[test]
    fn a_key_verifies_only_what_it_signed() {
        let trust = Trust { files: Vec::new(), keys: vec![parse_key(KEY).unwrap()] };
        for signature in [LOW_S, HIGH_S] {
            assert!(trust.signed(b"component", signature));
            assert!(!trust.signed(b"another", signature));
        }
        assert!(!trust.signed(b"component", &LOW_S[..40]));
    }

    #[test]
    fn a_key_may_be_indented_or_on_one_line() {
        let key = parse_key(KEY).unwrap();
        let one_line: String = KEY.lines().skip(1).take(2).collect();
        assert_eq!(parse_key(&KEY.replace('\n', " \n    ")), Some(key));
        assert_eq!(parse_key(&one_line), Some(key));
    }

    #[test]
    fn what_is_no_p256_key_is_refused() {
        let ed25519 = "MCowBQYDK2VwAyEAH0S0+sIMTYW8YcTpKV23bYXnO8jkjI44MtfMEy8rNe4=";
        let secp256k1 = "MFYwEAYHKoZIzj0CAQYFK4EEAAoDQgAEjsgIvq7DZvJl/3veB+16qJP6i/AdYmud
            qBdJADP9Raj/YP9RCs/8PVBr9E/4LIk482qIClj/tltZEi8VIdI2jw==";
        let off_the_curve = KEY.replace("amNauv06", "AAAAAAAA");
        for text in ["", "no key", ed25519, secp256k1, &off_the_curve] {
            assert_eq!(parse_key(text), None, "{text}");
        }
    }
}
