//! Where the config says that the store is.

use std::{path::PathBuf, sync::Arc};

use sandgate_core::{FailureKind, Result, Store};
use sandgate_store::SqlStore;

use crate::Config;

#[derive(PartialEq)]
pub(crate) enum Storage {
    Memory,
    File(PathBuf),
    Postgres,
}

impl Storage {
    pub(crate) fn of(config: &Config) -> Result<Self> {
        match config.settings.store.split_once(':') {
            None if config.settings.store == "memory" => Ok(Self::Memory),
            Some(("sqlite", ":memory:")) => Ok(Self::Memory),
            Some(("sqlite", path)) if !path.is_empty() => {
                Ok(Self::File(config.path(path.strip_prefix("//").unwrap_or(path))))
            }
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres),
            _ => Err(config.fault("store", "it must be \"sqlite:PATH\", \"postgres://…\" or \"memory\"")),
        }
    }

    pub(crate) async fn open(config: &Config) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(match Self::of(config)? {
            Self::Memory => SqlStore::in_memory()?,
            Self::Postgres => SqlStore::postgres(&config.settings.store, &config.directory).await?,
            Self::File(path) => tokio::task::spawn_blocking(move || SqlStore::sqlite(&path))
                .await
                .map_err(|error| FailureKind::Failed.because(error))??,
        }))
    }

    /// For a command that only looks: a database that is there is opened, but none is made.
    pub(crate) fn make_none(config: &mut Config) -> Result<()> {
        if matches!(Self::of(config)?, Self::File(file) if !file.exists()) {
            config.settings.store = "memory".into();
        }
        Ok(())
    }

    /// For a command that works on what a gateway has stored, or will use.
    pub(crate) fn require_lasting(config: &Config) -> Result<()> {
        match Self::of(config)? {
            Self::Memory => {
                Err(config.fault("store", "this command needs a store that outlives a process, not \"memory\""))
            }
            _ => Ok(()),
        }
    }
}
