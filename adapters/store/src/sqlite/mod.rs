//! SQLite. Several processes may share one file, and learn of each other's changes by looking.

mod open;
mod worker;

use std::{fs::File, path::Path, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use sandgate_core::Result;

pub(crate) use self::open::is_outdated;
use self::worker::{Session, Worker};
use crate::sql::{Database, Row, Statement, Transacted, sql, unavailable};

/// Empties the log. Its first column is 1 if a reader is in the way.
const CHECKPOINT: &str = "PRAGMA wal_checkpoint(TRUNCATE)";

pub(crate) struct Sqlite {
    writer: Worker,
    /// A file is read by a connection of its own, so that no read waits for a sync and no write for a long read.
    reader: Option<Worker>,
    /// For lookups, on their callers' threads. It waits for no lock.
    at_hand: Option<Mutex<Session>>,
    _presence: Option<File>,
}

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let db = open::file(path)?;
        let (_presence, reader) = (open::announce(path, &db), Some(Worker::start(open::connect(path)?)?));
        let at_hand = open::connect(path)?;
        at_hand.busy_timeout(Duration::ZERO).map_err(unavailable)?;
        Ok(Self { writer: Worker::start(db)?, reader, at_hand: Some(Session::new(at_hand).into()), _presence })
    }

    pub(crate) fn in_memory() -> Result<Self> {
        Ok(Self { writer: Worker::start(open::memory()?)?, reader: None, at_hand: None, _presence: None })
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        let read = self.reader.as_ref().unwrap_or(&self.writer).run(false, vec![statement]).await?;
        Ok(read.ok().and_then(|mut rows| rows.pop()).unwrap_or_default())
    }

    async fn look_up(&self, statement: Statement) -> Result<Vec<Row>> {
        let rows = self.at_hand.as_ref().and_then(|session| session.try_lock()?.query(&statement).ok());
        match rows {
            Some(rows) => Ok(rows),
            None => self.read(statement).await,
        }
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Transacted> {
        self.writer.run(true, statements).await
    }

    async fn empty_log(&self) -> Result<()> {
        self.writer.run(false, vec![sql!(CHECKPOINT)]).await.map(drop)
    }

    async fn vacuum(&self) -> Result<()> {
        // The new copy is made in the temporary store, and may not fit in memory.
        for command in ["PRAGMA temp_store = FILE", "VACUUM", "PRAGMA temp_store = MEMORY"] {
            self.writer.run(false, vec![sql!(command)]).await.map(drop)?;
        }
        let checkpoint = self.writer.run(false, vec![sql!(CHECKPOINT)]).await?;
        match checkpoint.iter().flatten().flatten().next().map(|row| row.number(0)).transpose()? {
            Some(0) => Ok(()),
            _ => Err(unavailable("another program is reading it, so its log cannot be emptied")),
        }
    }

    async fn notify(&self, _: String) -> Result<()> {
        Ok(())
    }

    fn notifications(&self) -> BoxStream<'static, String> {
        futures::stream::pending().boxed()
    }
}
