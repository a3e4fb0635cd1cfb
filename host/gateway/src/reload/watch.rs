//! Noticing that the config's files have changed, and reading them only when they are whole.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use sandgate_core::{FailureKind, Result};

use super::writers::Writers;
use crate::{
    Config,
    wiring::{Stamp, stamp},
};

/// Files are polled, since a change by way of a link or a network's file system raises no event.
const POLL: Duration = Duration::from_millis(250);

type Stamps = HashMap<PathBuf, Stamp>;

pub(crate) struct Watch {
    /// The config and its `.env`.
    own: [PathBuf; 2],
    /// Those and the files that the config names, as they were when it was last read.
    loaded: Stamps,
    writers: Writers,
}

impl Watch {
    pub(crate) fn new(config: &Config) -> Self {
        let file = config.file.clone().unwrap_or_else(|| config.path(crate::config::NATIVE_NAME));
        let own = [file, config.path(".env")];
        let mut watch = Self { loaded: stamps(own.iter().chain(&named_files(config))), own, writers: Writers::new() };
        watch.writers.update(watch.loaded.keys());
        watch
    }

    /// Waits until a file differs from what was loaded, and is whole. It fails if that cannot be known.
    pub(super) async fn changed(&mut self) -> Result<()> {
        let mut seen = self.loaded.clone();
        loop {
            tokio::time::sleep(POLL).await;
            let now = stamps(self.loaded.keys());
            self.writers.update(self.loaded.keys());
            if now == self.loaded {
                self.writers.forget_missed();
            }
            let is_new = |file: &PathBuf| now[file] != self.loaded[file] && now[file] == seen[file];
            if !self.is_being_written() && now.keys().any(|file| is_new(file) && !self.writers.has_open(file)) {
                let Some(reason) = self.writers.blindness() else { return Ok(()) };
                self.loaded = now;
                return Err(FailureKind::Unavailable
                    .because(format!("a file has changed, and may not be whole ({reason}); send SIGHUP to load it")));
            }
            seen = now;
        }
    }

    /// Reads the config, at a time when nobody writes it.
    pub(super) async fn read(&mut self, read: impl Fn() -> Result<Config>) -> Result<Config> {
        let mut has_warned = false;
        loop {
            let before = stamps(self.loaded.keys());
            self.writers.update(self.loaded.keys());
            let was_being_written = self.is_being_written();
            let config = read();
            self.writers.update(self.loaded.keys());
            if !was_being_written && !self.is_being_written() && self.own.iter().all(|file| stamp(file) == before[file])
            {
                self.loaded = match &config {
                    // Also if the reload fails, the new config's files are the ones whose change may mend it.
                    Ok(config) => {
                        let as_before =
                            |file: PathBuf| (file.clone(), before.get(&file).copied().unwrap_or_else(|| stamp(&file)));
                        named_files(config).into_iter().chain(self.own.clone()).map(as_before).collect()
                    }
                    Err(_) => before,
                };
                self.writers.update(self.loaded.keys());
                return config;
            }
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("the config is being written; it is loaded once its writer closes it");
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn is_being_written(&self) -> bool {
        self.own.iter().any(|file| self.writers.has_open(file))
    }
}

fn stamps<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Stamps {
    files.map(|file| (file.clone(), stamp(file))).collect()
}

/// The components, descriptions and keys that the config names.
fn named_files(config: &Config) -> Vec<PathBuf> {
    let settings = &config.settings;
    let translators = settings.upstreams.values().map(|upstream| match &upstream.translator {
        crate::config::Short::Value(source) => source,
        crate::config::Short::Table(plugin) => &plugin.source,
    });
    let components =
        settings.plugins.values().chain(&settings.policies).map(|plugin| &plugin.source).chain(translators);
    let named = components.chain(settings.upstreams.values().filter_map(|upstream| upstream.openapi.as_ref()));
    // What is a URL or bundled is simply a file that never appears.
    let named = named.flat_map(|source| crate::plugins::with_companions(&config.path(source)));
    named.chain(settings.trusted_keys.iter().map(|key| config.path(key))).collect()
}
