//! Tasks, their journals, and the leases of those who run them.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures::{StreamExt, future::join_all, stream::BoxStream};
use sandgate_core::{
    Admission, Admitted, ConversationId, Custody, Guard, Lease, Result, Ruling, Save, Saved, Signal, Status, Step,
    Task, TaskFilter, TaskPage, TaskRecord, TaskState, TaskStore, Unattended,
};

use crate::{
    SqlStore, hooks, json, listing,
    sql::{Cell, Row, Statement, Transacted, places, sql},
};

pub(crate) const FENCED: &str = "fenced";
const RECORD: &str = "body, plan, waiting, version, CASE WHEN runner IS NOT NULL THEN epoch END";
const UNFINISHED: &str = "state IN ('submitted', 'working', 'input-required', 'auth-required')";

/// Whether the queued task `t` is next, in a context that is free.
const IS_NEXT: &str = "t.turn = 0
    AND NOT EXISTS (SELECT 1 FROM tasks o
        WHERE o.turn = 1 AND o.context_id = t.context_id AND o.agent = t.agent AND o.owner = t.owner)
    AND NOT EXISTS (SELECT 1 FROM tasks o
        WHERE o.turn = 0 AND o.context_id = t.context_id AND o.agent = t.agent AND o.owner = t.owner
        AND (o.changed, o.id) < (t.changed, t.id))";

/// Of the task `$1`: its version, its epoch if it runs, a number if another queues for its context, and one if it has a hook.
const STANDING: &str = "version, CASE WHEN runner IS NOT NULL THEN epoch END,
    (SELECT o.changed FROM tasks o WHERE o.turn = 0 AND o.id <> $1
        AND o.context_id = tasks.context_id AND o.agent = tasks.agent AND o.owner = tasks.owner LIMIT 1),
    (SELECT 1 FROM hooks WHERE hooks.task = $1 LIMIT 1)";

#[async_trait]
impl TaskStore for SqlStore {
    async fn admit(&self, new: Admission<'_>) -> Result<Admitted> {
        match self.insert(&new, new.task, Some(new.runner)).await? {
            Ok(_) => return Ok(Admitted::Running),
            Err(BUSY) => return self.known(&new, Admitted::Busy).await,
            Err(_) => {}
        }
        let status = Status { state: TaskState::Submitted, ..new.task.status.clone() };
        match self.insert(&new, &Task { status, ..new.task.clone() }, None).await? {
            Ok(_) => Ok(Admitted::Queued),
            Err(BUSY) => self.known(&new, Admitted::Busy).await,
            Err(_) => self.known(&new, Admitted::Taken).await,
        }
    }

    async fn save(&self, save: Save<'_>) -> Result<Option<Saved>> {
        let Save { task, suspension, guard, custody, steps, ruling, is_news, hook } = save;
        let (holds, number) = match guard {
            Guard::Epoch(epoch) => ("runner IS NOT NULL AND epoch", epoch),
            Guard::Version(version) => ("version", version),
        };
        let (hands_over, to) = match custody {
            Custody::Keep => ("", None),
            Custody::Take(runner) => (", runner = $9, epoch = epoch + 1, wake = NULL", Some(runner.into())),
            Custody::Release(wake) => (", runner = NULL, wake = $9", Some(wake.map(|at| at.timestamp_micros()).into())),
        };
        let mut update = sql!(
            format!(
                "UPDATE tasks SET state = $3, changed = $4, body = $5, waiting = $6, held = $7, version = version + 1,
                    turn = CASE WHEN $8 = 0 THEN turn END {hands_over}
                WHERE id = $1 AND {holds} = $2 AND {UNFINISHED} RETURNING {STANDING}"
            ),
            &task.id,
            number,
            task.status.state.as_str(),
            task.status.at.timestamp_micros(),
            json::encode(task)?,
            suspension.map(json::encode).transpose()?,
            task.is_held(),
            task.is_at_rest(),
        );
        update.values.extend::<Option<Cell>>(to);
        let mut statements = vec![update.or(FENCED).of_task(&task.id)];
        statements.extend(hook.map(|hook| hooks::insert_if_new(&task.id, hook)).transpose()?);
        statements.extend(indexing(task, ruling));
        let is_plain = statements.len() == 1;
        statements.extend(is_news.then(|| hooks::make_due(&task.id)));
        statements.extend(step_upserts(&task.id, steps)?);
        let written = if is_plain { self.db.write_as_one(statements) } else { self.db.write(statements) }.await?;
        let Some(row) = written.iter().flatten().flatten().next() else { return Ok(None) };
        Ok(Some(Saved {
            version: row.number(0)?,
            epoch: row.optional_number(1)?,
            frees_context: task.is_at_rest() && row.optional_number(2)?.is_some(),
            has_hooks: is_news && (hook.is_some() || row.optional_number(3)?.is_some()),
        }))
    }

