//! A conversation's turns, its large results, and what has left its prompt.

use chrono::{DateTime, Utc};
use sandgate_core::{Compaction, ConversationId, History, Result, StoredTurn, Summary, Turn};

use crate::{
    SqlStore,
    data::WITHIN,
    json,
    sql::{Cell, Statement, sql},
};

/// The most that is read of one history. Compaction keeps it well below both.
const MAX_TURNS: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;

const PAGE: usize = 250;

impl SqlStore {
    pub(crate) async fn read_history(
        &self,
        ConversationId { agent, owner, id }: &ConversationId,
        since: Option<DateTime<Utc>>,
    ) -> Result<History> {
        let since = since.map_or(0, |since| since.timestamp_micros());
        let select = format!(
            "SELECT compaction, CASE WHEN summary_since >= $4 THEN summary END FROM conversations WHERE {WITHIN}"
        );
        let mut history = History::default();
        if let Some(mut row) = self.db.read(sql!(select, id, agent, owner, since)).await?.pop() {
            history.compaction = row.optional_text(0)?.as_deref().map(json::decode).transpose()?.unwrap_or_default();
            history.summary = row.optional_text(1)?.as_deref().map(json::decode).transpose()?;
        }

        let select = format!(
            r#"SELECT number, task, added, body FROM turns WHERE {WITHIN} AND added >= $4 AND number >= $5 AND number < $6
            AND (number >= $7 OR body NOT LIKE '{{"tool":%') ORDER BY number DESC LIMIT {PAGE}"#
        );
        let (Compaction { start, detailed, .. }, mut end, mut bytes) = (&history.compaction, i64::MAX, 0);
        loop {
            let page = self.db.read(sql!(select.clone(), id, agent, owner, since, *start, end, *detailed)).await?;
            let is_last = page.len() < PAGE;
            for mut row in page {
                let (body, added) = (row.text(3)?, DateTime::from_timestamp_micros(row.number(2)?).unwrap_or_default());
                (end, bytes) = (row.number(0)?, bytes + body.len());
                history.turns.push(StoredTurn {
                    number: end,
                    task: row.optional_text(1)?,
                    added,
                    turn: json::decode(&body)?,
                });
            }
            if is_last || history.turns.len() >= MAX_TURNS || bytes >= MAX_BYTES {
                history.turns.reverse();
                return Ok(history);
            }
        }
    }

    pub(crate) async fn read_result(
        &self,
        ConversationId { agent, owner, id }: &ConversationId,
        call: &str,
    ) -> Result<Option<String>> {
        let select = format!("SELECT body FROM results WHERE {WITHIN} AND call_id = $4");
        let row = self.db.read(sql!(select, id, agent, owner, Cell::Key(call.into()))).await?.pop();
        row.map(|mut row| json::decode(&row.text(0)?)).transpose()
    }
}

pub(crate) fn add_turn(
    ConversationId { agent, owner, id }: &ConversationId,
    task: Option<&str>,
    turn: &Turn,
    whole: Option<&str>,
) -> Result<Vec<Statement>> {
    let now = Utc::now().timestamp_micros();
    let insert = "INSERT INTO turns (context_id, agent, owner, task, added, body) {values $1, $2, $3, $4, $5, $6}";
    let mut statements = vec![sql!(insert, id, agent, owner, task, now, json::encode(turn)?)];
    if let (Turn::Tool(response), Some(whole)) = (turn, whole) {
        let upsert =
            "INSERT INTO results (context_id, agent, owner, call_id, added, body) {values $1, $2, $3, $4, $5, $6}
            ON CONFLICT (context_id, agent, owner, call_id) DO UPDATE SET added = $5, body = $6";
        statements.push(sql!(upsert, id, agent, owner, Cell::Key(response.id.clone()), now, json::encode(&whole)?));
    }
    Ok(statements)
}

/// It changes nothing in a conversation that has been forgotten meanwhile.
pub(crate) fn set_compaction(
    ConversationId { agent, owner, id }: &ConversationId,
    compaction: &Compaction,
    summary: Option<&Summary>,
) -> Result<Statement> {
    let update = format!("UPDATE conversations SET compaction = $4, summary = $5, summary_since = $6 WHERE {WITHIN}");
    let since = summary.map(|summary| summary.since.timestamp_micros());
    Ok(sql!(update, id, agent, owner, json::encode(compaction)?, summary.map(json::encode).transpose()?, since))
}
