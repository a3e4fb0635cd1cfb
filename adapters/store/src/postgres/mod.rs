//! PostgreSQL, which replicas share.

mod connect;
mod tls;
mod url;

use std::{path::Path, time::Duration};

use async_trait::async_trait;
use deadpool_postgres::{GenericClient, Object, Pool};
use futures::{StreamExt, stream::BoxStream};
use sandgate_core::{Failure, Result};
use tokio_postgres::{
    error::SqlState,
    types::{ToSql, Type},
};

use self::connect::Address;
use crate::sql::{Cell, Database, Row, Statement, Transacted, refused, sql, unavailable};

const CHANNEL: &str = "sandgate";

/// What `NOTIFY` takes.
const MAX_PAYLOAD: usize = 7999;

/// A connection that takes longer has probably lost its server without being told.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Postgres {
    pool: Pool,
    address: Address,
}

impl Postgres {
    pub(crate) async fn connect(url: &str, directory: &Path) -> Result<Self> {
        let address = Address::parse(url, directory)?;
        let pool = address.pool()?;
        connect::migrate(&mut *pool.get().await.map_err(explained)?).await.map_err(explained)??;
        Ok(Self { pool, address })
    }
}

#[async_trait]
impl Database for Postgres {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        let client = self.pool.get().await.map_err(explained)?;
        let rows = tokio::time::timeout(TIMEOUT, query(&client, &statement)).await;
        rows.map_err(|_| abandon(client))?.map_err(of_statement)
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Transacted> {
        let mut client = self.pool.get().await.map_err(explained)?;
        let mut tries = 0..3;
        loop {
            match tokio::time::timeout(TIMEOUT, transact(&mut client, &statements)).await {
                Err(_) => return Err(abandon(client)),
                Ok(Err(error)) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => return Ok(Err("conflict")),
                Ok(Err(error)) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) && tries.next().is_some() => {}
                // A primary that is demoted keeps its connections, and only new ones find its successor.
                Ok(Err(error)) if error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => {
                    drop(Object::take(client));
                    self.pool.retain(|_, _| false);
                    return Err(explained(error));
                }
                Ok(done) => return done.map_err(of_statement),
            }
        }
    }

    async fn notify(&self, payload: String) -> Result<()> {
        if payload.len() > MAX_PAYLOAD {
            return Ok(());
        }
        self.read(sql!("SELECT 1 FROM pg_notify($1, $2)", CHANNEL, payload)).await.map(drop)
    }

    fn notifications(&self) -> BoxStream<'static, String> {
        let sessions = futures::stream::unfold((self.address.clone(), Duration::ZERO), async |(address, pause)| {
            tokio::time::sleep(pause).await;
            // The runner's lease reports a lost database. Meanwhile, followers poll.
            let heard = address.listen(CHANNEL).await.unwrap_or_else(|_| futures::stream::empty().boxed());
            Some((heard, (address, Duration::from_secs(1))))
        });
        sessions.flatten().boxed()
    }
}

async fn transact(client: &mut Object, statements: &[Statement]) -> Result<Transacted, tokio_postgres::Error> {
    let transaction = client.transaction().await?;
    let mut results = Vec::new();
    for statement in statements {
        let rows = query(&transaction, statement).await?;
        if let Some(unmet) = statement.requirement.filter(|_| rows.is_empty()) {
            return transaction.rollback().await.map(|()| Err(unmet));
        }
        results.push(rows);
    }
    transaction.commit().await.map(|()| Ok(results))
}

async fn query(client: &impl GenericClient, statement: &Statement) -> Result<Vec<Row>, tokio_postgres::Error> {
    let now = "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint";
    let sql = statement.sql.replace("{lock}", "FOR UPDATE").replace("{now}", now);
    let (types, values): (Vec<_>, Vec<_>) = statement.values.iter().map(parameter).unzip();
    let values: Vec<_> = values.iter().map(|value| &**value as &(dyn ToSql + Sync)).collect();
    let prepared = client.prepare_typed_cached(&sql, &types).await?;
    client.query(&prepared, &values).await?.iter().map(row).collect()
}

fn parameter(cell: &Cell) -> (Type, Box<dyn ToSql + Send + Sync + '_>) {
    match cell {
        Cell::Integer(number) => (Type::INT8, Box::new(number)),
        // PostgreSQL's text cannot hold it. JSON has it escaped, so this touches only an id that a peer made up.
        Cell::Text(Some(text)) if text.contains('\0') => (Type::TEXT, Box::new(text.replace('\0', "\u{fffd}"))),
        Cell::Text(text) => (Type::TEXT, Box::new(text)),
        Cell::Bytes(bytes) => (Type::BYTEA, Box::new(bytes)),
        Cell::Key(text) => (Type::BYTEA, Box::new(text.as_bytes())),
    }
}

fn row(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let cell = |(place, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::TEXT => row.try_get(place).map(Cell::Text),
        Type::BYTEA => row.try_get(place).map(Cell::Bytes),
        Type::INT4 => row.try_get(place).map(|number: Option<i32>| Cell::Integer(number.map(Into::into))),
        _ => row.try_get(place).map(Cell::Integer),
    };
    row.columns().iter().enumerate().map(cell).collect::<Result<_, _>>().map(Row)
}

fn abandon(client: Object) -> Failure {
    drop(Object::take(client));
    unavailable(format_args!("PostgreSQL did not answer within {TIMEOUT:?}"))
}

/// A lost connection, a shutdown, a failover or a lack of resources may pass. What the server has against the statement
/// itself does not.
fn of_statement(error: tokio_postgres::Error) -> Failure {
    /// The classes of SQLSTATE for unsupported features, bad data, constraints, schemas, syntax and rights, limits, and
    /// triggers' own errors.
    const PERMANENT: [&str; 8] = ["0A", "21", "22", "23", "3F", "42", "54", "P0"];
    match error.as_db_error() {
        Some(said) if PERMANENT.iter().any(|class| said.code().code().starts_with(class)) => {
            refused(format_args!("PostgreSQL: {}", said.message()))
        }
        _ => explained(error),
    }
}

/// The server's own detail may quote a row, so only its first line is kept.
fn explained(error: impl std::error::Error + 'static) -> Failure {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    unavailable(format_args!("PostgreSQL: {}", cause.lines().next().unwrap_or_default()))
}
