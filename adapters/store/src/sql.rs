//! Statements that SQLite and PostgreSQL both take.
//!
//! Parameters are `$1`, `$2` and so on. `{now}` is the database's clock in microseconds, which replicas agree on.
//! `{lock}` keeps the selected rows from changing until the transaction ends.
//!
//! For [`Database::write_as_one`], a statement says where it depends on the requirements before it: `{met}` is that
//! condition, and `{values a, b}` is `VALUES (a, b)` under it. With `unnest($1)` among those values, it stands for one
//! row for each item of a list.

use std::{borrow::Cow, sync::Arc};

use async_trait::async_trait;
use futures::stream::BoxStream;
use sandgate_core::{Failure, FailureKind, ReplicaStore, Result};

/// Runs statements.
#[async_trait]
pub(crate) trait Database: Send + Sync {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>>;

    /// The same for a lookup by key that gives little, which may be quicker done than handed to another thread.
    async fn look_up(&self, statement: Statement) -> Result<Vec<Row>> {
        self.read(statement).await
    }

    /// Runs the statements as one transaction.
    async fn write(&self, statements: Vec<Statement>) -> Result<Transacted>;

    /// The same, as one statement where that is cheaper. So none of them may read or change what another changes,
    /// and only the last one with a requirement may both have one and write. It alone gives its row.
    async fn write_as_one(&self, statements: Vec<Statement>) -> Result<Transacted> {
        self.write(statements).await
    }

    /// A server's log is its administrator's.
    async fn empty_log(&self) -> Result<()> {
        Ok(())
    }

    /// Rewrites the database without what was deleted from it. A server sees to that by itself, in time.
    async fn vacuum(&self) -> Result<()> {
        Ok(())
    }

    /// Makes the next turn's number follow those that were inserted with one.
    async fn continue_numbering(&self) -> Result<()> {
        Ok(())
    }

    /// Tells every other process that listens.
    async fn notify(&self, payload: String) -> Result<()>;

    fn notifications(&self) -> BoxStream<'static, String>;

    fn replicas(&self) -> Option<Arc<dyn ReplicaStore>> {
        None
    }
}

/// Each statement's rows; or the name of the requirement that found no row, in which case nothing was written.
pub(crate) type Transacted = Result<Vec<Vec<Row>>, &'static str>;

pub(crate) struct Statement {
    pub(crate) sql: Cow<'static, str>,
    pub(crate) values: Vec<Cell>,
    pub(crate) requirement: Option<&'static str>,
    /// The task whose writes this one must not overtake, even those that nobody waits for any more.
    pub(crate) task: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Cell {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    /// Text of any characters, which sorts by its bytes.
    Key(String),
    List(Vec<Option<String>>),
}

pub(crate) struct Row(pub(crate) Vec<Cell>);

/// `sql!("… $1 …", value, …)`
macro_rules! sql {
    ($sql:expr $(, $value:expr)* $(,)?) => {
        $crate::sql::Statement {
            sql: $sql.into(),
            values: vec![$($crate::sql::Cell::from($value)),*],
            requirement: None,
            task: None,
        }
    };
}
pub(crate) use sql;

impl Statement {
    /// Ends the transaction, with this name, unless the statement gives a row.
    pub(crate) fn or(self, requirement: &'static str) -> Self {
        Self { requirement: Some(requirement), ..self }
    }

    pub(crate) fn of_task(self, id: &str) -> Self {
        Self { task: Some(id.into()), ..self }
    }
}

/// A `WHERE` clause, and its parameters.
pub(crate) struct Conditions {
    pub(crate) text: String,
    pub(crate) values: Vec<Cell>,
}

impl Conditions {
    /// Joins those that have a value, for which each `?` in them stands.
    pub(crate) fn all<'a>(conditions: impl IntoIterator<Item = (&'a str, Option<Cell>)>) -> Self {
        let (mut text, mut values) = (String::from("true"), Vec::new());
        for (condition, value) in conditions.into_iter().filter_map(|(condition, value)| Some((condition, value?))) {
            values.push(value);
            text.push_str(&format!(" AND {}", condition.replace('?', &format!("${}", values.len()))));
        }
        Self { text, values }
    }
}

/// `($3, $4)` for two parameters after two others.
pub(crate) fn places(before: usize, count: usize) -> String {
    format!("({})", (before + 1..=before + count).map(|place| format!("${place}")).collect::<Vec<_>>().join(", "))
}

/// The statement with its `{values …}` as `rows` writes those. It must have no `{now}` left.
pub(crate) fn with_values(sql: &str, rows: impl FnOnce(&str) -> String) -> String {
    let parts = sql.split_once("{values ").and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    parts.map_or_else(|| sql.into(), |(before, (values, after))| format!("{before}{}{after}", rows(values)))
}

