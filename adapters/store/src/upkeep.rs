//! Keeping the components that journals name, and deleting what is no longer needed.

use std::time::{Duration, Instant};

use sandgate_core::Result;

use crate::{SqlStore, sql::sql};

/// A process that uses a component says so this often. One that nobody has spoken for, or named, in a day is deleted.
const CONFIRM_EVERY: Duration = Duration::from_secs(3600);
const UNUSED_FOR: Duration = Duration::from_secs(24 * 3600);

impl SqlStore {
    pub(crate) async fn keep(&self, digest: &str, bytes: &[u8]) -> Result<()> {
        if self.kept.lock().get(digest).is_some_and(|at| at.elapsed() < CONFIRM_EVERY) {
            return Ok(());
        }
        let confirm = sql!("UPDATE components SET kept = {now} WHERE digest = $1 RETURNING 1", digest);
        if self.db.write(vec![confirm.or("missing")]).await?.is_err() {
            let insert = "INSERT INTO components (digest, kept, bytes) VALUES ($1, {now}, $2) ON CONFLICT DO NOTHING";
            self.db.write(vec![sql!(insert, digest, bytes)]).await.map(drop)?;
        }
        self.kept.lock().insert(digest.into(), Instant::now());
        Ok(())
    }

    /// Works in small transactions, so that no other write waits long.
    pub(crate) async fn delete_older(&self, before: i64) -> Result<()> {
        let old = "SELECT id FROM tasks WHERE changed < $1 AND state IN ('completed', 'canceled', 'failed', 'rejected')
            ORDER BY changed, id LIMIT 200";
        let tasks = || {
            vec![
                sql!(format!("DELETE FROM steps WHERE task IN ({old})"), before),
                sql!(format!("DELETE FROM decisions WHERE task IN ({old})"), before),
                sql!(format!("DELETE FROM hooks WHERE task IN ({old})"), before),
                sql!(format!("DELETE FROM tasks WHERE id IN ({old}) RETURNING 1"), before).or("none"),
            ]
        };
        while self.db.write(tasks()).await?.is_ok() {}
        let turns =
            "DELETE FROM turns WHERE number IN (SELECT number FROM turns WHERE added < $1 LIMIT 1000) RETURNING 1";
        while self.db.write(vec![sql!(turns, before).or("none")]).await?.is_ok() {}
        let results = "DELETE FROM results WHERE (context_id, agent, owner, call_id) IN
            (SELECT context_id, agent, owner, call_id FROM results WHERE added < $1 LIMIT 20) RETURNING 1";
        while self.db.write(vec![sql!(results, before).or("none")]).await?.is_ok() {}
        let summaries = "UPDATE conversations SET summary = NULL, summary_since = NULL WHERE summary_since < $1";
        self.db.write(vec![sql!(summaries, before)]).await.map(drop)?;
        let words = "DELETE FROM words WHERE (context_id, agent, owner, id) IN
            (SELECT context_id, agent, owner, id FROM words WHERE added < $1 LIMIT 200) RETURNING 1";
        while self.db.write(vec![sql!(words, before).or("none")]).await?.is_ok() {}
        // A policy may go by which tools were called, for as long as the labels last.
        let calls = "UPDATE calls SET arguments = NULL, result = NULL WHERE (context_id, agent, owner, id) IN
            (SELECT context_id, agent, owner, id FROM calls
            WHERE added < $1 AND (arguments IS NOT NULL OR result IS NOT NULL) LIMIT 200) RETURNING 1";
        while self.db.write(vec![sql!(calls, before).or("none")]).await?.is_ok() {}
        self.forget_label_arguments(before, |_| true).await?;
        // A row with no agent has labels that only a person may clear.
        let idle = "(context_id, agent, owner) IN (SELECT context_id, agent, owner FROM conversations c
            WHERE active < $1 AND agent <> '' AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.context_id = c.context_id)
            ORDER BY active, context_id, agent, owner LIMIT 200)";
        let conversations = || {
            vec![
                sql!(format!("DELETE FROM questions WHERE {idle}"), before),
                sql!(format!("DELETE FROM calls WHERE {idle}"), before),
                sql!(format!("DELETE FROM links WHERE {idle}"), before),
                sql!(format!("DELETE FROM conversations WHERE {idle} RETURNING 1"), before).or("none"),
            ]
        };
        while self.db.write(conversations()).await?.is_ok() {}
        Ok(())
    }

    pub(crate) async fn delete_unused(&self) -> Result<()> {
        let components = "DELETE FROM components
            WHERE kept < {now} - $1 AND NOT EXISTS (SELECT 1 FROM steps WHERE steps.digest = components.digest)";
        let runners = "DELETE FROM runners WHERE expires < {now} - $1";
        self.db.write(vec![sql!(components, UNUSED_FOR), sql!(runners, UNUSED_FOR)]).await.map(drop)
    }
}
