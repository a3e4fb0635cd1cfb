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
        Self::at(&config.settings.store, |path| config.path(path))
            .ok_or_else(|| config.fault("store", "it must be \"sqlite:PATH\", \"postgres://…\" or \"memory\""))
    }

    /// The store at this URL. `resolve` finds a SQLite file.
    pub(crate) fn at(url: &str, resolve: impl Fn(&str) -> PathBuf) -> Option<Self> {
        match url.split_once(':') {
            None if url == "memory" => Some(Self::Memory),
            Some(("sqlite", ":memory:")) => Some(Self::Memory),
            Some(("sqlite", path)) if !path.is_empty() => {
                Some(Self::File(resolve(path.strip_prefix("//").unwrap_or(path))))
            }
            Some(("postgres" | "postgresql", _)) => Some(Self::Postgres),
            _ => None,
        }
    }

    pub(crate) async fn open(config: &Config) -> Result<Arc<SqlStore>> {
        let store = Self::of(config)?.connect(&config.settings.store, &config.directory).await?;
        store.require_whole().await.map(|()| Arc::new(store))
    }

    /// Opens the store that is [at](Self::at) this URL, whose other files are relative to `directory`.
    pub(crate) async fn connect(self, url: &str, directory: &Path) -> Result<SqlStore> {
        match self {
            Self::Memory => SqlStore::in_memory(),
            Self::Postgres => SqlStore::postgres(url, directory).await,
            Self::File(path) => tokio::task::spawn_blocking(move || SqlStore::sqlite(&path))
                .await
                .map_err(|error| FailureKind::Failed.because(error))?,
        }
    }

    /// The file beside a SQLite store that has the key to its tokens, unless the variable has that.
    pub(crate) fn key_file(database: &Path) -> PathBuf {
        format!("{}{KEY_SUFFIX}", database.display()).into()
    }

    /// For a command that works on what a gateway has stored. It makes no database.
    pub(crate) async fn open_existing(config: &Config) -> Result<Arc<SqlStore>> {
        Self::require_lasting(config)?;
        match Self::of(config)? {
            Self::File(file) if !file.exists() => Err(FailureKind::NotFound.because(format!(
                "there is no store at {}; run this in the gateway's folder, or pass its --config",
                file.display()
            ))),
            _ => Self::open(config).await,
        }
    }

    /// The same for one that only reads.
    pub(crate) async fn open_to_look(config: &Config) -> Result<Arc<SqlStore>> {
        Self::require_migrated(config).await?;
        Self::open_existing(config).await
    }

    /// For a command that only reads, and so must not migrate the store under an older gateway.
    pub(crate) async fn require_migrated(config: &Config) -> Result<()> {
        match Self::is_outdated(config).await? {
            true => Err(FailureKind::Invalid
                .because("the store is an earlier release's; make a backup, and have `serve` migrate it")),
            false => Ok(()),
        }
    }

    /// The store's tokens. Replicas must share a key, so none is made for PostgreSQL.
    pub(crate) async fn open_vault(config: &Config, store: Arc<dyn Store>) -> Result<Vault> {
        let key = match (config.environment.get(KEY_VARIABLE), Self::of(config)?) {
            (Some(key), _) => Some(key),
            (None, Self::Postgres) => None,
            (None, Self::Memory) => Some(new_key()),
            (None, Self::File(database)) => {
                let file = Self::key_file(&database);
                let unkept =
                    |error| config.fault("store", format_args!("{}: {error}; or set {KEY_VARIABLE}", file.display()));
                Some(kept_key(&file).map_err(unkept)?)
            }
        };
        Vault::open(store, key.as_deref()).await
    }

    /// Puts an empty store in memory in the place of one that opening would create or migrate.
    /// Returns whether the config's own [is outdated](Self::is_outdated).
    pub(crate) async fn leave_unchanged(config: &mut Config) -> Result<bool> {
        let is_outdated = Self::is_outdated(config).await?;
        if is_outdated || matches!(Self::of(config)?, Self::File(file) if !file.exists()) {
            config.settings.store = "memory".into();
        }
        Ok(is_outdated)
    }

    /// Whether opening the config's store would migrate it.
    async fn is_outdated(config: &Config) -> Result<bool> {
        Self::of(config)?.would_migrate(&config.settings.store, &config.directory).await
    }

    /// Whether [connecting](Self::connect) would migrate the store.
    pub(crate) async fn would_migrate(&self, url: &str, directory: &Path) -> Result<bool> {
        match self {
            Self::File(file) if file.exists() => SqlStore::is_outdated_sqlite(file),
            Self::Postgres => SqlStore::is_outdated_postgres(url, directory).await,
            _ => Ok(false),
        }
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
