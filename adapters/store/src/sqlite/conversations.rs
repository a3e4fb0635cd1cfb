//! The turns of conversations, and their links to upstream agents.

use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, params};
use sandgate_core::{ContextKey, Link};

use super::worker::Done;

/// The newest first.
pub(super) fn turns(
    db: &Connection,
    context: &ContextKey,
    limit: usize,
    since: Option<DateTime<Utc>>,
) -> Done<Vec<String>> {
    let ContextKey { agent, owner, id } = context;
    let (since, limit) = (since.map_or(0, |since| since.timestamp_micros()), i64::try_from(limit).unwrap_or(i64::MAX));
    let mut select = db.prepare_cached(
        "SELECT body FROM turns WHERE context_id = ? AND agent = ? AND owner = ? AND added >= ? ORDER BY number DESC LIMIT ?",
    )?;
    Ok(select.query_map(params![id, agent, owner, since, limit], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

pub(super) fn append(db: &Connection, ContextKey { agent, owner, id }: &ContextKey, bodies: &[String]) -> Done<()> {
    let now = Utc::now().timestamp_micros();
    let mut insert =
        db.prepare_cached("INSERT INTO turns (context_id, agent, owner, added, body) VALUES (?, ?, ?, ?, ?)")?;
    for body in bodies {
        insert.execute(params![id, agent, owner, now, body])?;
    }
    Ok(())
}

pub(super) fn link(db: &Connection, ContextKey { agent, owner, id }: &ContextKey, upstream: &str) -> Done<Link> {
    let mut select = db.prepare_cached(
        "SELECT remote_context, remote_task FROM links WHERE context_id = ? AND agent = ? AND owner = ? AND upstream = ?",
    )?;
    let link = select.query_row(params![id, agent, owner, upstream], |row| {
        Ok(Link { context_id: row.get(0)?, task_id: row.get(1)? })
    });
    Ok(link.optional()?.unwrap_or_default())
}

pub(super) fn set_link(
    db: &Connection,
    ContextKey { agent, owner, id }: &ContextKey,
    upstream: &str,
    link: &Link,
) -> Done<()> {
    db.prepare_cached("REPLACE INTO links (context_id, agent, owner, upstream, remote_context, remote_task) VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![id, agent, owner, upstream, link.context_id, link.task_id])?;
    Ok(())
}

pub(super) fn forget(db: &Connection, ContextKey { agent, owner, id }: &ContextKey) -> Done<()> {
    db.execute("DELETE FROM turns WHERE context_id = ? AND agent = ? AND owner = ?", [id, agent, owner])?;
    db.execute("DELETE FROM links WHERE context_id = ? AND agent = ? AND owner = ?", [id, agent, owner])?;
    Ok(())
}
