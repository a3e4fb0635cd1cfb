//! Conversations, plugins' data, and what callers have spent.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use sandgate_core::{
    ConversationId, DataStore, FailureKind, History, LabelSet, Lease, Link, LinkId, ReplicaStore, Result, Step, Write,
    Written,
};

use crate::{
    SqlStore, history,
    sql::{Cell, Row, Statement, sql},
    tasks::{FENCED, fence, step_insert, step_upserts},
};

const MAX_PAGE: u32 = 1000;

/// What a row costs beyond its key and value, so that empty ones are not free.
const ROW_BYTES: usize = 32;

pub(crate) const WITHIN: &str = "context_id = $1 AND agent = $2 AND owner = $3";
const QUESTION: &str = "context_id = $1 AND agent = $2 AND owner = $3 AND upstream = $4 AND tool IN ($5, '')";
const TODAY: &str = "{now} / 86400000000";

const REPEATED: &str = "repeated";
const UNEXPECTED: &str = "unexpected";
const FULL: &str = "full";

#[async_trait]
impl DataStore for SqlStore {
    async fn empty_log(&self) -> Result<()> {
        self.db.empty_log().await
    }

    fn replicas(&self) -> Option<Arc<dyn ReplicaStore>> {
        self.db.replicas()
    }

    async fn write(&self, write: Write<'_>, journal: Option<(&Lease, &[Arc<Step>])>) -> Result<Written> {
        let mut statements = Vec::new();
        if let Some((lease, steps)) = journal {
            statements.push(fence(lease));
            if let Some(own) = steps.last() {
                statements.push(step_insert(&lease.task, own)?.or(REPEATED));
                statements.extend(step_upserts(&lease.task, steps.iter().filter(|step| step.path != own.path))?);
            }
        }
        statements.extend(statements_of(write)?);
        let is_turn = matches!(write, Write::Turn { .. });
        match (if is_turn { self.db.write_as_one(statements) } else { self.db.write(statements) }.await?, write) {
            (Err(FENCED), _) => Ok(Written::Fenced),
            (Err(UNEXPECTED), _) => Ok(Written::Unexpected),
            (Err(FULL), Write::Value { quota, .. }) => {
                Err(FailureKind::OverLimit.because(format!("its storage is full at {quota} bytes; remove some keys")))
            }
            _ => Ok(Written::Done),
        }
    }

    async fn history(&self, conversation: &ConversationId, since: Option<DateTime<Utc>>) -> Result<History> {
        self.read_history(conversation, since).await
    }

    async fn whole_result(&self, conversation: &ConversationId, call: &str) -> Result<Option<String>> {
        self.read_result(conversation, call).await
    }

    async fn link(&self, LinkId { conversation, upstream, tool }: LinkId<'_>) -> Result<Link> {
        let ConversationId { agent, owner, id } = conversation;
        let select = format!(
            "SELECT remote_context, (SELECT remote_task FROM questions WHERE {QUESTION} ORDER BY tool DESC LIMIT 1)
            FROM links WHERE {WITHIN} AND upstream = $4"
        );
        match self.db.read(sql!(select, id, agent, owner, upstream, tool)).await?.pop() {
            Some(mut row) => Ok(Link { context_id: row.optional_text(0)?, task_id: row.optional_text(1)? }),
            None => Ok(Link::default()),
        }
    }

    async fn forget(&self, ConversationId { agent, owner, id }: &ConversationId) -> Result<()> {
        let delete = |table| sql!(format!("DELETE FROM {table} WHERE {WITHIN}"), id, agent, owner);
        self.db
            .write(["conversations", "turns", "results", "links", "questions", "calls", "words"].map(delete).into())
            .await
            .map(drop)
    }

    async fn keep_active(&self, conversations: &[ConversationId]) -> Result<()> {
        let touch = |ConversationId { agent, owner, id }: &ConversationId| {
            sql!(format!("UPDATE conversations SET active = {{now}} WHERE {WITHIN}"), id, agent, owner)
        };
        for batch in conversations.chunks(200) {
            self.db.write(batch.iter().map(touch).collect()).await.map(drop)?;
        }
        Ok(())
    }

