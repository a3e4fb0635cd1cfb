//! Getting a component: from where the config says, verified, and into the sandbox.

mod download;
pub(crate) mod imports;
pub(crate) mod manifest;
pub(crate) mod oci;
pub(crate) mod script;
mod source;
mod trust;

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use sandgate_core::{FailureKind, Folder, Limits, Plugin, PluginSource, Result};
use sandgate_sandbox::{Component, Confinement, Sandbox};
use tokio::sync::OnceCell;

use self::manifest::Manifest;
pub(crate) use self::source::{CODE, Fetcher, Source, with_companions};
use crate::{Config, config::settings};

/// The largest component.
pub(crate) const MAX_COMPONENT: usize = 256 << 20;

/// One entry of the config, and its component once that has loaded.
pub(crate) struct Loader {
    fetcher: Fetcher,
    sandbox: Arc<Sandbox>,
    confinement: Confinement,
    pub(crate) settings: settings::Plugin,
    loaded: OnceCell<Loaded>,
}

pub(crate) struct Loaded {
    pub(crate) component: Arc<Component>,
    pub(crate) manifest: Option<Manifest>,
}

impl Loader {
    pub(crate) fn new(
        config: &Config,
        sandbox: &Arc<Sandbox>,
        name: &str,
        settings: &settings::Plugin,
        limits: Limits,
    ) -> Result<Self> {
        let allow = &settings.allow;
        let readable = allow.read.iter().filter(|name| !allow.write.contains(name)).map(|name| (name, false));
        let folder = |(name, writable): (&String, bool)| Folder {
            name: name.trim_start_matches("./").into(),
            path: config.path(name),
            writable,
        };
        let confinement = Confinement {
            name: name.into(),
            config: serde_json::json!(settings.config).to_string(),
            limits,
            folders: readable.chain(allow.write.iter().map(|name| (name, true))).map(folder).collect(),
            env: allow.env.clone().into_iter().collect(),
        };
        let fetcher = Fetcher::new(config, &settings.source, settings.sha256.as_deref())?;
        Ok(Self { fetcher, sandbox: sandbox.clone(), confinement, settings: settings.clone(), loaded: OnceCell::new() })
    }

    /// The files whose change calls for loading it again.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        self.fetcher.files()
    }

    /// Whether its source may give other bytes with no file having changed.
    pub(crate) fn may_have_moved(&self) -> bool {
        self.fetcher.may_move()
    }

    /// None until it has loaded.
    pub(crate) fn component(&self) -> Option<&Component> {
        self.loaded.get().map(|loaded| &*loaded.component)
    }

    pub(crate) async fn loaded(&self) -> Result<&Loaded> {
        let loading = async || {
            let bytes = self.fetcher.source.component(&self.sandbox, self.fetcher.fetch().await?).await?;
            let manifest = Manifest::embedded_in(&bytes);
            if let Some(fault) =
                manifest.as_ref().and_then(|manifest| manifest.fault_in(&self.settings.config.clone().into()))
            {
                return Err(FailureKind::Invalid.because(format!("its `config` is wrong: {fault}")));
            }
            let component = self.sandbox.load(bytes, self.confinement.clone()).await;
            Ok(Loaded { component: component.map_err(|failure| failure.about(&self.fetcher.source))?, manifest })
        };
        self.loaded.get_or_try_init(loading).await
    }
}

#[async_trait]
impl PluginSource for Loader {
    async fn load(&self) -> Result<Arc<dyn Plugin>> {
        Ok(self.loaded().await?.component.clone())
    }

    async fn load_build(&self, bytes: Arc<[u8]>) -> Result<Arc<dyn Plugin>> {
        Ok(self.sandbox.load(bytes, self.confinement.clone()).await?)
    }
}

/// What each policy is called: its `name`, or else its source's, with a number from the second use on.
pub(crate) fn policy_names(policies: &[settings::Plugin]) -> Vec<String> {
    let mut uses = HashMap::<String, usize>::new();
    let name = |policy: &settings::Plugin| {
        let name = policy.name.clone().unwrap_or_else(|| stem(&policy.source));
        match uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name}-{count}"),
        }
    };
    policies.iter().map(name).collect()
}

/// `calc`, of `builtin:calc`, `dir/calc.js`, `https://host/calc.wasm?v=1` or `oci://host/calc:1`.
pub(crate) fn stem(source: &str) -> String {
    let path = source.trim_start_matches("builtin:").split(['?', '#']).next().unwrap_or_default();
    let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let file = file.split([':', '@']).next().unwrap_or_default();
    script::EXTENSIONS
        .iter()
        .chain(&[".wasm"])
        .find_map(|extension| file.strip_suffix(extension))
        .unwrap_or(file)
        .into()
}
