//! Plugins' own data.

use rusqlite::{Connection, OptionalExtension, params};
use sandgate_core::{FailureKind, KvRequest, Reply};

use super::worker::Done;

const MAX_PAGE: u32 = 1000;
/// What a row costs beyond its key and value, so that empty ones are not free.
const ROW_BYTES: usize = 32;

pub(super) fn serve(db: &Connection, plugin: &str, request: KvRequest, quota: usize) -> Done<Reply> {
    Ok(match request {
        KvRequest::Get { key } => Reply::Bytes(get(db, plugin, &key)?),
        KvRequest::Set { key, value } => put(db, plugin, &key, Some(&value), quota).map(|()| Reply::Done)?,
        KvRequest::Remove { key } => put(db, plugin, &key, None, quota).map(|()| Reply::Done)?,
        KvRequest::Swap { key, expected, .. } if get(db, plugin, &key)? != expected => Reply::Flag(false),
        KvRequest::Swap { key, value, .. } => put(db, plugin, &key, Some(&value), quota).map(|()| Reply::Flag(true))?,
        KvRequest::Keys { prefix, after, limit } => {
            let mut select = db.prepare_cached(
                "SELECT key FROM kv WHERE plugin = ? AND key >= ? AND key IS NOT ? ORDER BY key LIMIT ?",
            )?;
            let from = after.as_ref().map_or(&prefix, |after| after.max(&prefix));
            let keys =
                select.query_map(params![plugin, from, after, limit.min(MAX_PAGE)], |row| row.get::<_, String>(0))?;
            let within = keys.take_while(|key| key.as_ref().map_or(true, |key| key.starts_with(&prefix)));
            Reply::Keys(within.collect::<Result<_, _>>()?)
        }
    })
}

fn get(db: &Connection, plugin: &str, key: &str) -> Done<Option<Vec<u8>>> {
    let mut select = db.prepare_cached("SELECT value FROM kv WHERE plugin = ? AND key = ?")?;
    Ok(select.query_row([plugin, key], |row| row.get(0)).optional()?)
}

fn put(db: &Connection, plugin: &str, key: &str, value: Option<&[u8]>, quota: usize) -> Done<()> {
    let cost = |value: Option<&[u8]>| value.map_or(0, |value| (ROW_BYTES + key.len() + value.len()) as i64);
    let growth = cost(value) - cost(get(db, plugin, key)?.as_deref());
    let mut count = db.prepare_cached(
        "INSERT INTO kv_usage (plugin, bytes) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = bytes + ?2 RETURNING bytes",
    )?;
    let used: i64 = count.query_row(params![plugin, growth], |row| row.get(0))?;
    if growth > 0 && used > quota as i64 {
        return Err(FailureKind::OverLimit
            .because(format!("its storage is full at {quota} bytes; remove some keys"))
            .into());
    }
    match value {
        Some(value) => db
            .prepare_cached("REPLACE INTO kv (plugin, key, value) VALUES (?, ?, ?)")?
            .execute(params![plugin, key, value])?,
        None => db.prepare_cached("DELETE FROM kv WHERE plugin = ? AND key = ?")?.execute([plugin, key])?,
    };
    Ok(())
}
