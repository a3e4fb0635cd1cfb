//! Tasks' webhooks. A hook is a flag and not a queue: what is posted is the task as it then stands.

use std::time::Duration;

use async_trait::async_trait;
use sandgate_core::{Delivery, Hook, HookStore, Result};

use crate::{
    SqlStore, json,
    sql::{Row, Statement, sql},
};

#[async_trait]
impl HookStore for SqlStore {
    async fn set_hook(&self, task: &str, hook: &Hook) -> Result<()> {
        self.db.write(vec![upsert(task, hook)?]).await.map(drop)
    }

    async fn hooks(&self, task: &str) -> Result<Vec<Hook>> {
        let rows = self.db.read(sql!("SELECT body FROM hooks WHERE task = $1 ORDER BY id", task)).await?;
        rows.into_iter().map(|mut row| json::decode(&row.text(0)?)).collect()
    }

    async fn remove_hook(&self, task: &str, id: &str) -> Result<()> {
        self.db.write(vec![sql!("DELETE FROM hooks WHERE task = $1 AND id = $2", task, id)]).await.map(drop)
    }

    async fn take_due_hooks(&self, limit: usize, reserved: Duration) -> Result<Vec<Delivery>> {
        let due = "SELECT task, id FROM hooks WHERE due <= {now} AND reserved <= {now} ORDER BY due LIMIT $1";
        // Looking first spares an idle store a write each time.
        if self.db.read(sql!(due, limit)).await?.is_empty() {
            return Ok(Vec::new());
        }
        let take = format!(
            "UPDATE hooks SET reserved = {{now}} + $2 WHERE reserved <= {{now}} AND (task, id) IN ({due})
            RETURNING task, body, failures, changes"
        );
        let delivery = |mut row: Row| {
            let hook = json::decode(&row.text(1)?)?;
            Ok(Delivery { task: row.text(0)?, hook, failures: row.number(2)? as u32, changes: row.number(3)? })
        };
        self.db.write(vec![sql!(take, limit, reserved)]).await?.into_iter().flatten().flatten().map(delivery).collect()
    }

    async fn settle_hook(&self, delivery: &Delivery, retry: Option<Duration>) -> Result<()> {
        let settle = sql!(
            "UPDATE hooks SET reserved = 0, due = CASE WHEN changes = $3 THEN {now} + $4 ELSE due END,
                failures = CASE WHEN changes = $3 THEN failures + 1 ELSE 0 END
            WHERE task = $1 AND id = $2",
            &delivery.task,
            &delivery.hook.id,
            delivery.changes,
            retry.map(|wait| wait.as_micros() as i64),
        );
        self.db.write(vec![settle]).await.map(drop)
    }
}

pub(crate) fn upsert(task: &str, hook: &Hook) -> Result<Statement> {
    let upsert = "INSERT INTO hooks (task, id, body) VALUES ($1, $2, $3)
        ON CONFLICT (task, id) DO UPDATE SET body = excluded.body";
    Ok(sql!(upsert, task, &hook.id, json::encode(hook)?))
}

pub(crate) fn insert_if_new(task: &str, hook: &Hook) -> Result<Statement> {
    let insert = "INSERT INTO hooks (task, id, body) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    Ok(sql!(insert, task, &hook.id, json::encode(hook)?))
}

pub(crate) fn make_due(task: &str) -> Statement {
    sql!("UPDATE hooks SET due = {now}, changes = changes + 1, failures = 0 WHERE task = $1 AND {met}", task)
}
