//! Opening a database, and bringing it to the current format.

use std::{path::Path, time::Duration};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use sandgate_core::{FailureKind, Result};

use super::worker::Done;

/// Migration N makes format N. A released one is never changed.
const MIGRATIONS: [&str; 1] = [include_str!("../../migrations/sqlite/1.sql")];
/// "SAND", in the file's header.
const APPLICATION_ID: i32 = 0x5341_4e44;
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn file(path: &Path) -> Result<Connection> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(|error| FailureKind::Unavailable.because(error))?;
    }
    let open = || -> Done<Connection> {
        let mut db = Connection::open(path)?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        migrate(&mut db)?;
        use_wal(&db)?;
        db.pragma_update(None, "synchronous", "FULL")?;
        Ok(db)
    };
    open().map_err(|fault| fault.0)
}

pub(super) fn memory() -> Result<Connection> {
    let open = || -> Done<Connection> {
        let mut db = Connection::open_in_memory()?;
        migrate(&mut db)?;
        Ok(db)
    };
    open().map_err(|fault| fault.0)
}

/// Changing the journal mode does not wait for another process that opens the file at the same moment.
fn use_wal(db: &Connection) -> Done<()> {
    let started = std::time::Instant::now();
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            done => return Ok(done?),
        }
    }
}

fn migrate(db: &mut Connection) -> Done<()> {
    db.set_prepared_statement_cache_capacity(64);
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let is_empty = !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
    if !is_empty && pragma("application_id")? != APPLICATION_ID {
        return Err(FailureKind::Invalid
            .because("this database is another program's; set `store` to another file")
            .into());
    }
    let format = pragma("user_version")?;
    let Some(pending) = usize::try_from(format).ok().and_then(|done| MIGRATIONS.get(done..)) else {
        let reason = format!(
            "this database has format {format}, from a newer Sandgate; upgrade, or set `store` to another file"
        );
        return Err(FailureKind::Invalid.because(reason).into());
    };
    for (format, migration) in (format + 1..).zip(pending) {
        db.execute_batch(migration)?;
        db.pragma_update(None, "user_version", format)?;
        db.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    Ok(db.commit()?)
}