    async fn append_steps(&self, lease: &Lease, steps: &[Arc<Step>]) -> Result<bool> {
        let statements = [fence(lease)].into_iter().chain(step_upserts(&lease.task, steps)?).collect();
        Ok(self.db.write_as_one(statements).await?.is_ok())
    }

    async fn task(&self, id: &str) -> Result<Option<TaskRecord>> {
        self.db.read(sql!(format!("SELECT {RECORD} FROM tasks WHERE id = $1"), id)).await?.pop().map(record).transpose()
    }

    async fn has_holds(&self) -> Result<bool> {
        let any = "SELECT 1 WHERE EXISTS (SELECT 1 FROM decisions)
            OR EXISTS (SELECT 1 FROM tasks WHERE state = 'working' AND held = 1)";
        Ok(!self.db.read(sql!(any)).await?.is_empty())
    }

    async fn task_with_key(&self, key: &str) -> Result<Option<Task>> {
        // Each MCP call under a policy asks, and hardly any has a task.
        if self.db.look_up(sql!("SELECT 1 FROM tasks WHERE message_key = $1", key)).await?.is_empty() {
            return Ok(None);
        }
        let mut rows = self.db.read(sql!("SELECT body FROM tasks WHERE message_key = $1", key)).await?;
        rows.pop().map(|mut row| json::decode(&row.text(0)?)).transpose()
    }

    async fn replace_key(&self, task: &str, key: &str, next: Option<&str>) -> Result<bool> {
        let free = sql!("UPDATE tasks SET message_key = NULL WHERE message_key = $1", next);
        let replace = "UPDATE tasks SET message_key = $3 WHERE id = $1 AND message_key = $2 RETURNING 1";
        Ok(self.db.write(vec![free, sql!(replace, task, key, next).or("gone")]).await?.is_ok())
    }

    async fn steps(&self, id: &str) -> Result<Vec<Step>> {
        let rows = self.db.read(sql!("SELECT body FROM steps WHERE task = $1", id)).await?;
        rows.into_iter().map(|mut row| json::decode(&row.text(0)?)).collect()
    }

    async fn tasks(&self, filter: &TaskFilter) -> Result<TaskPage> {
        self.list(filter).await
    }

    async fn versions(&self, ids: &[String]) -> Result<Vec<(String, i64)>> {
        if let [id] = ids {
            return ids_and_versions(self.db.look_up(sql!("SELECT id, version FROM tasks WHERE id = $1", id)).await?);
        }
        // A fixed number of parameters makes it one prepared statement.
        const AT_ONCE: usize = 64;
        let mut versions = Vec::new();
        for ids in ids.chunks(AT_ONCE) {
            let select = sql!(format!("SELECT id, version FROM tasks WHERE id IN {}", places(0, AT_ONCE)));
            let values = ids.iter().cycle().take(AT_ONCE).map(Cell::from).collect();
            let rows = self.db.read(Statement { values, ..select }).await?;
            versions.extend(ids_and_versions(rows)?);
        }
        Ok(versions)
    }

    async fn unfinished(&self) -> Result<Vec<(String, u64)>> {
        let select = sql!(format!("SELECT state, held, count(*) FROM tasks WHERE {UNFINISHED} GROUP BY state, held"));
        let count =
            |mut row: Row| Ok((if row.number(1)? == 1 { "held".into() } else { row.text(0)? }, row.number(2)? as u64));
        self.db.read(select).await?.into_iter().map(count).collect()
    }

    async fn renew_lease(&self, runner: &str, lease: Duration) -> Result<()> {
        let renew = sql!(
            "INSERT INTO runners (id, expires) VALUES ($1, {now} + $2)
            ON CONFLICT (id) DO UPDATE SET expires = excluded.expires",
            runner,
            lease
        );
        self.db.write(vec![renew]).await.map(drop)
    }

