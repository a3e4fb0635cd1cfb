//! A plugin that is the JavaScript engine with a script attached. All such plugins share the engine's machine code.

use sandgate_core::{FailureKind, Invocation, Result};
use serde::{Deserialize, Serialize};
use wasm_encoder::{ComponentSection, CustomSection, Encode};

use crate::{Component, bindings::compiler, convert, package};

/// The custom section that holds a script: its kind as a line of JSON, and then its bytecode. The engine is all that
/// comes before it. This form is stored.
const SECTION: &str = "sandgate-script";

/// A kind of plugin. The engine exports all three, and its script is one.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "each is an interface that `wit/` documents")]
pub enum Kind {
    Skill,
    Policy,
    Translator,
}

impl Kind {
    /// What a component is. One that can be several is a skill first, and so is one with plain functions.
    pub fn of(component: &[u8]) -> Result<Self> {
        let (_, exports) = package::interfaces(component)?;
        let has = |name| exports.iter().any(|export| export.starts_with(&format!("sandgate:plugin/{name}@")));
        Ok(match Script::split(component) {
            Some((_, script)) => script.kind,
            None if !has("skill") && has("policy") => Self::Policy,
            None if !has("skill") && has("translator") => Self::Translator,
            None => Self::Skill,
        })
    }
}

pub(crate) struct Script {
    pub(crate) kind: Kind,
    pub(crate) bytecode: Vec<u8>,
    /// Of the whole component.
    pub(crate) digest: String,
    /// What the component has after the engine.
    pub(crate) rest: Vec<u8>,
}

impl Script {
    /// The engine and the script that a component is made of, if it is.
    pub(crate) fn split(component: &[u8]) -> Option<(&[u8], Self)> {
        let section = package::section(component, SECTION)?;
        let (kind, bytecode) = section.data().split_at(section.data().iter().position(|byte| *byte == b'\n')? + 1);
        let mut header = vec![0];
        section.range().len().encode(&mut header);
        let engine = component[..section.range().start].strip_suffix(&header[..])?;
        let (digest, rest) = (package::digest(component), component[engine.len()..].into());
        Some((engine, Self { kind: serde_json::from_slice(kind).ok()?, bytecode: bytecode.into(), digest, rest }))
    }
}

impl Component {
    /// Makes a plugin of this engine and an ES module. `name` is the file that its errors show.
    pub async fn with_script(&self, with: Invocation, kind: Kind, name: &str, source: String) -> Result<Vec<u8>> {
        let missing = |_| FailureKind::Invalid.because("it is no JavaScript engine");
        let (indices, name) = (compiler::GuestIndices::new(&self.linked.pre).map_err(missing)?, name.to_owned());
        let compiling = self.run(with, move |store, instance| {
            Box::pin(async move {
                let compiled = indices.load(&mut *store, &instance)?.call_compile(&mut *store, &name, &source).await?;
                Ok(compiled.map_err(convert::failure))
            })
        });
        let data = [format!("{}\n", serde_json::json!(kind)).into_bytes(), compiling.await?].concat();
        let mut component = self.linked.bytes.to_vec();
        CustomSection { name: SECTION.into(), data: data.into() }.append_to_component(&mut component);
        Ok(component)
    }
}
