//! From JavaScript or TypeScript to a component, with no toolchain. Both steps run in the sandbox.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use sandgate_agent::outside_calls;
use sandgate_core::{FailureKind, Limits, Plugin, Result};
use sandgate_sandbox::{Component, Confinement, Kind, Sandbox, package};
use serde::Deserialize;
use serde_json::{Value, json};

use super::manifest::Manifest;
use crate::config::text;

const ENGINE: &[u8] = include_bytes!("../../assets/plugins/engine.wasm");
const READER: &[u8] = include_bytes!("../../assets/plugins/reader.wasm");

pub(crate) const EXTENSIONS: [&str; 4] = [".js", ".mjs", ".ts", ".mts"];
const MAX_SCRIPT: usize = 4 << 20;

/// One ES module, and what its source says of it. The reader makes it of a script, and the SDK's build of a project.
#[derive(Deserialize)]
pub(crate) struct Bundle {
    kind: Kind,
    tools: Value,
    code: String,
}

pub(crate) fn is_script(file: &str) -> bool {
    EXTENSIONS.iter().any(|extension| file.ends_with(extension))
}

pub(super) async fn to_component(
    sandbox: &Arc<Sandbox>,
    file: &str,
    script: &[u8],
    manifest: Option<&str>,
) -> Result<Vec<u8>> {
    if script.len() > MAX_SCRIPT {
        return Err(FailureKind::OverLimit.because("a script may have 4 MiB; use `sandgate plugin build`"));
    }
    let arguments = json!({"source": text::decode(script)?, "typescript": file.ends_with("ts")});
    let (reader, engine) = tokio::try_join!(load(sandbox, READER), load(sandbox, ENGINE))?;
    let read = outside_calls(|with| reader.call(with, "read", &arguments)).await?;
    let bundle = Bundle::deserialize(read.first_data().unwrap_or(&Value::Null));
    let mut component = bundle.map_err(|error| FailureKind::Failed.because(error))?.attach(&engine, file).await?;
    manifest.inspect(|manifest| package::embed_manifest(&mut component, manifest));
    Ok(component)
}

impl Bundle {
    pub(crate) async fn into_component(self, sandbox: &Arc<Sandbox>, file: &str) -> Result<Vec<u8>> {
        self.attach(&*load(sandbox, ENGINE).await?, file).await
    }

    async fn attach(self, engine: &Component, file: &str) -> Result<Vec<u8>> {
        let source = format!("{}\n;export const $tools = {};", self.code, json!(self.tools.to_string()));
        outside_calls(|with| engine.with_script(with, self.kind, file, source)).await
    }
}

async fn load(sandbox: &Arc<Sandbox>, bytes: &[u8]) -> Result<Arc<Component>> {
    let limits = Limits { memory: 512 << 20, cpu: Duration::from_secs(30), output: 64 << 20, ..Limits::default() };
    sandbox.load(bytes.into(), Confinement { limits, config: "{}".into(), ..Confinement::default() }).await
}

/// Where the manifest of a script may lie.
pub(super) fn manifest_places(script: &Path) -> [PathBuf; 2] {
    [script.with_extension("toml"), script.with_file_name("plugin.toml")]
}

/// That of `words.js` is `words.toml`, or else a `plugin.toml` that names `words`: a folder may have several scripts.
pub(super) fn manifest_beside(script: &Path) -> Result<Option<String>> {
    let [own, shared] = manifest_places(script);
    if own.is_file() {
        return text::read(&own).map(Some).map_err(|failure| failure.about(own.display()));
    }
    let names_it =
        |text: &String| Manifest::parse(text).is_ok_and(|it| script.file_stem().is_some_and(|stem| *stem == *it.name));
    Ok(text::read(&shared).ok().filter(names_it))
}
