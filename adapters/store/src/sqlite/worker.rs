//! The thread that owns the connection. Writes that wait together commit together, so they share one sync.

use std::{collections::HashMap, sync::mpsc};

use rusqlite::{
    Connection, params_from_iter,
    types::{Value, ValueRef},
};
use sandgate_core::Result;
use tokio::sync::oneshot;

use crate::sql::{Cell, Row, Statement, Transacted, unavailable};

const MAX_BATCH: usize = 256;

pub(super) struct Worker(mpsc::Sender<Job>);

struct Job {
    writes: bool,
    statements: Vec<Statement>,
    reply: oneshot::Sender<Result<Transacted>>,
}

struct Session {
    db: Connection,
    /// Each statement in SQLite's own words.
    translated: HashMap<String, String>,
}

impl Worker {
    pub(super) fn start(db: Connection) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let mut session = Session { db, translated: HashMap::new() };
        let work = move || {
            while let Ok(first) = queue.recv() {
                let batch = [first].into_iter().chain(queue.try_iter().take(MAX_BATCH));
                let (writes, reads): (Vec<_>, Vec<_>) = batch.partition(|job| job.writes);
                for Job { statements, reply, .. } in reads {
                    drop(reply.send(session.run(statements).map_err(unavailable)));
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
    fn commit(&mut self, writes: Vec<Job>) {
        let mut open = self.db.execute_batch("BEGIN IMMEDIATE").map_err(unavailable);
        let mut answers = Vec::new();
        for Job { statements, reply, .. } in writes {
            let done = open.clone().and_then(|()| self.all_or_nothing(statements).map_err(unavailable));
            // On some errors, such as a full disk, SQLite ends the transaction itself. No job may then run outside it.
            if let (Err(failure), true) = (&done, self.db.is_autocommit()) {
                open = Err(failure.clone());
            }
            answers.push((reply, done));
        }
        let committed = open.and_then(|()| self.db.execute_batch("COMMIT").map_err(unavailable));
        if !self.db.is_autocommit() {
            self.db.execute_batch("ROLLBACK").unwrap_or_else(|error| tracing::error!("{}", unavailable(error)));
        }
        answers.into_iter().for_each(|(reply, done)| drop(reply.send(committed.clone().and(done))));
    }

    fn all_or_nothing(&mut self, statements: Vec<Statement>) -> rusqlite::Result<Transacted> {
        self.db.prepare_cached("SAVEPOINT job")?.execute([])?;
        let done = self.run(statements);
        if self.db.is_autocommit() {
            return done;
        }
        if !matches!(done, Ok(Ok(_))) {
            self.db.prepare_cached("ROLLBACK TO job")?.execute([])?;
        }
        self.db.prepare_cached("RELEASE job")?.execute([])?;
        done
    }

    fn run(&mut self, statements: Vec<Statement>) -> rusqlite::Result<Transacted> {
        let mut results = Vec::new();
        for Statement { sql, values, requirement } in statements {
            if !self.translated.contains_key(&*sql) {
                self.translated.insert(sql.to_string(), translate(&sql));
            }
            let mut prepared = self.db.prepare_cached(&self.translated[&*sql])?;
            let columns = prepared.column_count();
            let read = |row: &rusqlite::Row<'_>| (0..columns).map(|column| row.get_ref(column).map(cell)).collect();
            let rows = prepared.query_map(params_from_iter(values.into_iter().map(value)), read)?;
            let rows: Vec<_> = rows.map(|cells| cells.map(Row)).collect::<Result<_, _>>()?;
            if let Some(unmet) = requirement.filter(|_| rows.is_empty()) {
                return Ok(Err(unmet));
            }
            results.push(rows);
        }
        Ok(Ok(results))
    }
}

/// One transaction writes at a time, so no row needs a lock.
fn translate(sql: &str) -> String {
    sql.replace('$', "?").replace("{lock}", "").replace("{now}", "CAST(unixepoch('subsec') * 1000000 AS INTEGER)")
}

fn value(cell: Cell) -> Value {
    match cell {
        Cell::Integer(number) => number.into(),
        Cell::Text(text) => text.into(),
        Cell::Bytes(bytes) => bytes.into(),
        Cell::Key(text) => text.into(),
    }
}

fn cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Integer(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.into(),
        ValueRef::Null | ValueRef::Real(_) => Cell::Integer(None),
    }
}
