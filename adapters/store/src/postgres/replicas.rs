//! Sessions, letters and rates. Only PostgreSQL has replicas, so these statements are in its own words.

use std::{num::NonZeroU32, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;
use sandgate_core::{ReplicaStore, Result, StoredSession};

use super::Postgres;
use crate::{
    json,
    sql::{Database, Row, Statement, sql},
    tasks::ids_and_versions,
};

const CHANNEL: &str = "sandgate_replicas";
const MINUTE: Duration = Duration::from_secs(60);

/// A session's last use is written no more often.
const PRECISION: Duration = Duration::from_secs(30);

impl Postgres {
    async fn change(&self, statement: Statement) -> Result<Vec<Row>> {
        Ok(self.write(vec![statement]).await?.into_iter().flatten().flatten().collect())
    }
}

#[async_trait]
impl ReplicaStore for Postgres {
    async fn add_session(&self, id: &str, body: &str) -> Result<()> {
        let insert = "INSERT INTO sessions (id, body, active) VALUES ($1, $2, {now}) ON CONFLICT DO NOTHING";
        self.change(sql!(insert, id, body)).await.map(drop)
    }

    async fn session(&self, id: &str) -> Result<Option<StoredSession>> {
        let select = "SELECT body, array_to_json(interests)::text, version FROM sessions WHERE id = $1";
        let Some(mut row) = self.read(sql!(select, id)).await?.pop() else { return Ok(None) };
        Ok(Some(StoredSession { body: row.text(0)?, interests: json::decode(&row.text(1)?)?, version: row.number(2)? }))
    }

    async fn change_interests(&self, id: &str, added: &[&str], removed: &[&str]) -> Result<()> {
        let update = "UPDATE sessions SET version = version + 1,
            interests = ARRAY(SELECT unnest(interests || $2) EXCEPT SELECT unnest($3)) WHERE id = $1";
        self.change(sql!(update, id, added, removed)).await.map(drop)
    }

    async fn remove_session(&self, id: &str) -> Result<()> {
        self.change(sql!("DELETE FROM sessions WHERE id = $1", id)).await.map(drop)
    }

    async fn keep_sessions(&self, ids: &[&str]) -> Result<()> {
        let update = "UPDATE sessions SET active = {now} WHERE id IN
            (SELECT id FROM sessions WHERE id = ANY($1) AND active < {now} - $2 FOR UPDATE SKIP LOCKED)";
        self.change(sql!(update, ids, PRECISION)).await.map(drop)
    }

    async fn session_versions(&self, ids: &[&str]) -> Result<Vec<(String, i64)>> {
        ids_and_versions(self.read(sql!("SELECT id, version FROM sessions WHERE id = ANY($1)", ids)).await?)
    }

    async fn expire(&self, idle: Duration) -> Result<()> {
        self.change(sql!("DELETE FROM sessions WHERE active < {now} - $1", idle + PRECISION)).await?;
        self.change(sql!("DELETE FROM letters WHERE added < {now} - $1", MINUTE)).await?;
        self.change(sql!("DELETE FROM rates WHERE rested < {now}")).await.map(drop)
    }

    async fn post(&self, to: &str, letter: String) -> Result<()> {
        self.change(sql!("INSERT INTO letters (recipient, added, body) VALUES ($1, {now}, $2)", to, letter))
            .await
            .map(drop)
    }

    async fn collect(&self, to: &str) -> Result<Vec<String>> {
        let take = "WITH taken AS (DELETE FROM letters WHERE recipient = $1 RETURNING number, body)
            SELECT body FROM taken ORDER BY number";
        self.change(sql!(take, to)).await?.into_iter().map(|mut row| row.text(0)).collect()
    }

    async fn broadcast(&self, notice: String) -> Result<()> {
        self.notify_on(CHANNEL, notice).await
    }

    fn broadcasts(&self) -> BoxStream<'static, String> {
        self.notifications_on(CHANNEL)
    }

    /// Each request costs its part of a minute, and a caller may be one minute in debt.
    async fn count_request(&self, caller: &str, per_minute: NonZeroU32) -> Result<bool> {
        let count = "INSERT INTO rates (caller, per_minute, rested) VALUES ($1, $2, {now} + $3)
            ON CONFLICT (caller, per_minute) DO UPDATE SET rested = greatest(rates.rested, {now}) + $3
            WHERE rates.rested + $3 <= {now} + $4 RETURNING 1";
        let (rate, cost) = (i64::from(per_minute.get()), MINUTE / per_minute.get());
        Ok(!self.change(sql!(count, caller, rate, cost, MINUTE)).await?.is_empty())
    }
}
