//! Copying a whole store into an empty one, of either database.

use sandgate_core::{FailureKind, Result, new_id};

use crate::{
    SqlStore,
    sql::{Cell, Row, Statement, places, refused, sql},
};

/// The owner of the value that a store has for as long as it is only part of a copy. The value is that copy's id.
const UNFINISHED: &str = "\u{1}copy";

const TAKEN: &str = "taken";

/// What is in memory at once, unless one row is larger.
const PAGE_ROWS: usize = 500;
const PAGE_BYTES: i64 = 16 << 20;

/// The rows of one `INSERT`.
const AT_ONCE: usize = 50;

/// The columns that are text in SQLite, and bytes in PostgreSQL.
const KEYS: [(&str, &str); 2] = [("kv", "key"), ("results", "call_id")];

/// What a gateway leaves in a store by merely starting does not count, such as its upstreams' lists of tools.
const HAS_DATA: &str = "SELECT 1 WHERE EXISTS (SELECT 1 FROM tasks) OR EXISTS (SELECT 1 FROM conversations)
    OR EXISTS (SELECT 1 FROM kv WHERE plugin <> '\u{1}tools') OR EXISTS (SELECT 1 FROM usage WHERE tool <> '')";

struct Table {
    name: String,
    /// Those of its primary key come first.
    columns: Vec<(String, Kind)>,
    key_length: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer,
    Text,
    Bytes,
    Key,
}

impl SqlStore {
    /// Copies everything into `target`, which must be empty or hold a copy that was cut off. No gateway may be using
    /// either store. `copied` is told of each table, with its number of rows.
    pub async fn copy_into(&self, target: &Self, mut copied: impl FnMut(&str, u64)) -> Result<()> {
        let in_use =
            || FailureKind::Invalid.because("a gateway is using it; stop that first, or its new work would be lost");
        let last_lease = self.wait_until_unused(in_use).await.map_err(|failure| failure.about("the config's store"))?;
        target.wait_until_unused(in_use).await.map_err(|failure| failure.about("the new store"))?;
        if !target.is_unfinished().await? && !target.db.read(sql!(HAS_DATA)).await?.is_empty() {
            return Err(FailureKind::Invalid.because("the new store already has data; name an empty database"));
        }
        let target = Target::claim(target).await?;
        // Two URLs may name one store, which only the mark can show.
        if self.is_unfinished().await? {
            target.finish().await?;
            return Err(FailureKind::Invalid.because("that is the config's own store; name another"));
        }

        for table in tables().await? {
            let spared = if table.name == "kv" { format!("WHERE plugin <> '{UNFINISHED}'") } else { String::new() };
            target.write([sql!(format!("DELETE FROM {} {spared}", table.name))]).await?;
            copied(&table.name, self.copy_table(&table, &target).await.map_err(|failure| failure.about(&table.name))?);
        }
        target.store.db.continue_numbering().await?;
        if self.last_lease().await? > last_lease {
            return Err(
                FailureKind::Failed.because("a gateway used the config's store meanwhile; stop it, and copy again")
            );
        }
        target.finish().await
    }

    /// Fails for a store that has only part of a copy.
    pub async fn require_whole(&self) -> Result<()> {
        if self.is_unfinished().await? {
            let reason =
                "this store has only part of a copy; run `sandgate store copy` again, with the old store's config";
            return Err(FailureKind::Invalid.because(reason));
        }
        Ok(())
    }

    async fn is_unfinished(&self) -> Result<bool> {
        Ok(!self.db.read(sql!("SELECT 1 FROM kv WHERE plugin = $1 LIMIT 1", UNFINISHED)).await?.is_empty())
    }

    /// Gives the number of rows.
    async fn copy_table(&self, table: &Table, target: &Target<'_>) -> Result<u64> {
        let (mut last_key, mut count) = (Vec::new(), 0);
        loop {
            let page = self.read_page(table, &last_key).await?;
            let Some(last) = page.last() else { return Ok(count) };
            last_key = last[..table.key_length].into();
            count += page.len() as u64;
            target.write(page.chunks(AT_ONCE).map(|rows| table.insert(rows))).await?;
        }
    }

    /// The rows after this key. Their sizes are read first, so that a page of large ones is short.
    async fn read_page(&self, table: &Table, after: &[Cell]) -> Result<Vec<Vec<Cell>>> {
        let (mut length, mut bytes) = (0, 0);
        for size in self.db.read(table.select(&table.size(), after, PAGE_ROWS)).await? {
            length += 1;
            bytes += size.number(0)?;
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        let rows = self.db.read(table.select(&table.names(table.columns.len()), after, length)).await?;
        rows.into_iter().map(|row| table.typed(row)).collect()
    }
}

/// A store that one copy writes to. A later copy takes it over, after which the earlier one can write nothing.
struct Target<'a> {
    store: &'a SqlStore,
    copy: String,
}

