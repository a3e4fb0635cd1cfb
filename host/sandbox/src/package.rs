//! A component as a file: what it is, its digest, and the manifest inside it.

use sandgate_core::{FailureKind, Result, abridge};
use sha2::{Digest, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{Parser, Payload};

/// The custom section that holds a plugin's manifest, as TOML.
const MANIFEST: &str = "sandgate-manifest";

/// The SHA-256 of some bytes, in hex.
pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(crate) fn require_component(bytes: &[u8]) -> Result<()> {
    let what = match bytes {
        _ if Parser::is_component(bytes) => return Ok(()),
        _ if Parser::is_core_wasm(bytes) => {
            "a core WebAssembly module, not a component; build it with `sandgate plugin build`"
        }
        _ if bytes.starts_with(b"version https://git-lfs") => "a Git LFS pointer, not a component; run `git lfs pull`",
        [] => "empty, and so no WebAssembly component",
        _ => "no WebAssembly component; `source` takes the .wasm file that `sandgate plugin build` writes",
    };
    Err(FailureKind::Invalid.because(format!("the file is {what}")))
}

/// The component for a compiler's output, which may be one already.
pub fn componentize(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !Parser::is_core_wasm(&bytes) {
        return require_component(&bytes).map(|()| bytes);
    }
    let encoded = wit_component::ComponentEncoder::default()
        .validate(true)
        .module(&bytes)
        .and_then(|mut encoder| encoder.encode());
    encoded.map_err(|error| {
        FailureKind::Invalid.because(format!("the module makes no component: {}", abridge(&format!("{error:#}"), 400)))
    })
}

/// The names that a component imports, and those that it exports.
pub fn interfaces(component: &[u8]) -> Result<(Vec<String>, Vec<String>)> {
    require_component(component)?;
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload.map_err(|error| FailureKind::Invalid.because(format!("it is no valid component: {error}")))? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                imports.extend(section.into_iter().flatten().map(|import| import.name.name.to_owned()));
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                exports.extend(section.into_iter().flatten().map(|export| export.name.name.to_owned()));
            }
            _ => {}
        }
    }
    Ok((imports, exports))
}

/// Adds a manifest to a component.
pub fn embed_manifest(component: &mut Vec<u8>, manifest: &str) {
    CustomSection { name: MANIFEST.into(), data: manifest.as_bytes().into() }.append_to_component(component);
}

/// A component's manifest, if it has one.
pub fn manifest(component: &[u8]) -> Option<String> {
    section(component, MANIFEST).map(|data| String::from_utf8_lossy(data).into_owned())
}

/// The last custom section of this name.
pub(crate) fn section<'a>(component: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let sections = Parser::new(0).parse_all(component).map_while(Result::ok).filter_map(|payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    });
    sections.last()
}
