//! Finding what is one caller's, and deleting it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use sandgate_core::{DataStore, Holder, LabelSet, LabelStore, Result, Write, find_word};

use crate::{
    SqlStore,
    sql::{Cell, Row, Statement, places, sql},
    usage::OR_ADD,
};

/// The name that a forgotten caller's usage and decisions go to, so that the totals stay true. No caller can have it.
const FORGOTTEN: &str = "(forgotten)";

/// The rows of the caller `$1` in the tables of conversations: those of its conversations, and those of its own labels.
/// Any other row with no agent is a memory's, whose owner is a source.
const IN_CONVERSATIONS: &str = "owner = $1 AND agent <> ''";
const OF_LABELS: &str = "owner = $1 AND agent = '' AND context_id = 'caller'";

/// The owner of the value that a store has from an erasure until it has been vacuumed.
const VACUUM_DUE: &str = "\u{1}erasure";
/// The owner of a value for each erasure that has begun and not ended.
const UNFINISHED: &str = "\u{1}erasing";

const TASKS_AT_ONCE: usize = 200;
const PAGE: usize = 1000;

/// What the store has of one caller.
#[derive(Debug, Default, PartialEq)]
pub struct Belongings {
    /// Its tasks.
    pub tasks: u64,
    /// Those of them that a gateway is running now.
    pub running: u64,
    /// Its conversations, beside those that have nothing but tasks.
    pub conversations: u64,
    /// Its rows of usage, and its decisions on held calls.
    pub records: u64,
    /// Whether it has labels for what it has read outside any conversation.
    pub has_labels: bool,
    /// Whether those still have its words, or its calls' arguments or results.
    pub labels_quote: bool,
    /// Plugins' values that are its own.
    pub values: Vec<StoredKey>,
    /// Other values whose keys have its name.
    pub mentions: Vec<StoredKey>,
}

/// What becomes of a forgotten caller's own labels.
#[derive(Clone, Copy, PartialEq)]
pub enum OwnLabels {
    /// They go with the rest.
    Delete,
    /// They stay, with no arguments and no words. A client that may still call has not forgotten what it has read.
    Keep,
}

/// Where a plugin's value is.
#[derive(Debug, PartialEq)]
pub struct StoredKey {
    /// The plugin, `policy/NAME` or `translator/NAME`.
    pub plugin: String,
    /// Its key.
    pub key: String,
}

impl SqlStore {
    /// Every caller that has tasks, conversations, labels, usage or plugins' values.
    pub async fn owners(&self) -> Result<BTreeSet<String>> {
        let select =
            "SELECT owner FROM tasks UNION SELECT owner FROM conversations WHERE agent <> '' OR context_id = 'caller'
            UNION SELECT caller FROM usage WHERE caller NOT LIKE '(%'";
        let rows = self.db.read(sql!(select)).await?;
        let mut owners: BTreeSet<_> = rows.into_iter().map(|mut row| row.text(0)).collect::<Result<_>>()?;
        self.each_key(|stored, writer| owners.extend(writer.or(counted_name(&stored.key).map(Into::into)))).await?;
        Ok(owners)
    }

    /// The address or the name that each caller with usage has last signed in with, by the caller's id.
    pub async fn display_names(&self) -> Result<BTreeMap<String, String>> {
        let rows = self.db.read(sql!("SELECT caller, name FROM display_names")).await?;
        rows.into_iter().map(|mut row| Ok((row.text(0)?, row.text(1)?))).collect()
    }