/// A column that holds something else than is asked for is an error.
impl Row {
    pub(crate) fn optional_number(&self, column: usize) -> Result<Option<i64>> {
        match self.0.get(column) {
            Some(Cell::Integer(number)) => Ok(*number),
            _ => Err(mistyped(column, "a whole number")),
        }
    }

    pub(crate) fn number(&self, column: usize) -> Result<i64> {
        self.optional_number(column)?.ok_or_else(|| mistyped(column, "a whole number"))
    }

    /// SQLite's NULL has no type, and comes as an integer's.
    fn optional_bytes(&mut self, column: usize) -> Result<Option<Vec<u8>>> {
        match self.0.get_mut(column) {
            Some(Cell::Bytes(bytes)) => Ok(bytes.take()),
            Some(Cell::Text(text)) => Ok(text.take().map(Into::into)),
            Some(Cell::Integer(None)) => Ok(None),
            _ => Err(mistyped(column, "text or bytes")),
        }
    }

    pub(crate) fn bytes(&mut self, column: usize) -> Result<Vec<u8>> {
        self.optional_bytes(column)?.ok_or_else(|| mistyped(column, "bytes"))
    }

    pub(crate) fn optional_text(&mut self, column: usize) -> Result<Option<String>> {
        self.optional_bytes(column)?.map(String::from_utf8).transpose().map_err(|_| mistyped(column, "text"))
    }

    pub(crate) fn text(&mut self, column: usize) -> Result<String> {
        self.optional_text(column)?.ok_or_else(|| mistyped(column, "text"))
    }
}

fn mistyped(column: usize, wanted: &str) -> Failure {
    FailureKind::Failed.because(format!("a stored record is damaged: its column {column} is not {wanted}"))
}

macro_rules! cells {
    ($($kind:ty => |$value:ident| $cell:expr,)*) => {$(
        impl From<$kind> for Cell {
            fn from($value: $kind) -> Self {
                $cell
            }
        }
    )*};
}

cells! {
    i64 => |number| Cell::Integer(Some(number)),
    Option<i64> => |number| Cell::Integer(number),
    bool => |flag| Cell::Integer(Some(flag.into())),
    usize => |number| Cell::Integer(Some(number.try_into().unwrap_or(i64::MAX))),
    std::time::Duration => |span| Cell::Integer(Some(span.as_micros().try_into().unwrap_or(i64::MAX))),
    String => |text| Cell::Text(Some(text)),
    &String => |text| Cell::Text(Some(text.clone())),
    &str => |text| Cell::Text(Some(text.into())),
    Option<String> => |text| Cell::Text(text),
    Option<&str> => |text| Cell::Text(text.map(Into::into)),
    &[u8] => |bytes| Cell::Bytes(Some(bytes.into())),
    Vec<Option<String>> => |items| Cell::List(items),
    &[&str] => |items| Cell::List(items.iter().map(|item| Some((*item).into())).collect()),
}

/// For an error that the same statement would only meet again.
pub(crate) fn refused(cause: impl std::fmt::Display) -> Failure {
    FailureKind::Failed.because(format!("the store refuses it: {cause}"))
}

/// For one that may pass, and so is waited out.
pub(crate) fn unavailable(cause: impl std::fmt::Display) -> Failure {
    FailureKind::Unavailable.because(format!("the store is unavailable: {cause}"))
}

/// That release would go on writing in its own format, which no later start would migrate.
pub(crate) fn used_by_earlier_release() -> Failure {
    FailureKind::Invalid.because(
        "an earlier release of Sandgate is using this store, so it cannot be migrated; stop that one and its replicas, \
         make a backup, and try again",
    )
}

pub(crate) fn too_new(format: i32) -> Failure {
    FailureKind::Invalid.because(format!(
        "this database has format {format}, from a newer Sandgate; upgrade, or set `store` to another"
    ))
}

#[cfg(test)]
mod tests {
    use crate::SqlStore;

    #[tokio::test]
    async fn a_mistyped_column_is_an_error() {
        let db = SqlStore::in_memory().unwrap().db;
        let mut row = db.read(sql!("SELECT 1, 'a', NULL, x'ff'")).await.unwrap().remove(0);
        assert_eq!([row.number(1).ok(), row.number(2).ok(), row.number(0).ok()], [None, None, Some(1)]);
        assert_eq!([0, 2, 3, 1].map(|column| row.text(column).ok()), [None, None, None, Some("a".into())]);
        assert!(db.read(sql!("SELECT 1.5")).await.is_err());
    }
}
