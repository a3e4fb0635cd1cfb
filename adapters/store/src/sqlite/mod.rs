//! SQLite. Several processes may share one file, and learn of each other's changes by looking.

mod open;
mod worker;

use std::{fs::File, path::Path};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use sandgate_core::Result;

use self::worker::Worker;
use crate::sql::{Database, Row, Statement, Transacted};

pub(crate) struct Sqlite {
    worker: Worker,
    _presence: Option<File>,
}

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let db = open::file(path)?;
        Ok(Self { _presence: open::announce(path, &db), worker: Worker::start(db)? })
    }

    pub(crate) fn in_memory() -> Result<Self> {
        Ok(Self { worker: Worker::start(open::memory()?)?, _presence: None })
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        Ok(self.worker.run(false, vec![statement]).await?.ok().and_then(|mut rows| rows.pop()).unwrap_or_default())
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Transacted> {
        self.worker.run(true, statements).await
    }

    async fn notify(&self, _: String) -> Result<()> {
        Ok(())
    }

    fn notifications(&self) -> BoxStream<'static, String> {
        futures::stream::pending().boxed()
    }
}
