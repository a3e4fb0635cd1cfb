//! Storage for tasks, journals, conversations and plugins' data, on SQLite or PostgreSQL.
//!
//! This crate implements `sandgate-core`'s `Store`, and knows no other adapter.
//! It is internal: its API may change in any release. What it has stored opens in every later one.
//!
//! Each operation is written once, as statements that both databases take. `sqlite` and `postgres` only run them.

mod copy;
mod data;
mod erasure;
mod history;
mod hooks;
mod json;
mod labels;
mod leases;
mod listing;
mod migrations;
mod postgres;
mod sql;
mod sqlite;
mod tasks;
#[cfg(test)]
mod tests;
mod totals;
mod upkeep;
mod usage;

use std::{collections::HashMap, path::Path, time::Instant};

use parking_lot::Mutex;
use sandgate_core::Result;

pub use self::erasure::{Belongings, OwnLabels, StoredKey};
use self::{sql::Database, totals::Totals};

/// The store.
pub struct SqlStore {
    db: Box<dyn Database>,
    /// When this process last made sure of each component.
    kept: Mutex<HashMap<String, Instant>>,
    totals: Totals,
}

impl SqlStore {
    /// Opens or creates a SQLite file, and brings it to the current format. It blocks meanwhile.
    pub fn sqlite(path: &Path) -> Result<Self> {
        sqlite::Sqlite::open(path).map(Self::on).map_err(|failure| failure.about(path.display()))
    }

    /// A store that ends with the process.
    pub fn in_memory() -> Result<Self> {
        sqlite::Sqlite::in_memory().map(Self::on)
    }

    /// Connects to PostgreSQL, and brings the database to the current format. Files in `url` are relative to
    /// `directory`.
    pub async fn postgres(url: &str, directory: &Path) -> Result<Self> {
        let db = postgres::Postgres::at(url, directory)?;
        let store = Self::on(db.clone());
        if db.is_outdated().await?
            && let Err(failure) = store.wait_until_unused(sql::used_by_earlier_release).await
            // The lease may be that of a replica which has just migrated.
            && db.is_outdated().await?
        {
            return Err(failure);
        }
        db.migrate().await.map(|()| store)
    }

    /// Whether [`SqlStore::sqlite`] would migrate this file, which exists.
    pub fn is_outdated_sqlite(path: &Path) -> Result<bool> {
        sqlite::is_outdated(path).map_err(|failure| failure.about(path.display()))
    }

    /// Whether [`SqlStore::postgres`] would migrate a store there.
    pub async fn is_outdated_postgres(url: &str, directory: &Path) -> Result<bool> {
        postgres::Postgres::at(url, directory)?.is_outdated().await
    }

    fn on(db: impl Database + 'static) -> Self {
        Self { db: Box::new(db), kept: Mutex::default(), totals: Totals::default() }
    }
}