    async fn value(&self, owner: &str, key: &str) -> Result<(Option<Vec<u8>>, LabelSet)> {
        let select = "SELECT value, untrusted, private FROM kv WHERE plugin = $1 AND key = $2";
        match self.db.read(sql!(select, owner, Cell::Key(key.into()))).await?.pop() {
            Some(mut row) => Ok((Some(row.bytes(0)?), labels_in(&row)?)),
            None => Ok((None, LabelSet::NONE)),
        }
    }

    async fn keys(
        &self,
        owner: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<(Vec<String>, LabelSet)> {
        let (comparison, from) = after.filter(|after| *after >= prefix).map_or((">=", prefix), |after| (">", after));
        let select = format!(
            "SELECT key, untrusted, private FROM kv WHERE plugin = $1 AND key {comparison} $2 ORDER BY key LIMIT $3"
        );
        let rows = self.db.read(sql!(select, owner, Cell::Key(from.into()), limit.min(MAX_PAGE) as usize)).await?;
        let (mut keys, mut labels) = (Vec::new(), LabelSet::NONE);
        for mut row in rows {
            let key = row.text(0)?;
            if !key.starts_with(prefix) {
                break;
            }
            keys.push(key);
            labels = labels.union(labels_in(&row)?);
        }
        Ok((keys, labels))
    }

    async fn spend(&self, caller: &str, tokens: u64) -> Result<()> {
        let add = format!(
            "INSERT INTO spending (owner, day, tokens) VALUES ($1, {TODAY}, $2) ON CONFLICT (owner) DO UPDATE
            SET day = excluded.day, tokens = $2 + CASE WHEN spending.day = excluded.day THEN spending.tokens ELSE 0 END"
        );
        self.db.write(vec![sql!(add, caller, tokens.min(u32::MAX.into()) as i64)]).await.map(drop)
    }

    async fn spent(&self, caller: &str) -> Result<u64> {
        let select = sql!(format!("SELECT tokens FROM spending WHERE owner = $1 AND day = {TODAY}"), caller);
        Ok(self.db.read(select).await?.first().map_or(Ok(0), |row| row.number(0))? as u64)
    }
}

fn labels_in(row: &Row) -> Result<LabelSet> {
    Ok(LabelSet { untrusted: row.number(1)? != 0, private: row.number(2)? != 0 })
}

fn statements_of(write: Write<'_>) -> Result<Vec<Statement>> {
    match write {
        Write::Value { owner, caller, key, value, expected, quota, labels } => {
            Ok(put(owner, caller, key, value, expected, quota, labels))
        }
        Write::Turn { conversation, task, turn, whole } => Ok([activity(conversation)]
            .into_iter()
            .chain(history::add_turn(conversation, task, turn, whole)?)
            .collect()),
        Write::Opening(conversation, turns) => turns.iter().try_fold(vec![activity(conversation)], |mut all, turn| {
            all.extend(history::add_turn(conversation, None, turn, None)?);
            Ok(all)
        }),
        Write::Compaction(conversation, compaction, summary) => {
            Ok(vec![history::set_compaction(conversation, compaction, summary)?])
        }
        Write::Link(id, link) => Ok(set_link(id, link)),
    }
}

/// Stores the conversation if it is new, and counts it as active now.
fn activity(ConversationId { agent, owner, id }: &ConversationId) -> Statement {
    // Once retention has taken all of its turns, SQLite may give out numbers that are below its compaction's.
    let upsert = format!(
        "INSERT INTO conversations (context_id, agent, owner, active) {{values $1, $2, $3, {{now}}}}
        ON CONFLICT (context_id, agent, owner) DO UPDATE SET active = excluded.active, compaction = CASE
            WHEN conversations.compaction IS NOT NULL AND EXISTS (SELECT 1 FROM turns WHERE {WITHIN})
            THEN conversations.compaction END"
    );
    sql!(upsert, id, agent, owner)
}

/// Each tool's question has a row of its own, so that calls which run side by side lose none.
fn set_link(LinkId { conversation, upstream, tool }: LinkId<'_>, link: &Link) -> Vec<Statement> {
    let ConversationId { agent, owner, id } = conversation;
    let upsert = "INSERT INTO links (context_id, agent, owner, upstream, remote_context) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (context_id, agent, owner, upstream) DO UPDATE SET remote_context = $5";
    let mut statements = vec![
        activity(conversation),
        sql!(upsert, id, agent, owner, upstream, link.context_id.clone()),
        sql!(format!("DELETE FROM questions WHERE {QUESTION}"), id, agent, owner, upstream, tool),
    ];
    if let Some(task) = &link.task_id {
        let insert = "INSERT INTO questions (context_id, agent, owner, upstream, tool, remote_task)
            VALUES ($1, $2, $3, $4, $5, $6)";
        statements.push(sql!(insert, id, agent, owner, upstream, tool, task));
    }
    statements
}

fn put(
    owner: &str,
    caller: Option<&str>,
    key: &str,
    value: Option<&[u8]>,
    expected: Option<Option<&[u8]>>,
    quota: usize,
    labels: LabelSet,
) -> Vec<Statement> {
    const ROW: &str = "FROM kv WHERE plugin = $1 AND key = $2";
    let other_names = caller.map(|caller| parts_of_name_elsewhere(key, caller));
    let (overhead, key) = (ROW_BYTES + key.len(), || Cell::Key(key.into()));
    // Writing the owner's count first makes its other writes wait for this one.
    let lock =
        "INSERT INTO kv_usage (plugin, bytes) VALUES ($1, 0) ON CONFLICT (plugin) DO UPDATE SET bytes = kv_usage.bytes";
    let holds = expected.map(|expected| match expected {
        Some(bytes) => sql!(format!("SELECT 1 {ROW} AND value = $3"), owner, key(), bytes),
        None => sql!(format!("SELECT 1 WHERE NOT EXISTS (SELECT 1 {ROW})"), owner, key()),
    });
    let growth = format!("$3 - coalesce((SELECT $4 + length(value) {ROW}), 0)");
    let count = format!(
        "UPDATE kv_usage SET bytes = bytes + {growth}
        WHERE plugin = $1 AND ({growth} <= 0 OR bytes + {growth} <= $5) RETURNING 1"
    );
    let count = sql!(count, owner, key(), value.map_or(0, |value| overhead + value.len()), overhead, quota);
    // A value stays its first writer's, unless the key has that name only within the next one's: `inbox/ann-marie`.
    let upsert = "INSERT INTO kv (plugin, key, value, untrusted, private, caller) VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (plugin, key) DO UPDATE
        SET value = excluded.value, untrusted = $4, private = $5, caller = CASE
            WHEN replace(excluded.caller, kv.caller, '') <> excluded.caller AND replace($7, kv.caller, '') = $7
            THEN excluded.caller
            ELSE coalesce(kv.caller, excluded.caller)
        END";
    let change = match value {
        Some(value) => sql!(upsert, owner, key(), value, labels.untrusted, labels.private, caller, other_names),
        None => sql!(format!("DELETE {ROW}"), owner, key()),
    };
    [sql!(lock, owner)]
        .into_iter()
        .chain(holds.map(|holds| holds.or(UNEXPECTED)))
        .chain([count.or(FULL), change])
        .collect()
}

/// The key without the name, and without each word that is no part of the name. A shorter name that this has is in the
/// key in its own right.
fn parts_of_name_elsewhere(key: &str, name: &str) -> String {
    let is_separator = |c: char| !c.is_alphanumeric();
    // PostgreSQL's text cannot hold a NUL.
    let rest = key.replace(name, " ").replace('\0', " ");
    rest.split_inclusive(is_separator).filter(|word| name.contains(word.trim_end_matches(is_separator))).collect()
}
