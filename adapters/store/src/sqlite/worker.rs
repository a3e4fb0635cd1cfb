//! The thread that owns the connection. Writes that wait together commit together, so they share one sync.

use std::{collections::HashMap, sync::mpsc};

use rusqlite::{Connection, ErrorCode, params_from_iter, types::ValueRef};
use sandgate_core::{Failure, Result};
use tokio::sync::oneshot;

use crate::sql::{Cell, Row, Statement, Transacted, refused, unavailable, with_values};

const MAX_BATCH: usize = 256;

/// For this, SQLite would make a table and copy the changed pages. Its count of changes says the same.
const ROW_FOR_EACH_CHANGE: &str = "RETURNING 1";

pub(super) struct Worker(mpsc::Sender<Job>);

struct Job {
    writes: bool,
    statements: Vec<Statement>,
    reply: oneshot::Sender<Result<Transacted>>,
}

pub(super) struct Session {
    db: Connection,
    /// Each statement in SQLite's own words.
    translated: HashMap<String, String>,
}

impl Worker {
    pub(super) fn start(db: Connection) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let mut session = Session::new(db);
        let work = move || {
            while let Ok(first) = queue.recv() {
                let batch = [first].into_iter().chain(queue.try_iter().take(MAX_BATCH));
                let (writes, reads): (Vec<_>, Vec<_>) = batch.partition(|job| job.writes);
                for Job { statements, reply, .. } in reads {
                    drop(reply.send(session.run(&statements).map_err(|error| explained(&error))));
                }
                if !writes.is_empty() {
                    session.commit(writes);
                }
            }
        };
        std::thread::Builder::new().name("store".into()).spawn(work).map_err(unavailable)?;
        Ok(Self(jobs))
    }

    pub(super) async fn run(&self, writes: bool, statements: Vec<Statement>) -> Result<Transacted> {
        let (reply, replied) = oneshot::channel();
        let stopped = || unavailable("its thread has stopped");
        self.0.send(Job { writes, statements, reply }).map_err(|_| stopped())?;
        replied.await.map_err(|_| stopped())?
    }
}

impl Session {
    pub(super) fn new(db: Connection) -> Self {
        Self { db, translated: HashMap::new() }
    }

    fn commit(&mut self, writes: Vec<Job>) {
        let committed = self.run_all(&writes).and_then(|answers| self.command("COMMIT").map(|()| answers));
        self.roll_back().unwrap_or_else(|error| tracing::error!("{}", unavailable(error)));
        match committed {
            Ok(answers) => writes.into_iter().zip(answers).for_each(|(job, answer)| drop(job.reply.send(answer))),
            Err(error) => writes.into_iter().for_each(|job| drop(job.reply.send(Err(explained(&error))))),
        }
    }

    /// A savepoint copies each page that its job changes. So the jobs first run with none, and only if one of them
    /// must be undone do they all run again.
    fn run_all(&mut self, writes: &[Job]) -> rusqlite::Result<Vec<Result<Transacted>>> {
        self.command("BEGIN IMMEDIATE")?;
        if let Some(answers) = writes.iter().map(|job| self.cleanly(&job.statements).map(Ok)).collect() {
            return Ok(answers);
        }
        self.roll_back()?;
        self.command("BEGIN IMMEDIATE")?;
        let answer = |job: &Job| match self.all_or_nothing(&job.statements) {
            // On some errors, such as a full disk, SQLite ends the transaction itself. No job may then run outside it.
            Err(error) if self.db.is_autocommit() => Err(error),
            done => Ok(done.map_err(|error| explained(&error))),
        };
        writes.iter().map(answer).collect()
    }

    /// Gives none if the job failed, or was refused after it had changed something.
    fn cleanly(&mut self, statements: &[Statement]) -> Option<Transacted> {
        let before = self.db.total_changes();
        self.run(statements).ok().filter(|done| done.is_ok() || self.db.total_changes() == before)
    }

    fn all_or_nothing(&mut self, statements: &[Statement]) -> rusqlite::Result<Transacted> {
        self.command("SAVEPOINT job")?;
        let done = self.run(statements);
        if self.db.is_autocommit() {
            return done;
        }
        if !matches!(done, Ok(Ok(_))) {
            self.command("ROLLBACK TO job")?;
        }
        self.command("RELEASE job")?;
        done
    }

    fn roll_back(&self) -> rusqlite::Result<()> {
        if self.db.is_autocommit() { Ok(()) } else { self.command("ROLLBACK") }
    }

    fn command(&self, sql: &str) -> rusqlite::Result<()> {
        self.db.prepare_cached(sql)?.execute([]).map(drop)
    }

    fn run(&mut self, statements: &[Statement]) -> rusqlite::Result<Transacted> {
        let mut results = Vec::new();
        for statement in statements {
            let rows = self.query(statement)?;
            if let Some(unmet) = statement.requirement.filter(|_| rows.is_empty()) {
                return Ok(Err(unmet));
            }
            results.push(rows);
        }
        Ok(Ok(results))
    }

