//! SQLite. Several processes may share one file, and learn of each other's changes by looking.

mod open;
mod worker;

use std::{fs::File, path::Path};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use sandgate_core::Result;

use self::worker::Worker;
use crate::sql::{Database, Row, Statement, Transacted, sql};

pub(crate) struct Sqlite {
    writer: Worker,
    /// A file is read by a connection of its own, so that no read waits for a sync and no write for a long read.
    reader: Option<Worker>,
    _presence: Option<File>,
}

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let db = open::file(path)?;
        let (_presence, reader) = (open::announce(path, &db), Some(Worker::start(open::connect(path)?)?));
        Ok(Self { writer: Worker::start(db)?, reader, _presence })
    }

    pub(crate) fn in_memory() -> Result<Self> {
        Ok(Self { writer: Worker::start(open::memory()?)?, reader: None, _presence: None })
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        let read = self.reader.as_ref().unwrap_or(&self.writer).run(false, vec![statement]).await?;
        Ok(read.ok().and_then(|mut rows| rows.pop()).unwrap_or_default())
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Transacted> {
        self.writer.run(true, statements).await
    }

    async fn empty_log(&self) -> Result<()> {
        self.writer.run(false, vec![sql!("PRAGMA wal_checkpoint(TRUNCATE)")]).await.map(drop)
    }

    async fn notify(&self, _: String) -> Result<()> {
        Ok(())
    }

    fn notifications(&self) -> BoxStream<'static, String> {
        futures::stream::pending().boxed()
    }
}
