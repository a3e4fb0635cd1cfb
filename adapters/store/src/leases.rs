//! Telling from the leases whether a gateway is using the store. This also runs before a migration, on any format.

use std::time::Duration;

use sandgate_core::{Failure, Result};

use crate::{SqlStore, sql::sql};

impl SqlStore {
    /// Whether a process has a lease on it, as each does that runs a gateway or has just ended.
    pub async fn has_lease(&self) -> Result<bool> {
        Ok(!self.db.read(sql!("SELECT 1 FROM runners WHERE expires >= {now} LIMIT 1")).await?.is_empty())
    }

    /// When the lease that lasts longest ends.
    pub(crate) async fn last_lease(&self) -> Result<i64> {
        let rows = self.db.read(sql!("SELECT coalesce(max(expires), 0) FROM runners")).await?;
        rows.first().map_or(Ok(0), |row| row.number(0))
    }

    /// Waits for the leases of ended processes to run out, and gives the last one's end. A live process renews its
    /// lease, which fails this with `in_use`.
    pub(crate) async fn wait_until_unused(&self, in_use: fn() -> Failure) -> Result<i64> {
        let last = self.last_lease().await?;
        while self.has_lease().await? {
            if self.last_lease().await? > last {
                return Err(in_use());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(last)
    }
}
