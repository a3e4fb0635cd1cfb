//! The store on SQLite. Several processes may share one file.

mod conversations;
mod kv;
mod open;
mod tasks;
#[cfg(test)]
mod tests;
mod worker;

use std::{path::Path, time::Duration};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use sandgate_core::{ContextKey, KvRequest, Link, Reply, Result, Status, Store, Task, TaskFilter, TaskPage, Turn};

use self::worker::Worker;
use crate::json;

/// The store on SQLite.
pub struct Sqlite(Worker);

impl Sqlite {
    /// Opens or creates the file, and brings it to the current format.
    pub fn open(path: &Path) -> Result<Self> {
        Worker::start(open::file(path).map_err(|failure| failure.about(path.display()))?).map(Self)
    }

    /// A store that ends with the process.
    pub fn in_memory() -> Result<Self> {
        Worker::start(open::memory()?).map(Self)
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn insert_task(&self, task: &Task, runner: &str) -> Result<bool> {
        let (row, runner) = (tasks::Row::of(task)?, runner.to_owned());
        self.0.write(move |db| row.insert(db, &runner)).await
    }

    async fn update_task(&self, task: &Task) -> Result<()> {
        let row = tasks::Row::of(task)?;
        self.0.write(move |db| row.update(db)).await
    }

    async fn task(&self, id: &str) -> Result<Option<Task>> {
        let id = id.to_owned();
        self.0.read(move |db| tasks::body(db, &id)).await?.as_deref().map(json::decode).transpose()
    }

    async fn tasks(&self, filter: &TaskFilter) -> Result<TaskPage> {
        let filter = filter.clone();
        self.0.read(move |db| tasks::page(db, &filter)).await
    }

    async fn renew_lease(&self, runner: &str, lease: Duration) -> Result<()> {
        let runner = runner.to_owned();
        self.0.write(move |db| tasks::renew_lease(db, &runner, Utc::now() + lease)).await
    }

    async fn end_orphans(&self, status: &Status) -> Result<usize> {
        let status = status.clone();
        self.0.write(move |db| tasks::end_orphans(db, &status)).await
    }

    async fn turns(&self, context: &ContextKey, limit: usize, since: Option<DateTime<Utc>>) -> Result<Vec<Turn>> {
        let context = context.clone();
        let newest_first = self.0.read(move |db| conversations::turns(db, &context, limit, since)).await?;
        newest_first.iter().rev().map(|body| json::decode(body)).collect()
    }

    async fn append_turns(&self, context: &ContextKey, turns: &[Turn]) -> Result<()> {
        let (context, bodies) = (context.clone(), turns.iter().map(json::encode).collect::<Result<Vec<_>>>()?);
        self.0.write(move |db| conversations::append(db, &context, &bodies)).await
    }

    async fn link(&self, context: &ContextKey, upstream: &str) -> Result<Link> {
        let (context, upstream) = (context.clone(), upstream.to_owned());
        self.0.read(move |db| conversations::link(db, &context, &upstream)).await
    }

    async fn set_link(&self, context: &ContextKey, upstream: &str, link: &Link) -> Result<()> {
        let (context, upstream, link) = (context.clone(), upstream.to_owned(), link.clone());
        self.0.write(move |db| conversations::set_link(db, &context, &upstream, &link)).await
    }

    async fn forget(&self, context: &ContextKey) -> Result<()> {
        let context = context.clone();
        self.0.write(move |db| conversations::forget(db, &context)).await
    }

    async fn kv(&self, plugin: &str, request: KvRequest, quota: usize) -> Result<Reply> {
        let plugin = plugin.to_owned();
        let writes = !matches!(request, KvRequest::Get { .. } | KvRequest::Keys { .. });
        self.0.run(writes, move |db| kv::serve(db, &plugin, request, quota)).await
    }
}
