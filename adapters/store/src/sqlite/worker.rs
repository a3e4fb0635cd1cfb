//! The thread that owns the connection. Writes that wait together commit together, so they share one sync.

use std::sync::mpsc;

use rusqlite::Connection;
use sandgate_core::{Failure, FailureKind, Result};
use tokio::sync::oneshot;

const MAX_BATCH: usize = 256;

/// A [`Failure`] that `?` can also make of SQLite's errors.
pub(super) struct Fault(pub(super) Failure);

pub(super) type Done<T> = Result<T, Fault>;

pub(super) struct Worker(mpsc::Sender<Job>);

struct Job {
    writes: bool,
    run: Work,
}

/// Takes the connection, or the reason that there is no transaction.
type Work = Box<dyn FnOnce(Result<&Connection>) -> Answer + Send>;

/// Takes the outcome of the commit, and answers the job's caller.
type Answer = Box<dyn FnOnce(Result<()>)>;

impl Worker {
    pub(super) fn start(db: Connection) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let work = move || {
            while let Ok(first) = queue.recv() {
                let batch = [first].into_iter().chain(queue.try_iter().take(MAX_BATCH));
                let (writes, reads): (Vec<_>, Vec<_>) = batch.partition(|job| job.writes);
                reads.into_iter().for_each(|job| (job.run)(Ok(&db))(Ok(())));
                if !writes.is_empty() {
                    commit(&db, writes);
                }
            }
        };
        std::thread::Builder::new().name("store".into()).spawn(work).map_err(|error| unavailable(&error))?;
        Ok(Self(jobs))
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Connection) -> Done<T> + Send + 'static,
    ) -> Result<T> {
        self.run(false, job).await
    }

    pub(super) async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Connection) -> Done<T> + Send + 'static,
    ) -> Result<T> {
        self.run(true, job).await
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        writes: bool,
        job: impl FnOnce(&Connection) -> Done<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        let run = Box::new(move |db: Result<&Connection>| -> Answer {
            let done =
                db.and_then(|db| if writes { all_or_nothing(db, job) } else { job(db) }.map_err(|fault| fault.0));
            Box::new(move |committed| drop(reply.send(done.and_then(|value| committed.map(|()| value)))))
        });
        let stopped = || unavailable(&"its thread has stopped");
        self.0.send(Job { writes, run }).map_err(|_| stopped())?;
        replied.await.map_err(|_| stopped())?
    }
}

fn commit(db: &Connection, writes: Vec<Job>) {
    let execute = |sql| db.execute_batch(sql).map_err(|error| unavailable(&error));
    let begun = execute("BEGIN IMMEDIATE");
    // On some errors, such as a full disk, SQLite ends the transaction itself. No later job may then run outside it.
    let open =
        || begun.clone().and_then(|()| if db.is_autocommit() { Err(unavailable(&"a write failed")) } else { Ok(db) });
    let answers: Vec<_> = writes.into_iter().map(|job| (job.run)(open())).collect();
    let committed = open().and_then(|_| execute("COMMIT"));
    if !db.is_autocommit() {
        execute("ROLLBACK").unwrap_or_else(|failure| tracing::error!("{failure}"));
    }
    answers.into_iter().for_each(|answer| answer(committed.clone()));
}

fn all_or_nothing<T>(db: &Connection, job: impl FnOnce(&Connection) -> Done<T>) -> Done<T> {
    db.prepare_cached("SAVEPOINT job")?.execute([])?;
    let done = job(db);
    if db.is_autocommit() {
        return done;
    }
    if done.is_err() {
        db.execute_batch("ROLLBACK TO job")?;
    }
    db.prepare_cached("RELEASE job")?.execute([])?;
    done
}

fn unavailable(cause: &dyn std::fmt::Display) -> Failure {
    FailureKind::Unavailable.because(format!("the store is unavailable: {cause}"))
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self(unavailable(&error))
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}