impl<'a> Target<'a> {
    async fn claim(store: &'a SqlStore) -> Result<Self> {
        let mark = "INSERT INTO kv (plugin, key, value) VALUES ($1, $2, $3) ON CONFLICT (plugin, key) DO UPDATE SET value = $3";
        let copy = new_id();
        store.db.write(vec![sql!(mark, UNFINISHED, Cell::Key(String::new()), copy.as_bytes())]).await.map(drop)?;
        Ok(Self { store, copy })
    }

    async fn write(&self, statements: impl IntoIterator<Item = Statement>) -> Result<()> {
        let is_ours =
            sql!("SELECT 1 FROM kv WHERE plugin = $1 AND value = $2 {lock}", UNFINISHED, self.copy.as_bytes());
        match self.store.db.write([is_ours.or(TAKEN)].into_iter().chain(statements).collect()).await? {
            Ok(_) => Ok(()),
            Err(TAKEN) => Err(FailureKind::Failed.because("another `store copy` has taken over the new store")),
            Err(_) => Err(refused("two rows have the same key")),
        }
    }

    async fn finish(self) -> Result<()> {
        self.write([sql!("DELETE FROM kv WHERE plugin = $1", UNFINISHED)]).await
    }
}

impl Table {
    /// The first columns' names.
    fn names(&self, count: usize) -> String {
        self.columns[..count].iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// The expression for a row's bytes.
    fn size(&self) -> String {
        let sized = self.columns.iter().filter(|(_, kind)| *kind != Kind::Integer);
        sized.fold("0".into(), |sum, (name, _)| format!("{sum} + coalesce(octet_length({name}), 0)"))
    }

    /// Of the rows after this key, or with none from the first.
    fn select(&self, columns: &str, after: &[Cell], limit: usize) -> Statement {
        let (name, key) = (&self.name, self.names(self.key_length));
        let later = if after.is_empty() { "true".into() } else { format!("({key}) > {}", places(0, after.len())) };
        Statement {
            values: after.into(),
            ..sql!(format!("SELECT {columns} FROM {name} WHERE {later} ORDER BY {key} LIMIT {limit}"))
        }
    }

    fn insert(&self, rows: &[Vec<Cell>]) -> Statement {
        let width = self.columns.len();
        let tuples: Vec<_> = (0..rows.len()).map(|row| places(row * width, width)).collect();
        let insert = format!("INSERT INTO {} ({}) VALUES {}", self.name, self.names(width), tuples.join(", "));
        Statement { values: rows.concat(), ..sql!(insert) }
    }

    /// The row's cells with their columns' types, which SQLite does not tell apart.
    fn typed(&self, mut row: Row) -> Result<Vec<Cell>> {
        let cell = |(column, (_, kind)): (usize, &(String, Kind))| match kind {
            Kind::Integer => row.optional_number(column).map(Cell::Integer),
            Kind::Text => row.optional_text(column).map(Cell::Text),
            Kind::Bytes => row.bytes(column).map(|bytes| Cell::Bytes(Some(bytes))),
            Kind::Key => row.text(column).map(Cell::Key),
        };
        self.columns.iter().enumerate().map(cell).collect()
    }
}

/// The tables of a new SQLite store, so that no later one can be forgotten here. Leases end with their processes, and
/// so does all that only PostgreSQL has.
async fn tables() -> Result<Vec<Table>> {
    let select = "SELECT t.name, c.name, c.type, c.pk FROM sqlite_schema t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND t.name <> 'runners' ORDER BY t.name, c.pk = 0, c.pk, c.cid";
    let mut tables = Vec::<Table>::new();
    for mut row in SqlStore::in_memory()?.db.read(sql!(select)).await? {
        let (name, column) = (row.text(0)?, row.text(1)?);
        let kind = match row.text(2)?.as_str() {
            _ if KEYS.contains(&(&name, &column)) => Kind::Key,
            "INTEGER" => Kind::Integer,
            "BLOB" => Kind::Bytes,
            _ => Kind::Text,
        };
        let mut table =
            tables.pop_if(|last| last.name == name).unwrap_or(Table { name, columns: Vec::new(), key_length: 0 });
        table.key_length += usize::from(row.number(3)? > 0);
        table.columns.push((column, kind));
        tables.push(table);
    }
    Ok(tables)
}