    /// What [`SqlStore::forget_caller`] would delete. `everyone` has the names that a key might mean instead.
    pub async fn belongings(&self, caller: &str, everyone: &BTreeSet<String>) -> Result<Belongings> {
        let longer: Vec<_> =
            everyone.iter().map(String::as_str).filter(|name| *name != caller && name.contains(caller)).collect();
        let count = async |rows: &str| {
            let counted = self.db.read(sql!(format!("SELECT count(*) FROM {rows}"), caller)).await?;
            counted.first().map_or(Ok(0), |row| row.number(0)).map(i64::unsigned_abs)
        };
        let labels = self.labels(&[Holder::Caller(caller.into())]).await?;
        let mut found = Belongings {
            tasks: count("tasks WHERE owner = $1").await?,
            running: count("tasks WHERE owner = $1 AND runner IN (SELECT id FROM runners WHERE expires >= {now})")
                .await?,
            conversations: count(&format!("conversations WHERE {IN_CONVERSATIONS}")).await?,
            records: count("usage WHERE caller = $1").await? + count("decisions WHERE approver = $1").await?,
            has_labels: count(&format!("conversations WHERE {OF_LABELS}")).await? > 0,
            labels_quote: labels != labels.clone().without_arguments()
                || count(&format!("words WHERE {OF_LABELS}")).await? > 0
                || count(&format!("calls WHERE {OF_LABELS} AND (arguments IS NOT NULL OR result IS NOT NULL)")).await?
                    > 0,
            ..Belongings::default()
        };
        self.each_key(|stored, writer| match relation(&stored.key, writer.as_deref(), caller, &longer) {
            Some(Relation::Own) => found.values.push(stored),
            Some(Relation::Mention) => found.mentions.push(stored),
            None => {}
        })
        .await?;
        Ok(found)
    }

    /// Deletes the caller's tasks and conversations, and these values. If it is cut off, a second try does the rest.
    pub async fn forget_caller(&self, caller: &str, values: &[StoredKey], labels: OwnLabels) -> Result<()> {
        self.mark(VACUUM_DUE, "").await?;
        let tasks = self.db.read(sql!("SELECT id FROM tasks WHERE owner = $1", caller)).await?;
        let ids: Vec<_> = tasks.into_iter().map(|mut row| row.text(0).map(Cell::from)).collect::<Result<_>>()?;
        for ids in ids.chunks(TASKS_AT_ONCE) {
            let listed = places(0, ids.len());
            let delete = |rows| Statement { values: ids.into(), ..sql!(format!("DELETE FROM {rows} IN {listed}")) };
            let rows = ["tasks WHERE id", "steps WHERE task", "hooks WHERE task", "decisions WHERE task"];
            self.db.write(rows.map(delete).into()).await.map(drop)?;
        }
        for table in ["turns", "results", "links", "questions", "calls", "words", "conversations"] {
            self.db
                .write(vec![sql!(format!("DELETE FROM {table} WHERE {IN_CONVERSATIONS}"), caller)])
                .await
                .map(drop)?;
        }
        let changes: &[_] = match labels {
            OwnLabels::Delete => &["DELETE FROM words", "DELETE FROM calls", "DELETE FROM conversations"],
            OwnLabels::Keep => &["DELETE FROM words", "UPDATE calls SET arguments = NULL, result = NULL"],
        };
        self.db
            .write(changes.iter().map(|change| sql!(format!("{change} WHERE {OF_LABELS}"), caller)).collect())
            .await
            .map(drop)?;
        for page in values.chunks(PAGE) {
            futures::future::try_join_all(page.iter().map(|StoredKey { plugin, key }| {
                let (value, expected, labels) = (None, None, LabelSet::NONE);
                self.write(Write::Value { owner: plugin, caller: None, key, value, expected, quota: 0, labels }, None)
            }))
            .await?;
        }
        // A memory keeps its labels, which may quote a call of this caller.
        self.forget_label_arguments(i64::MAX, |holder| !matches!(holder, Holder::Caller(other) if other != caller))
            .await?;

        let usage = format!(
            "INSERT INTO usage SELECT day, $2, tool, model, failure, count, micros, input_tokens, output_tokens, cached_tokens
            FROM usage own WHERE caller = $1 {OR_ADD}"
        );
        let decisions = "INSERT INTO decisions (approver, task, rejected) SELECT $2, task, rejected FROM decisions own
            WHERE approver = $1 ON CONFLICT (approver, task) DO UPDATE SET rejected = 1 WHERE excluded.rejected = 1";
        let renaming = vec![
            sql!(usage, caller, FORGOTTEN),
            sql!("DELETE FROM usage WHERE caller = $1", caller),
            sql!(decisions, caller, FORGOTTEN),
            sql!("DELETE FROM decisions WHERE approver = $1", caller),
            sql!("DELETE FROM display_names WHERE caller = $1", caller),
            sql!("DELETE FROM spending WHERE owner = $1", caller),
        ];
        self.db.write(renaming).await.map(drop)
    }