    /// One with lists is run for each of their items.
    pub(super) fn query(&mut self, Statement { sql, values, .. }: &Statement) -> rusqlite::Result<Vec<Row>> {
        let own = match self.translated.get(&**sql) {
            Some(own) => own,
            None => self.translated.entry(sql.to_string()).or_insert(translate(sql)),
        };
        let (mut prepared, mut rows) = (self.db.prepare_cached(own)?, Vec::new());
        let items = values.iter().find_map(|cell| if let Cell::List(items) = cell { Some(items.len()) } else { None });
        for item in 0..items.unwrap_or(1) {
            let values = params_from_iter(values.iter().map(|cell| value(cell, item)));
            if sql.ends_with(ROW_FOR_EACH_CHANGE) {
                rows.extend((0..prepared.execute(values)?).map(|_| Row(vec![1_i64.into()])));
                continue;
            }
            let columns = prepared.column_count();
            let read =
                |row: &rusqlite::Row<'_>| (0..columns).map(|column| row.get_ref(column).and_then(cell)).collect();
            for cells in prepared.query_map(values, read)? {
                rows.push(Row(cells?));
            }
        }
        Ok(rows)
    }
}

/// One transaction writes at a time, so no row needs a lock. A statement runs only after its requirements are met.
fn translate(sql: &str) -> String {
    let sql = sql.trim_end_matches(ROW_FOR_EACH_CHANGE).replace('$', "?").replace("{lock}", "");
    let sql = sql.replace("{now}", "CAST(unixepoch('subsec') * 1000000 AS INTEGER)").replace("{met}", "true");
    with_values(&sql, |values| format!("VALUES ({})", values.replace("unnest", "")))
}

fn value(cell: &Cell, item: usize) -> ValueRef<'_> {
    match cell {
        Cell::Integer(number) => number.map_or(ValueRef::Null, ValueRef::Integer),
        Cell::Text(text) => text.as_deref().into(),
        Cell::Bytes(bytes) => bytes.as_deref().into(),
        Cell::Key(text) => text.as_str().into(),
        Cell::List(items) => items.get(item).and_then(Option::as_deref).into(),
    }
}

fn cell(value: ValueRef<'_>) -> rusqlite::Result<Cell> {
    match value {
        ValueRef::Integer(number) => Ok(number.into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Ok(bytes.into()),
        ValueRef::Null => Ok(Cell::Integer(None)),
        ValueRef::Real(_) => Err(rusqlite::types::FromSqlError::InvalidType.into()),
    }
}

/// A lock, a full disk and the like may pass. A broken constraint or a missing table does not.
fn explained(error: &rusqlite::Error) -> Failure {
    match error.sqlite_error_code() {
        Some(
            ErrorCode::DatabaseBusy
            | ErrorCode::DatabaseLocked
            | ErrorCode::DiskFull
            | ErrorCode::SystemIoFailure
            | ErrorCode::OutOfMemory
            | ErrorCode::CannotOpen
            | ErrorCode::ReadOnly
            | ErrorCode::FileLockingProtocolFailed
            | ErrorCode::SchemaChanged
            | ErrorCode::OperationInterrupted,
        ) => unavailable(error),
        _ => refused(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::sql;

    #[test]
    fn a_job_that_fails_half_way_is_undone_and_the_rest_of_its_batch_is_written_once() {
        let mut session = Session { db: Connection::open_in_memory().unwrap(), translated: HashMap::new() };
        session.command("CREATE TABLE numbers (number INTEGER UNIQUE)").unwrap();
        let insert = |number: i64| sql!("INSERT INTO numbers VALUES ($1)", number);
        let unmet = sql!("UPDATE numbers SET number = 0 WHERE number = 99 RETURNING 1").or("missing");
        let batch = [vec![insert(1)], vec![insert(2), unmet], vec![insert(3), insert(1)], vec![insert(4)]];
        let job = |statements| {
            let (reply, replied) = oneshot::channel();
            (Job { writes: true, statements, reply }, replied)
        };
        let (jobs, replies): (Vec<_>, Vec<_>) = batch.into_iter().map(job).unzip();
        session.commit(jobs);

        let endings = replies.into_iter().map(|mut replied| replied.try_recv().unwrap().ok().map(Result::err));
        assert_eq!(endings.collect::<Vec<_>>(), [Some(None), Some(Some("missing")), None, Some(None)]);
        let rows = session.run(&[sql!("SELECT number FROM numbers ORDER BY 1")]).unwrap().unwrap().remove(0);
        assert_eq!(rows.iter().map(|row| row.number(0).unwrap()).collect::<Vec<_>>(), [1, 4]);
    }
}
