//! Where the config says that the store is, and the key to its tokens.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use sandgate_core::{FailureKind, Result, Store};
use sandgate_oauth::{KEY_VARIABLE, Vault};
use sandgate_store::SqlStore;

use crate::Config;

/// What the name of the key's file has after the database's.
pub(crate) const KEY_SUFFIX: &str = "-key";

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

    /// The store's tokens. Replicas must share a key, so none is made for PostgreSQL.
    pub(crate) async fn open_vault(config: &Config, store: Arc<dyn Store>) -> Result<Vault> {
        let key = match (config.environment.get(KEY_VARIABLE), Self::of(config)?) {
            (Some(key), _) => Some(key),
            (None, Self::Postgres) => None,
            (None, Self::Memory) => Some(new_key()),
            (None, Self::File(database)) => {
                let file = PathBuf::from(format!("{}{KEY_SUFFIX}", database.display()));
                let unkept =
                    |error| config.fault("store", format_args!("{}: {error}; or set {KEY_VARIABLE}", file.display()));
                Some(kept_key(&file).map_err(unkept)?)
            }
        };
        Vault::open(store, key.as_deref()).await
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

fn new_key() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// The key in the file, which is made if it is missing.
fn kept_key(file: &Path) -> io::Result<String> {
    if !file.exists() {
        // A temporary file is its owner's alone. Of two processes that start together, the first to name its file wins.
        let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        new.write_all(new_key().as_bytes())?;
        new.as_file().sync_all()?;
        drop(new.persist_noclobber(file));
    }
    std::fs::read_to_string(file)
}
