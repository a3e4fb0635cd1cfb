//! A component as a file: what it is, its digest, and the manifest inside it.

use std::{fmt::Display, path::Path};

use sandgate_core::{FailureKind, Result, abridge};
use sha2::{Digest, Sha256};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{CustomSectionReader, Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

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
        _ => {
            "no WebAssembly component; `source` takes the .wasm file that `sandgate plugin build` writes, or a .js or .ts script"
        }
    };
    Err(FailureKind::Invalid.because(format!("the file is {what}")))
}

pub(crate) fn require_wasi_02(component: &[u8]) -> Result<()> {
    let (imports, exports) = interfaces(component).unwrap_or_default();
    imports.iter().chain(&exports).find(|name| name.starts_with("wasi:") && name.contains("@0.3")).map_or(
        Ok(()),
        |name| {
            Err(FailureKind::Invalid.because(format!(
                "it is built for WASI 0.3 ({}), and Sandgate runs WASI 0.2; build it for wasm32-wasip2",
                abridge(name, 100)
            )))
        },
    )
}

/// The component for a compiler's output, which may be one already. A module that does not say which world it has
/// gets the one of the folder `wit` that its exports show, and WASI preview 1 is adapted.
pub fn componentize(mut bytes: Vec<u8>, wit: &Path) -> Result<Vec<u8>> {
    if !Parser::is_core_wasm(&bytes) {
        return require_component(&bytes).map(|()| bytes);
    }
    let unfit = |error: &dyn Display| {
        FailureKind::Invalid.because(format!("the module makes no component: {}", abridge(&format!("{error:#}"), 400)))
    };
    if let Some(kind) = untyped_kind(&bytes)? {
        let mut resolve = wit_parser::Resolve::new();
        let world = resolve
            .push_dir(wit)
            .and_then(|(package, _)| resolve.select_world(&[package], Some(&format!("{kind}-plugin"))));
        world
            .and_then(|world| embed_component_metadata(&mut bytes, &resolve, world, StringEncoding::UTF8))
            .map_err(|error| unfit(&error))?;
    }
    let encoder = ComponentEncoder::default().validate(true).module(&bytes);
    encoder
        .and_then(|encoder| {
            encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)
        })
        .and_then(|mut encoder| encoder.encode())
        .map_err(|error| unfit(&error))
}

/// The interface of ours that a module exports, unless it carries its own types.
fn untyped_kind(module: &[u8]) -> Result<Option<&str>> {
    let mut kind = None;
    for payload in Parser::new(0).parse_all(module).map_while(Result::ok) {
        match payload {
            Payload::CustomSection(section) if section.name().starts_with("component-type") => return Ok(None),
            Payload::ExportSection(exports) => {
                let mut names = exports.into_iter().flatten().map(|export| export.name);
                kind = names.find_map(|name| name.strip_prefix("sandgate:plugin/")?.split('@').next());
            }
            _ => {}
        }
    }
    let reason = "it is no skill, policy or translator; use the SDK to export one, as the template does";
    kind.map(Some).ok_or_else(|| FailureKind::Invalid.because(reason))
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
    section(component, MANIFEST).map(|section| String::from_utf8_lossy(section.data()).into_owned())
}

/// The last custom section of this name.
pub(crate) fn section<'a>(component: &'a [u8], name: &str) -> Option<CustomSectionReader<'a>> {
    let sections = Parser::new(0).parse_all(component).map_while(Result::ok).filter_map(|payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section),
        _ => None,
    });
    sections.last()
}
