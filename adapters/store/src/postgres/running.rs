//! Running statements on a pool of connections, and what their errors mean.

use std::borrow::Cow;

use deadpool_postgres::{GenericClient, Object, Pool};
use futures::future::try_join_all;
use sandgate_core::{Failure, Result};
use tokio_postgres::{
    error::SqlState,
    types::{ToSql, Type},
};

use super::{TIMEOUT, joining::translate};
use crate::sql::{Cell, Row, Statement, Transacted, refused, unavailable};

#[derive(Clone)]
pub(super) struct Connections(pub(super) Pool);

impl Connections {
    pub(super) async fn get(&self) -> Result<Object> {
        self.0.get().await.map_err(explained)
    }

    pub(super) async fn read(&self, statement: &Statement) -> Result<Vec<Row>> {
        let client = self.get().await?;
        let rows = tokio::time::timeout(TIMEOUT, query(&client, statement)).await;
        rows.map_err(|_| abandon(client))?.map_err(of_statement)
    }

    pub(super) async fn write(&self, statements: &[Statement]) -> Result<Transacted> {
        let mut client = self.get().await?;
        let mut tries = 0..3;
        loop {
            match tokio::time::timeout(TIMEOUT, transact(&mut client, statements)).await {
                Err(_) => return Err(abandon(client)),
                Ok(Err(error)) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => return Ok(Err("conflict")),
                Ok(Err(error)) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) && tries.next().is_some() => {}
                // A primary that is demoted keeps its connections, and only new ones find its successor.
                Ok(Err(error)) if error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => {
                    drop(Object::take(client));
                    self.0.retain(|_, _| false);
                    return Err(explained(error));
                }
                Ok(done) => return done.map_err(of_statement),
            }
        }
    }

    /// Runs statements that do not depend on one another, with one commit. If one fails, it writes and gives nothing.
    pub(super) async fn write_together(&self, statements: &[Statement]) -> Result<Option<Vec<Vec<Row>>>> {
        let mut client = self.get().await?;
        let writing = async {
            let transaction = client.transaction().await?;
            // Each is sent without waiting for the one before.
            match try_join_all(statements.iter().map(|statement| query(&transaction, statement))).await {
                Ok(rows) => transaction.commit().await.map(|()| Some(rows)),
                Err(_) => transaction.rollback().await.map(|()| None),
            }
        };
        let written = tokio::time::timeout(TIMEOUT, writing).await;
        written.map_err(|_| abandon(client))?.map_err(explained)
    }
}

async fn transact(client: &mut Object, statements: &[Statement]) -> Result<Transacted, tokio_postgres::Error> {
    let unmet = |statement: &Statement, rows: &[Row]| statement.requirement.filter(|_| rows.is_empty());
    // One statement is a transaction by itself.
    if let [statement @ Statement { task: None, .. }] = statements {
        let rows = query(client, statement).await?;
        return Ok(unmet(statement, &rows).map_or(Ok(vec![rows]), Err));
    }
    let transaction = client.transaction().await?;
    let mut results = Vec::new();
    for statement in statements {
        let rows = query(&transaction, statement).await?;
        if let Some(unmet) = unmet(statement, &rows) {
            return transaction.rollback().await.map(|()| Err(unmet));
        }
        results.push(rows);
    }
    transaction.commit().await.map(|()| Ok(results))
}

async fn query(client: &impl GenericClient, statement: &Statement) -> Result<Vec<Row>, tokio_postgres::Error> {
    let (types, values): (Vec<_>, Vec<_>) = statement.values.iter().map(parameter).unzip();
    let values: Vec<_> = values.iter().map(|value| &**value as &(dyn ToSql + Sync)).collect();
    let prepared = client.prepare_typed_cached(&translate(&statement.sql, "true"), &types).await?;
    client.query(&prepared, &values).await?.iter().map(row).collect()
}

fn parameter(cell: &Cell) -> (Type, Box<dyn ToSql + Send + Sync + '_>) {
    match cell {
        Cell::Integer(number) => (Type::INT8, Box::new(number)),
        Cell::Text(text) => (Type::TEXT, Box::new(without_nul(text))),
        Cell::Bytes(bytes) => (Type::BYTEA, Box::new(bytes)),
        Cell::Key(text) => (Type::BYTEA, Box::new(text.as_bytes())),
        Cell::List(items) => (Type::TEXT_ARRAY, Box::new(items.iter().map(without_nul).collect::<Vec<_>>())),
    }
}

/// PostgreSQL's text cannot hold it. JSON has it escaped, so this touches only an id that a peer made up.
fn without_nul(text: &Option<String>) -> Option<Cow<'_, str>> {
    text.as_deref().map(|text| if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() })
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
pub(super) fn explained(error: impl std::error::Error + 'static) -> Failure {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    unavailable(format_args!("PostgreSQL: {}", cause.lines().next().unwrap_or_default()))
}
