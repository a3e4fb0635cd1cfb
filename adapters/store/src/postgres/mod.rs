//! PostgreSQL, which replicas share.

mod connect;
mod grouping;
mod joining;
mod replicas;
mod running;
mod tls;
mod url;

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use sandgate_core::{ReplicaStore, Result};

use self::{connect::Address, grouping::Writer, running::Connections};
use crate::sql::{Database, Row, Statement, Transacted, sql};

const CHANNEL: &str = "sandgate";

/// What `NOTIFY` takes.
const MAX_PAYLOAD: usize = 7999;

/// A connection that takes longer has probably lost its server without being told.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Postgres {
    connections: Connections,
    writer: Arc<Writer>,
    address: Address,
}

impl Postgres {
    /// It connects on first use.
    pub(crate) fn at(url: &str, directory: &Path) -> Result<Self> {
        let address = Address::parse(url, directory)?;
        let connections = Connections(address.pool()?);
        Ok(Self { writer: Writer::start(connections.clone()).into(), connections, address })
    }

    pub(crate) async fn is_outdated(&self) -> Result<bool> {
        let client = self.connections.get().await?;
        connect::is_outdated(&client).await.map_err(running::explained)
    }

    pub(crate) async fn migrate(&self) -> Result<()> {
        connect::migrate(&mut *self.connections.get().await?).await.map_err(running::explained)?
    }

    async fn notify_on(&self, channel: &str, payload: String) -> Result<()> {
        if payload.len() > MAX_PAYLOAD {
            return Ok(());
        }
        self.read(sql!("SELECT 1 FROM pg_notify($1, $2)", channel, payload)).await.map(drop)
    }

    fn notifications_on(&self, channel: &'static str) -> BoxStream<'static, String> {
        let listen = move |(address, pause): (Address, Duration)| async move {
            tokio::time::sleep(pause).await;
            // The runner's lease reports a lost database. Meanwhile, those who listen poll.
            let heard = address.listen(channel).await.unwrap_or_else(|_| futures::stream::empty().boxed());
            Some((heard, (address, Duration::from_secs(1))))
        };
        futures::stream::unfold((self.address.clone(), Duration::ZERO), listen).flatten().boxed()
    }
}

#[async_trait]
impl Database for Postgres {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        self.connections.read(&statement).await
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Transacted> {
        let _turn = self.writer.turn(&statements).await;
        self.connections.write(&statements).await
    }

    async fn write_as_one(&self, statements: Vec<Statement>) -> Result<Transacted> {
        let turn = self.writer.turn(&statements).await;
        let (statement, requirements) = joining::join(statements);
        match self.writer.write(statement, turn).await? {
            Ok(rows) => requirements.outcome(rows.into_iter().flatten().next()),
            conflict => Ok(conflict),
        }
    }

    async fn continue_numbering(&self) -> Result<()> {
        let set =
            "SELECT setval(pg_get_serial_sequence('turns', 'number'), coalesce(max(number), 0) + 1, false) FROM turns";
        self.read(sql!(set)).await.map(drop)
    }

    async fn notify(&self, payload: String) -> Result<()> {
        self.notify_on(CHANNEL, payload).await
    }

    fn notifications(&self) -> BoxStream<'static, String> {
        self.notifications_on(CHANNEL)
    }

    fn replicas(&self) -> Option<Arc<dyn ReplicaStore>> {
        Some(Arc::new(self.clone()))
    }
}
