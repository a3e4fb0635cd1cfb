//! Labels, and the trail of words and calls beside them.

use std::collections::HashSet;

use async_trait::async_trait;
use chrono::Utc;
use sandgate_core::{ConversationId, EarlierCall, Holder, LabelSource, LabelStore, Labels, Result, Trail};

use crate::{
    SqlStore,
    data::WITHIN,
    json,
    sql::{Row, Statement, sql},
};

/// The `context_id` of a caller's row, and the start of that of a memory's. Neither has an agent.
const CALLER: &str = "caller";
const MEMORY: &str = "memory ";

#[async_trait]
impl LabelStore for SqlStore {
    async fn labels(&self, holders: &[Holder]) -> Result<Labels> {
        let mut labels = Labels::default();
        for mut row in
            self.read_each(holders, &format!("SELECT untrusted, private FROM conversations WHERE {WITHIN}")).await?
        {
            labels.raise(labels_in(&mut row)?);
        }
        Ok(labels)
    }

    async fn raise_labels(&self, holders: &[Holder], labels: &Labels, trail: Option<Trail<'_>>) -> Result<()> {
        // It comes first, so that other writes to the holder wait for this one.
        let upsert = "INSERT INTO conversations (context_id, agent, owner, active, untrusted, private)
            VALUES ($1, $2, $3, {now}, $4, $5) ON CONFLICT (context_id, agent, owner) DO UPDATE
            SET active = excluded.active, untrusted = coalesce(conversations.untrusted, $4),
                private = coalesce(conversations.private, $5)";
        let encode = |source: &Option<LabelSource>| source.as_ref().map(json::encode).transpose();
        let (mut statements, now) = (Vec::new(), Utc::now().timestamp_micros());
        for row in holders.iter().map(row_of) {
            let ConversationId { agent, owner, id } = &row;
            statements.push(sql!(upsert, id, agent, owner, encode(&labels.untrusted)?, encode(&labels.private)?));
            statements.extend(trail.map(|trail| addition(&row, trail, now)).transpose()?.into_iter().flatten());
        }
        self.db.write(statements).await.map(drop)
    }

    async fn words(&self, holders: &[Holder]) -> Result<Vec<String>> {
        self.read_trail(holders, "body FROM words", "")
            .await?
            .iter_mut()
            .map(|row| json::decode(&row.text(2)?))
            .collect()
    }

    async fn calls(&self, holders: &[Holder]) -> Result<Vec<EarlierCall>> {
        self.read_trail(holders, "tool, arguments FROM calls", "").await?.iter_mut().map(call_in).collect()
    }

    async fn untrusted_results(&self, holders: &[Holder]) -> Result<Vec<(EarlierCall, String)>> {
        let latest = format!("AND result IS NOT NULL ORDER BY added DESC LIMIT {}", Trail::RESULTS);
        let mut rows = self.read_trail(holders, "tool, arguments, result FROM calls", &latest).await?;
        rows.iter_mut().rev().map(|row| Ok((call_in(row)?, json::decode(&row.text(4)?)?))).collect()
    }

    async fn shared_labels(&self) -> Result<Vec<(Holder, Labels)>> {
        // The range lets the key's index serve.
        let select = "SELECT untrusted, private, context_id, owner FROM conversations
            WHERE (context_id = $1 OR (context_id >= 'memory' AND context_id < 'memos')) AND agent = ''
            AND (untrusted IS NOT NULL OR private IS NOT NULL) ORDER BY context_id, owner";
        let read = |mut row: Row| {
            let holder = match (row.text(2)?.strip_prefix(MEMORY), row.text(3)?) {
                (Some(audience), source) => Holder::Memory { source, audience: audience.into() },
                (None, name) => Holder::Caller(name),
            };
            Ok((holder, labels_in(&mut row)?))
        };
        self.db.read(sql!(select, CALLER)).await?.into_iter().map(read).collect()
    }

    async fn clear_labels(&self, holder: &Holder) -> Result<()> {
        let ConversationId { agent, owner, id } = &row_of(holder);
        let changes =
            ["UPDATE conversations SET untrusted = NULL, private = NULL", "DELETE FROM calls", "DELETE FROM words"];
        self.db
            .write(changes.map(|change| sql!(format!("{change} WHERE {WITHIN}"), id, agent, owner)).into())
            .await
            .map(drop)
    }
}

