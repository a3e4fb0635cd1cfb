//! Telling from the leases whether a gateway is using the store. This also runs before a migration, on any format.

use std::{collections::BTreeSet, time::Duration};

use sandgate_core::{Failure, Result};

use crate::{SqlStore, sql::sql};

impl SqlStore {
    /// Whether a process has a lease on it, as each does that runs a gateway or has just ended.
    pub async fn has_lease(&self) -> Result<bool> {
        Ok(!self.lease_ends().await?.is_empty())
    }

    /// When each lease that has not yet run out will.
    async fn lease_ends(&self) -> Result<BTreeSet<i64>> {
        let rows = self.db.read(sql!("SELECT expires FROM runners WHERE expires >= {now}")).await?;
        rows.iter().map(|row| row.number(0)).collect()
    }

    /// When the lease that lasts longest ends.
    pub(crate) async fn last_lease(&self) -> Result<i64> {
        let rows = self.db.read(sql!("SELECT coalesce(max(expires), 0) FROM runners")).await?;
        rows.first().map_or(Ok(0), |row| row.number(0))
    }

    /// Waits for the leases of ended processes to run out, and gives the last one's end. A live process renews its
    /// lease, which fails this with `in_use`.
    pub(crate) async fn wait_until_unused(&self, in_use: fn() -> Failure) -> Result<i64> {
        let (last, mut ends) = (self.last_lease().await?, self.lease_ends().await?);
        if !ends.is_empty() {
            tracing::warn!("waiting for another gateway's lease on the store to run out, within its `tasks.lease`");
        }
        while !ends.is_empty() {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let earlier = std::mem::replace(&mut ends, self.lease_ends().await?);
            if !ends.is_subset(&earlier) {
                return Err(in_use());
            }
        }
        Ok(last)
    }
}