    async fn claim(&self, runner: &str, which: Unattended<'_>, limit: usize) -> Result<Vec<TaskRecord>> {
        let select = |condition: &str| format!("SELECT id, version FROM tasks t WHERE {condition}");
        let candidates = match which {
            Unattended::Due => {
                sql!(format!("{} UNION ALL {} LIMIT $1", select("wake <= {now}"), select(IS_NEXT)), limit)
            }
            Unattended::Orphaned => sql!(
                select(
                    "runner IS NOT NULL AND runner <> $2
                    AND runner NOT IN (SELECT id FROM runners WHERE expires >= {now}) LIMIT $1"
                ),
                limit,
                runner
            ),
            Unattended::Next(context) => in_context("SELECT id, version", IS_NEXT, context),
            Unattended::Forgotten(_) => sql!(select("runner = $1"), runner),
        };
        let candidates = ids_and_versions(self.db.read(candidates).await?)?.into_iter();
        let candidates = candidates.filter(|(id, _)| !matches!(which, Unattended::Forgotten(own) if own.contains(id)));
        // The version shows that nothing has happened to the task since it was chosen.
        let taking = candidates.take(limit).map(|(id, version)| {
            let take = format!(
                "UPDATE tasks SET runner = $3, epoch = epoch + 1, version = version + 1, wake = NULL,
                    turn = CASE WHEN turn IS NOT NULL THEN 1 END
                WHERE id = $1 AND version = $2 RETURNING {RECORD}"
            );
            self.db.write(vec![sql!(take, id, version, runner)])
        });
        let taken = join_all(taking).await.into_iter().collect::<Result<Vec<_>>>()?;
        // A record that cannot be read stays with this runner, and so does not hold up the others.
        let readable = |row| record(row).inspect_err(|failure| tracing::error!("{failure}")).ok();
        Ok(taken.into_iter().flatten().flatten().flatten().filter_map(readable).collect())
    }

    async fn signal(&self, signal: &Signal) -> Result<()> {
        self.db.notify(json::encode(signal)?).await
    }

    fn signals(&self) -> BoxStream<'static, Signal> {
        // One that cannot be read is from a newer replica, and like any other may be lost.
        self.db.notifications().filter_map(|payload| std::future::ready(json::decode(&payload).ok())).boxed()
    }

    async fn keep_component(&self, digest: &str, bytes: &[u8]) -> Result<()> {
        self.keep(digest, bytes).await
    }

    async fn component(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let mut rows = self.db.read(sql!("SELECT bytes FROM components WHERE digest = $1", digest)).await?;
        rows.pop().map(|mut row| row.bytes(0)).transpose()
    }

    async fn prune(&self, before: Option<DateTime<Utc>>) -> Result<()> {
        if let Some(before) = before {
            self.delete_older(before.timestamp_micros()).await?;
        }
        self.delete_unused().await
    }
}

const BUSY: &str = "busy";

impl SqlStore {
    async fn insert(&self, new: &Admission<'_>, task: &Task, runner: Option<&str>) -> Result<Transacted> {
        let (statements, is_plain) = (insertion(new, task, runner)?, new.most_at_once.is_none() && new.hook.is_none());
        if is_plain { self.db.write_as_one(statements) } else { self.db.write(statements) }.await
    }

    /// The task that already stands for this message, if there is one.
    async fn known(&self, new: &Admission<'_>, otherwise: Admitted) -> Result<Admitted> {
        let mut rows = self.db.read(sql!("SELECT id FROM tasks WHERE message_key = $1", new.key)).await?;
        rows.pop().map_or(Ok(otherwise), |mut row| row.text(0).map(Admitted::Known))
    }
}