    /// Notes an erasure until [`SqlStore::end_erasure`]. The `id` outlasts the vacuuming, so it must not be the name.
    pub async fn begin_erasure(&self, id: &str) -> Result<()> {
        self.mark(UNFINISHED, id).await
    }

    /// Whether that erasure has begun and not ended.
    pub async fn is_erasing(&self, id: &str) -> Result<bool> {
        self.is_marked(UNFINISHED, id).await
    }

    /// Notes that nothing of that erasure is left to do.
    pub async fn end_erasure(&self, id: &str) -> Result<()> {
        self.unmark(UNFINISHED, id).await
    }

    /// Whether something has been erased since the last [`SqlStore::vacuum`].
    pub async fn needs_vacuum(&self) -> Result<bool> {
        self.is_marked(VACUUM_DUE, "").await
    }

    /// Leaves nothing that was deleted in a SQLite file. Other processes cannot write meanwhile.
    pub async fn vacuum(&self) -> Result<()> {
        self.db.vacuum().await?;
        self.unmark(VACUUM_DUE, "").await
    }

    async fn mark(&self, owner: &str, key: &str) -> Result<()> {
        let insert = "INSERT INTO kv (plugin, key, value) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.db.write(vec![sql!(insert, owner, Cell::Key(key.into()), &b""[..])]).await.map(drop)
    }

    async fn is_marked(&self, owner: &str, key: &str) -> Result<bool> {
        let select = "SELECT 1 FROM kv WHERE plugin = $1 AND key = $2";
        Ok(!self.db.read(sql!(select, owner, Cell::Key(key.into()))).await?.is_empty())
    }

    async fn unmark(&self, owner: &str, key: &str) -> Result<()> {
        let delete = "DELETE FROM kv WHERE plugin = $1 AND key = $2";
        self.db.write(vec![sql!(delete, owner, Cell::Key(key.into()))]).await.map(drop)
    }

    /// Visits each of the plugins' keys, with the caller that wrote it as their own.
    async fn each_key(&self, mut visit: impl FnMut(StoredKey, Option<String>)) -> Result<()> {
        let select = format!(
            "SELECT plugin, key, caller FROM kv WHERE (plugin, key) > ($1, $2) ORDER BY plugin, key LIMIT {PAGE}"
        );
        let (mut plugin, mut key) = (String::new(), String::new());
        loop {
            let page: Vec<Row> = self.db.read(sql!(select.clone(), &plugin, Cell::Key(key.clone()))).await?;
            if page.is_empty() {
                return Ok(());
            }
            for mut row in page {
                (plugin, key) = (row.text(0)?, row.text(1)?);
                if !plugin.starts_with(char::is_control) {
                    visit(StoredKey { plugin: plugin.clone(), key: key.clone() }, row.optional_text(2)?);
                }
            }
        }
    }
}

enum Relation {
    Own,
    Mention,
}

/// What a plugin's key is to the caller. `writer` is whoever wrote it with their own name in it. A name does not count
/// where it is part of one of the `longer` ones, as `ann` is in `drafts-ann-marie`.
fn relation(key: &str, writer: Option<&str>, caller: &str, longer: &[&str]) -> Option<Relation> {
    if let Some(owner) = counted_name(key) {
        return (owner == caller).then_some(Relation::Own);
    }
    let others: Vec<_> = longer.iter().flat_map(|name| find_word(key, name)).collect();
    let is_anothers =
        |place: &Range<usize>| others.iter().any(|other| other.start <= place.start && place.end <= other.end);
    let place = find_word(key, caller).find(|place| !is_anothers(place))?;
    let is_own = match writer {
        Some(writer) => writer == caller,
        // Older formats did not record the writer, so only a key such as `ann/title` is taken to be hers.
        None => place.start == 0 && matches!(key[place.end..].chars().next(), None | Some('/' | ':')),
    };
    Some(if is_own { Relation::Own } else { Relation::Mention })
}

/// The caller in a key such as `3:ann/title`, as `builtin:notes` writes them.
fn counted_name(key: &str) -> Option<&str> {
    let (length, rest) = key.split_once(':')?;
    let (scope, _) = rest.split_at_checked(length.parse().ok()?).filter(|(_, after)| after.starts_with('/'))?;
    Some(if scope.starts_with("anonymous:") { "anonymous" } else { scope }).filter(|name| !name.is_empty())
}
