//! Tasks, and the leases of those who run them.

use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, params, params_from_iter, types::Value};
use sandgate_core::{FailureKind, Result, Status, Task, TaskFilter, TaskPage, TaskState};

use super::worker::Done;
use crate::json;

/// A task, encoded before it reaches the store's thread.
pub(super) struct Row {
    id: String,
    agent: String,
    owner: String,
    context_id: String,
    state: TaskState,
    changed: i64,
    body: String,
}

impl Row {
    pub(super) fn of(task: &Task) -> Result<Self> {
        Ok(Self {
            id: task.id.clone(),
            agent: task.agent.clone(),
            owner: task.owner.clone(),
            context_id: task.context_id.clone(),
            state: task.status.state,
            changed: task.status.at.timestamp_micros(),
            body: json::encode(task)?,
        })
    }

    pub(super) fn insert(&self, db: &Connection, runner: &str) -> Done<bool> {
        let Self { id, agent, owner, context_id, state, changed, body } = self;
        let mut insert = db.prepare_cached(
            "INSERT INTO tasks (id, agent, owner, context_id, state, changed, runner, body)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        )?;
        Ok(insert.execute(params![id, agent, owner, context_id, state.as_str(), changed, runner, body])? == 1)
    }

    pub(super) fn update(&self, db: &Connection) -> Done<()> {
        let mut update = db.prepare_cached(
            "UPDATE tasks SET state = ?, changed = ?, body = ?, runner = iif(?, NULL, runner)
             WHERE id = ? AND runner IS NOT NULL",
        )?;
        update.execute(params![self.state.as_str(), self.changed, self.body, self.state.is_terminal(), self.id])?;
        Ok(())
    }
}

pub(super) fn body(db: &Connection, id: &str) -> Done<Option<String>> {
    Ok(db.prepare_cached("SELECT body FROM tasks WHERE id = ?")?.query_row([id], |row| row.get(0)).optional()?)
}

pub(super) fn page(db: &Connection, filter: &TaskFilter) -> Done<TaskPage> {
    let conditions = [
        ("agent = ?", filter.agent.clone().map(Value::from)),
        ("owner = ?", filter.owner.clone().map(Value::from)),
        ("context_id = ?", filter.context_id.clone().map(Value::from)),
        ("state = ?", filter.state.map(|state| state.as_str().to_owned().into())),
        ("changed >= ?", filter.since.map(|since| since.timestamp_micros().into())),
    ];
    let (clauses, mut values): (Vec<_>, Vec<_>) =
        conditions.into_iter().filter_map(|(clause, value)| Some((clause, value?))).unzip();
    let matching = format!("FROM tasks WHERE {}", [&["true"], clauses.as_slice()].concat().join(" AND "));
    let total: i64 = db
        .prepare_cached(&format!("SELECT count(*) {matching}"))?
        .query_row(params_from_iter(&values), |row| row.get(0))?;

    let (changed, number) = filter.page_token.as_deref().map_or(Ok((i64::MAX, i64::MAX)), position)?;
    let size = filter.page_size.max(1);
    values.extend([changed, number, size as i64 + 1].map(Value::from));
    let mut select = db.prepare_cached(&format!(
        "SELECT changed, rowid, body {matching} AND (changed, rowid) < (?, ?) ORDER BY changed DESC, rowid DESC LIMIT ?"
    ))?;
    let rows = select.query_map(params_from_iter(&values), |row| <(i64, i64, String)>::try_from(row))?;
    let rows = rows.collect::<Result<Vec<_>, _>>()?;
    let next =
        rows.get(size - 1).filter(|_| rows.len() > size).map(|(changed, number, _)| format!("{changed}-{number}"));
    let tasks = rows.iter().take(size).map(|(.., body)| json::decode(body)).collect::<Result<_>>()?;
    Ok(TaskPage { tasks, next, total: total as usize })
}

fn position(token: &str) -> Result<(i64, i64)> {
    let parsed =
        token.split_once('-').and_then(|(changed, number)| Some((changed.parse().ok()?, number.parse().ok()?)));
    parsed.ok_or_else(|| FailureKind::Invalid.because("the page token is not one that this gateway gave"))
}

pub(super) fn renew_lease(db: &Connection, runner: &str, until: DateTime<Utc>) -> Done<()> {
    db.prepare_cached("REPLACE INTO runners (id, expires) VALUES (?, ?)")?
        .execute(params![runner, until.timestamp_micros()])?;
    Ok(())
}

pub(super) fn end_orphans(db: &Connection, status: &Status) -> Done<usize> {
    db.prepare_cached("DELETE FROM runners WHERE expires < ?")?.execute([Utc::now().timestamp_micros()])?;
    let mut select = db
        .prepare_cached("SELECT body FROM tasks WHERE runner IS NOT NULL AND runner NOT IN (SELECT id FROM runners)")?;
    let bodies = select.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
    for body in &bodies {
        let mut task = Task { status: status.clone(), ..json::decode(body)? };
        task.metadata.shift_remove(Task::WAITING);
        Row::of(&task)?.update(db)?;
    }
    Ok(bodies.len())
}
