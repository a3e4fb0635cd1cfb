//! Opening a database, and bringing it to the current format.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, ErrorCode, TransactionBehavior, params_from_iter};
use sandgate_core::{FailureKind, Result};

use crate::{
    migrations::{PAGE, Rewrite, rewrites},
    sql::{too_new, unavailable, used_by_earlier_release},
};

/// Migration N makes format N. A released one is never changed.
const MIGRATIONS: [&str; 4] = [
    include_str!("../../migrations/sqlite/1.sql"),
    include_str!("../../migrations/sqlite/2.sql"),
    include_str!("../../migrations/sqlite/3.sql"),
    include_str!("../../migrations/sqlite/4.sql"),
];

/// "SAND", in the file's header.
const APPLICATION_ID: i32 = 0x5341_4e44;

const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// What the name of the file ends in that [`announce`] locks.
const LOCK: &str = "-lock";

const STATEMENTS: usize = 128;

/// A commit is on the disk before it is answered. Savepoints need no file, and the log is copied back every 32 MiB,
/// so that a page which many commits change is copied once.
const WRITING: &str = "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8192;
    PRAGMA wal_autocheckpoint = 8192; PRAGMA journal_size_limit = 67108864";

pub(super) fn file(path: &Path) -> Result<Connection> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(unavailable)?;
    }
    create_private(path).map_err(unavailable)?;
    let mut db = connect(path)?;
    migrate(&mut db, || is_in_use(path)).map_err(unavailable)??;
    #[cfg(unix)]
    keep_private(path).map_err(|error| unavailable(format!("it cannot be made private to its owner: {error}")))?;
    use_wal(&db).and_then(|()| db.execute_batch(WRITING)).map_err(unavailable)?;
    // Logins that are not yet encrypted are about to be, and must not stay behind in the file's free pages.
    let plain_logins = "SELECT EXISTS (SELECT 1 FROM kv WHERE plugin = char(1) || 'logins')";
    let has_any: bool = db.query_row(plain_logins, [], |row| row.get(0)).map_err(unavailable)?;
    db.pragma_update(None, "secure_delete", has_any).map_err(unavailable)?;
    Ok(db)
}

/// Whether opening the file would migrate it.
pub(crate) fn is_outdated(path: &Path) -> Result<bool> {
    let format: i32 = connect(path)?.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(unavailable)?;
    Ok((1..MIGRATIONS.len() as i32).contains(&format))
}

/// Makes an empty file that only its owner can read, unless there is one. SQLite gives its side files the same mode.
fn create_private(path: &Path) -> std::io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// The same for files that were there. They are not opened, since closing one would end SQLite's locks on it.
#[cfg(unix)]
fn keep_private(path: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let database = path.canonicalize()?;
    for suffix in ["", "-wal", "-shm", "-journal", "-key", LOCK] {
        let mut file = database.clone().into_os_string();
        file.push(suffix);
        if let Some(mode) =
            std::fs::metadata(&file).ok().map(|about| about.permissions().mode()).filter(|mode| mode & 0o077 != 0)
        {
            std::fs::set_permissions(&file, PermissionsExt::from_mode(mode & 0o700))?;
        }
    }
    Ok(())
}

/// One more connection to a file.
pub(super) fn connect(path: &Path) -> Result<Connection> {
    let db = Connection::open(path).map_err(unavailable)?;
    db.busy_timeout(BUSY_TIMEOUT).map_err(unavailable)?;
    db.set_prepared_statement_cache_capacity(STATEMENTS);
    Ok(db)
}

pub(super) fn memory() -> Result<Connection> {
    let mut db = Connection::open_in_memory().map_err(unavailable)?;
    db.set_prepared_statement_cache_capacity(STATEMENTS);
    migrate(&mut db, || false).map_err(unavailable)??;
    Ok(db)
}

/// Each process holds a shared lock on a file beside the database. One that finds itself alone ends every lease, so
/// that the tasks of a process that crashed go on at once. Where locks do not work, leases run out as usual.
pub(super) fn announce(path: &Path, db: &Connection) -> Option<File> {
    let name = lock_file(path)?;
    create_private(&name).ok()?;
    let file = File::options().append(true).open(name).ok()?;
    if file.try_lock().is_ok() {
        db.execute_batch("DELETE FROM runners").unwrap_or_else(|error| tracing::warn!("{}", unavailable(error)));
        file.unlock().ok()?;
    }
    file.lock_shared().ok().map(|()| file)
}

/// Whether a live process has [announced](announce) itself.
fn is_in_use(path: &Path) -> bool {
    let file = lock_file(path).and_then(|name| File::options().append(true).open(name).ok());
    file.is_some_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

fn lock_file(database: &Path) -> Option<PathBuf> {
    let mut name = database.canonicalize().ok()?.into_os_string();
    name.push(LOCK);
    Some(name.into())
}

/// Changing the journal mode does not wait for another process that opens the file at the same moment.
fn use_wal(db: &Connection) -> rusqlite::Result<()> {
    let started = std::time::Instant::now();
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            done => return done,
        }
    }
}

/// The inner error is a database that is not ours to change.
fn migrate(db: &mut Connection, is_in_use: impl FnOnce() -> bool) -> rusqlite::Result<Result<()>> {
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let is_empty = !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
    if !is_empty && pragma("application_id")? != APPLICATION_ID {
        return Ok(
            Err(FailureKind::Invalid.because("this database is another program's; set `store` to another file")),
        );
    }
    let format = pragma("user_version")?;
    let Some(pending) = usize::try_from(format).ok().and_then(|done| MIGRATIONS.get(done..)) else {
        return Ok(Err(too_new(format)));
    };
    // A process of this release announces itself only once the format is current.
    if !is_empty && !pending.is_empty() && is_in_use() {
        return Ok(Err(used_by_earlier_release()));
    }
    for (format, migration) in (format + 1..).zip(pending) {
        db.execute_batch(migration)?;
        rewrites(format).iter().try_for_each(|own| rewrite(&db, own))?;
        db.pragma_update(None, "user_version", format)?;
        db.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    db.commit().map(Ok)
}

fn rewrite(db: &Connection, rewrite: &Rewrite) -> rusqlite::Result<()> {
    let Rewrite { table, columns, only, .. } = rewrite;
    let names = columns.join(", ");
    let mut select = db
        .prepare(&format!("SELECT rowid, {names} FROM {table} WHERE rowid > ? AND ({only}) ORDER BY 1 LIMIT {PAGE}"))?;
    let mut update = db.prepare(&format!("UPDATE {table} SET {} WHERE rowid = $id", rewrite.assignments()))?;
    let read = |row: &rusqlite::Row<'_>| {
        Ok((row.get(0)?, (1..=columns.len()).map(|column| row.get(column)).collect::<Result<_, _>>()?))
    };
    let mut last = 0;
    loop {
        let page: Vec<(i64, _)> = select.query_map([last], read)?.collect::<Result<_, _>>()?;
        if page.is_empty() {
            return Ok(());
        }
        for (id, values) in page {
            last = id;
            if let Some(values) = rewrite.apply(values) {
                update.execute(params_from_iter(
                    values.into_iter().map(rusqlite::types::Value::from).chain([id.into()]),
                ))?;
            }
        }
    }
}