impl SqlStore {
    /// A caller's labels outlast retention, and the arguments of the calls that brought them do not.
    pub(crate) async fn forget_label_arguments(&self, before: i64, of: impl Fn(&Holder) -> bool) -> Result<()> {
        for (holder, labels) in self.shared_labels().await?.into_iter().filter(|(holder, _)| of(holder)) {
            let (ConversationId { agent, owner, id }, bare) = (&row_of(&holder), labels.clone().without_arguments());
            for (column, old, new) in
                [("untrusted", labels.untrusted, bare.untrusted), ("private", labels.private, bare.private)]
            {
                if let Some((old, new)) =
                    old.zip(new).filter(|(old, new)| old != new && old.at.timestamp_micros() < before)
                {
                    let update = format!("UPDATE conversations SET {column} = $4 WHERE {WITHIN} AND {column} = $5");
                    self.db
                        .write(vec![sql!(update, id, agent, owner, json::encode(&new)?, json::encode(&old)?)])
                        .await
                        .map(drop)?;
                }
            }
        }
        Ok(())
    }

    async fn read_each(&self, holders: &[Holder], select: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for ConversationId { agent, owner, id } in holders.iter().map(row_of) {
            rows.extend(self.db.read(sql!(select.to_owned(), id, agent, owner)).await?);
        }
        Ok(rows)
    }

    /// The holders' rows, oldest first, and each once. Their own columns begin at 2.
    async fn read_trail(&self, holders: &[Holder], columns: &str, condition: &str) -> Result<Vec<Row>> {
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        for mut row in
            self.read_each(holders, &format!("SELECT id, added, {columns} WHERE {WITHIN} {condition}")).await?
        {
            if seen.insert(row.text(0)?) {
                rows.push((row.number(1)?, row));
            }
        }
        rows.sort_by_key(|(added, _)| *added);
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }
}

fn row_of(holder: &Holder) -> ConversationId {
    let shared = |id, owner: &String| ConversationId { agent: String::new(), owner: owner.clone(), id };
    match holder {
        Holder::Conversation(conversation) => conversation.clone(),
        Holder::Caller(name) => shared(CALLER.into(), name),
        Holder::Memory { source, audience } => shared(format!("{MEMORY}{audience}"), source),
    }
}

fn labels_in(row: &mut Row) -> Result<Labels> {
    let mut source = |column| row.optional_text(column)?.as_deref().map(json::decode).transpose();
    Ok(Labels { untrusted: source(0)?, private: source(1)? })
}

fn call_in(row: &mut Row) -> Result<EarlierCall> {
    Ok(EarlierCall { tool: row.text(2)?.into(), arguments: row.optional_text(3)? })
}

/// Adds to a trail, and trims it. A tool's last call stays, so that no flood of others can hide that it was made.
fn addition(
    ConversationId { agent, owner, id: context }: &ConversationId,
    trail: Trail<'_>,
    now: i64,
) -> Result<Vec<Statement>> {
    let trim = |table, kept: usize, condition: &str| {
        let oldest_kept =
            format!("SELECT added FROM {table} WHERE {WITHIN} ORDER BY added DESC LIMIT 1 OFFSET {}", kept - 1);
        sql!(
            format!("DELETE FROM {table} WHERE {WITHIN} AND added < ({oldest_kept}) {condition}"),
            context,
            agent,
            owner
        )
    };
    Ok(match trail {
        Trail::Words { id, text } => {
            let insert = "INSERT INTO words (context_id, agent, owner, id, added, body)
                VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
            vec![sql!(insert, context, agent, owner, id, now, json::encode(&text)?), trim("words", Trail::MESSAGES, "")]
        }
        Trail::Call { id, call: EarlierCall { tool, arguments } } => {
            let insert = "INSERT INTO calls (context_id, agent, owner, id, added, tool, arguments)
                VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
            let is_not_last = format!("AND added NOT IN (SELECT max(added) FROM calls WHERE {WITHIN} GROUP BY tool)");
            vec![
                sql!(insert, context, agent, owner, id, now, tool.as_str(), arguments.clone()),
                trim("calls", Trail::CALLS, &is_not_last),
            ]
        }
        Trail::Result { id, text } => {
            let update = format!("UPDATE calls SET result = $5 WHERE {WITHIN} AND id = $4");
            vec![sql!(update, context, agent, owner, id, json::encode(&text)?)]
        }
    })
}