/// With a runner, the task takes its context, which must be free. With none, it queues.
fn insertion(new: &Admission<'_>, task: &Task, runner: Option<&str>) -> Result<Vec<Statement>> {
    let mut statements = Vec::new();
    if let Some(most) = new.most_at_once {
        // Writing the owner's row makes its other new tasks wait until this one is counted.
        statements.push(sql!(
            "INSERT INTO spending (owner, day, tokens) VALUES ($1, 0, 0) ON CONFLICT (owner) DO UPDATE SET day = spending.day",
            &task.owner
        ));
        let room = "SELECT 1 WHERE $2 >
            (SELECT count(*) FROM tasks WHERE state IN ('submitted', 'working') AND held = 0 AND owner = $1)";
        statements.push(sql!(room, &task.owner, most as usize).or(BUSY));
    }
    if runner.is_some() {
        let queued = in_context("SELECT 1", "turn = 0", &task.conversation());
        statements.push(
            Statement { sql: format!("SELECT 1 WHERE NOT EXISTS ({})", queued.sql).into(), ..queued }.or("queue"),
        );
    }
    let insert = sql!(
        "INSERT INTO tasks (id, agent, owner, context_id, state, changed, runner, body, plan, turn, message_key, gist)
        {values $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12} ON CONFLICT DO NOTHING RETURNING 1",
        &task.id,
        &task.agent,
        &task.owner,
        &task.context_id,
        task.status.state.as_str(),
        task.status.at.timestamp_micros(),
        runner,
        json::encode(task)?,
        json::encode(new.plan)?,
        runner.is_some(),
        new.key,
        listing::gist(task)?,
    );
    statements.push(insert.or("conflict"));
    if let Some(hook) = new.hook {
        statements.extend([hooks::upsert(&task.id, hook)?, hooks::make_due(&task.id)]);
    }
    statements.extend(step_upserts(&task.id, new.steps)?);
    Ok(statements)
}

/// What lets a task be found by the same request, and by who has decided it.
fn indexing(Task { id, control, .. }: &Task, ruling: Option<&Ruling>) -> impl Iterator<Item = Statement> {
    let by_key = "UPDATE tasks SET message_key = $2
        WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM tasks other WHERE other.message_key = $2)";
    let by_approver = "INSERT INTO decisions (approver, task, rejected) VALUES ($1, $2, $3)
        ON CONFLICT (approver, task) DO UPDATE SET rejected = 1 WHERE $3 = 1";
    let key = control.request_key.as_ref().filter(|_| control.waits_elsewhere()).map(|key| sql!(by_key, id, key));
    key.into_iter().chain(ruling.map(|ruling| sql!(by_approver, &ruling.by, id, !ruling.approved)))
}

fn in_context(select: &str, condition: &str, ConversationId { agent, owner, id }: &ConversationId) -> Statement {
    let within = "context_id = $1 AND agent = $2 AND owner = $3";
    sql!(format!("{select} FROM tasks t WHERE {within} AND {condition} LIMIT 1"), id, agent, owner)
}

pub(crate) fn fence(Lease { task, epoch }: &Lease) -> Statement {
    let holds = "SELECT 1 FROM tasks WHERE id = $1 AND epoch = $2 AND runner IS NOT NULL {lock}";
    sql!(holds, task, *epoch).or(FENCED).of_task(task)
}

/// None for no steps. Their paths must differ.
pub(crate) fn step_upserts<'a>(
    task: &str,
    steps: impl IntoIterator<Item = &'a Arc<Step>>,
) -> Result<Option<Statement>> {
    let upsert = "INSERT INTO steps (task, path, digest, body) {values $1, unnest($2), unnest($3), unnest($4)}
        ON CONFLICT (task, path) DO UPDATE SET digest = excluded.digest, body = excluded.body";
    let columns = |step: &Arc<Step>| Ok((Some(step.path.clone()), step.digest.clone(), Some(json::encode_step(step)?)));
    let (paths, digests, bodies): (Vec<_>, Vec<_>, Vec<_>) = steps.into_iter().map(columns).collect::<Result<_>>()?;
    Ok((!paths.is_empty()).then(|| sql!(upsert, task, paths, digests, bodies)))
}

/// It gives no row if the journal has a step at that path.
pub(crate) fn step_insert(task: &str, step: &Step) -> Result<Statement> {
    let insert = "INSERT INTO steps (task, path, body) {values $1, $2, $3} ON CONFLICT DO NOTHING RETURNING 1";
    Ok(sql!(insert, task, &step.path, json::encode_step(step)?))
}

fn record(mut row: Row) -> Result<TaskRecord> {
    Ok(TaskRecord {
        task: json::decode(&row.text(0)?)?,
        plan: json::decode(&row.text(1)?)?,
        suspension: row.optional_text(2)?.as_deref().map(json::decode).transpose()?,
        version: row.number(3)?,
        epoch: row.optional_number(4)?,
    })
}

pub(crate) fn ids_and_versions(rows: Vec<Row>) -> Result<Vec<(String, i64)>> {
    rows.into_iter().map(|mut row| Ok((row.text(0)?, row.number(1)?))).collect()
}
